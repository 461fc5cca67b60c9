"""`--max-size`: the file never exceeds it, and the refusal names a budget that works."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from clue_tf.methods.ngram_file import byte_budget, ngram_model
from hypothesis import given
from hypothesis import strategies as st

import clue_tf
from clue_tf.config import Config
from clue_tf.linear.compression import SharedVectors, Vectors, compress
from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import hinge
from clue_tf.linear.regression import NgramRegression
from clue_tf.linear.search import coordinate_search
from clue_tf.linear.shapes import ByteBudget
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.text.vectors import WordVectors
from tests.helpers import TOPICS, run_cli, write_csv

QUICK = ["--vectors=none", "--set=refinements=1", "--set=max_steps=2", "--set=width=4"]


@pytest.fixture(scope="module")
def sample():
    return clue_tf.prepare("sample", max_size="4KiB", vectors="none").corpus


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A whole search, in a process that cannot import TensorFlow."""
    folder = tmp_path_factory.mktemp("budget")
    program = "import sys; sys.modules['tensorflow'] = None; import clue_tf.cli as c; c.main()"
    arguments = ["train", "sample", "--max-size", "6KiB", "--vectors", "none", "--out", folder]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    return folder


def test_the_budget_is_used_and_the_best_model_is_the_one_saved(run):
    metrics = json.loads((run / "metrics.json").read_text())
    assert 5800 < (run / "model.clue").stat().st_size == metrics["model_bytes"] <= 6144
    assert metrics["test_accuracy"] > 0.55  # of six classes

    history = pd.read_csv(run / "history.csv", index_col="step")
    best, winner = (
        history.loc[metrics["best_step"]],
        history.loc[history.holdout_loss[:-1].idxmin()],
    )
    assert best["ngrams":"pairs"].equals(winner["ngrams":"pairs"])
    assert best.holdout_loss < history.holdout_loss.max()
    assert best.holdout_accuracy == pytest.approx(metrics["holdout_accuracy"])
    config = json.loads((run / "config.json").read_text())
    assert (config["model"], config["num_clusters"]) == ("compact-me", best.clusters)


def test_probabilities_fit_the_holdout(run):
    holdout = pd.read_json(run / "holdout.jsonl", lines=True)
    accuracy = (holdout.label == holdout.predicted).mean()
    assert holdout.probability.mean() == pytest.approx(accuracy, abs=0.08)


def test_info_lists_the_clusters_words(run):
    saved = SavedModel.read(run / "model.clue")
    facts, parts, clusters = run_cli("info", run).out.split("\n\n")
    assert re.search(rf"n-grams +{len(saved.parts[0].weights['keys']):,}", facts)
    assert "words.pointers" in parts
    listed = [word for line in clusters.splitlines()[1:] for word in line.split()[2:]]
    assert sorted(listed) == sorted(saved.vocabulary.words) != []


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--model=compact-se"],
        ["--model=compact-pruned"],
        ["--model=compact-ce", "--set=num_clusters=40"],
        ["--set=own_words=90", "--set=weight_bits=8"],
        ["--recipe=paper", "--set=hidden_units=3"],
    ],
)
def test_an_impossible_budget_is_refused_with_the_smallest_that_works(tmp_path, options):
    def train(budget):
        out = ["--out", tmp_path / "run", "--time-limit=0.001s"]
        return run_cli("train", "sample", "--max-size", budget, *out, *QUICK, *options)

    smallest = int(re.search(r"works is --max-size (\d+)", train("100B").err)[1])
    assert train(smallest - 1).code == 2
    assert not (tmp_path / "run").exists()
    assert train(smallest).code == 0
    assert (tmp_path / "run" / "model.clue").stat().st_size <= smallest


@pytest.mark.parametrize("model", ["compact-cae", "clue-baseline"])
def test_a_keras_network_knows_as_many_words_as_fit(tmp_path, model):
    options = ["--model", model, "--set=hidden_units=3", "--out", tmp_path]
    assert run_cli("train", "sample", "--max-size=9KB", *QUICK, *options).code == 0
    assert 8800 < (tmp_path / "model.clue").stat().st_size <= 9000


@given(
    st.integers(620, 30_000), st.sampled_from(["se", "ce", "me"]), st.integers(0), st.integers(6)
)
def test_every_shape_fits_its_budget(sample, budget, embedding, pick, available):
    config = sample.config_for(model=f"compact-{embedding}", max_size=budget)
    room, rng = byte_budget(sample, config), np.random.default_rng(0)
    choices = room.choices()
    shape = room.shape(choices[pick % len(choices)], available)
    keys = np.linspace(0, shape.buckets - 1, shape.ngrams).astype(int)
    pointers = np.full(shape.ngrams, max(shape.clusters - 1, 0))
    pointers[: shape.own_ngrams] = shape.clusters
    clusters, own = (
        rng.normal(size=(n, 5)).astype("f") for n in (shape.clusters, shape.own_ngrams)
    )
    student = SharedVectors(
        shape, keys, Vectors(pointers, clusters, own), np.zeros(6, "f"), sample.task
    )
    assert ngram_model(sample, config, student).size() <= budget


def test_refinement_lowers_the_stored_models_loss(sample):
    counts = Counts(sample.train.tokens)
    words, vectors = sample.vocabulary.words, sample.vectors(sample.config)
    teacher = NgramRegression(sample.train, counts, words, vectors).fit(0.25, 0, 0.65)
    choice = {"pointer_bits": 2, "own_share": 0.1, "weight_bits": 2, "key_bits": 8}
    shape = ByteBudget(sample.config, sample.task, 6, 3000, 140).shape(choice, len(teacher.hashes))

    def loss(refinements):
        scores = compress(teacher, counts, shape, refinements, 0).scores(counts)
        return hinge(scores, sample.train)[0]

    assert loss(12) < loss(0)


@pytest.mark.parametrize("vectors", [0, 0.3])
def test_a_teacher_that_starts_from_another_gets_to_the_same_fit_sooner(sample, vectors):
    words = sample.vocabulary.words
    table = np.random.default_rng(0).normal(size=(len(words), 5)).astype("f")
    known = WordVectors("", table, *np.ones((2, len(words)), bool))
    fewer, every = (
        NgramRegression(rows, Counts(rows.tokens), words, known)
        for rows in (sample.train.take(np.arange(len(sample.train) - 20)), sample.train)
    )
    earlier, best = fewer.fit(0.3, 0.3, 0.65), every.fit(0.25, vectors, 0.65).training_scores

    def distance(iterations, start_from):
        found = every.fit(0.25, vectors, 0.65, iterations, start_from).training_scores
        return np.abs(found - best).mean()

    assert distance(3, earlier) < distance(3, None) / 3
    assert distance(100, earlier) < 0.01


def test_word_vectors_teach_it_words_that_no_training_text_holds(toy_csv, tmp_path):
    unseen = {"fruit": "mango", "sport": "tennis", "weather": "drizzle"}
    lines = [
        f"{word} {' '.join(map(str, np.eye(3)[n]))}\n"
        for n, (topic, words) in enumerate(TOPICS.items())
        for word in [*words, unseen[topic]]
    ]
    (tmp_path / "vectors.txt").write_text("".join(lines))
    options = ["--vectors", tmp_path / "vectors.txt", "--out", tmp_path, "--time-limit=0.001s"]
    run_cli("train", toy_csv, "--max-size=5KB", *options)
    assert clue_tf.load(tmp_path).predict(unseen.values()) == list(unseen)


def test_the_least_data_trains_and_gives_the_same_file_twice(tmp_path):
    rows = [("text", "label"), ("good", "1"), ("good one", "1"), ("bad", "0"), ("!", "0")]
    files = []
    for out in (tmp_path / "first", tmp_path / "second"):
        source = write_csv(tmp_path / "data.csv", rows)
        assert run_cli("train", source, "--max-size=1MB", "--out", out, *QUICK).code == 0
        files.append((out / "model.clue").read_bytes())
    assert files[0] == files[1]


def test_the_search_walks_downhill_on_each_axis():
    tried = []

    def loss(choice):
        tried.append((choice["x"], choice["y"]))
        return abs(choice["x"] - 3) + abs(choice["y"])

    coordinate_search({"x": 2, "y": 2}, {"x": range(6), "y": range(6)}, loss)
    assert tried == [(2, 2), (3, 2), (4, 2), (3, 3), (3, 1), (3, 0)]


@pytest.mark.parametrize(("size", "count"), [("50KiB", 51_200), ("1.5 mb", 1_500_000), (99, 99)])
def test_sizes_are_read_with_their_units(size, count):
    assert Config.from_recipe(max_size=size).max_size == count


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_size": "small"}, "max_size cannot be 'small'.*50KiB"),
        ({"max_size": "0KiB"}, "max_size cannot be"),
        ({"model": "compact-me", "encoder": "sum"}, "needs --max-size"),
        ({"model": "compact-cae", "encoder": "sum", "max_size": 9999}, "one of 'compact-se'"),
    ],
)
def test_settings_that_cannot_work_are_named(settings, message):
    with pytest.raises(clue_tf.ClueError, match=message):
        Config.from_recipe(**settings)


def test_build_model_does_not_ignore_a_budget(toy_data):
    with pytest.raises(clue_tf.ClueError, match="clue-tf train"):
        clue_tf.build_model("compact-me", toy_data, max_size="50KiB")
