"""The n-gram model that `--max-size` gives, which fills its budget and never exceeds it."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clue_tf
from clue_tf.learners import shared_vectors
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runs.recorder import Recorder
from tests.helpers import TOPICS, hard_rows, run_cli, write_csv
from tests.training.helpers import NGRAMS, pipeline_for, table_of

QUICK = ["--model=compact-me", "--vectors=none", "--set=refinements=1", "--no-baseline"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A whole search."""
    out, quicker = tmp_path_factory.mktemp("budget"), {"baseline": False, "refinements": 3}
    return clue_tf.train("sample", max_size="6KiB", vectors="none", out=out, **quicker)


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


@settings(max_examples=15)
@given(
    budget=st.integers(900, 6000),
    embedding=st.sampled_from(["se", "ce", "me"]),
    weight_bits=st.sampled_from([None, 2, 5]),
    num_clusters=st.sampled_from([None, 3, 20]),
)
def test_every_shape_fits_its_budget(budget, embedding, weight_bits, num_clusters):
    rows = table_of(hard_rows(dict.fromkeys("abcdef", 30)))
    shape = {"weight_bits": weight_bits, "num_clusters": num_clusters, "refinements": 0}
    named = NGRAMS | shape | {"model": f"compact-{embedding}", "max_size": budget}
    [learner] = pipeline_for(rows, **named).learners
    part = learner.trial(learner.corpus.train, Recorder())
    assert learner.saved(part).size() + learner.corpus.confidence_bytes <= budget


def test_word_vectors_teach_it_words_that_no_training_text_holds(toy_csv, tmp_path):
    unseen = {"fruit": "mango", "sport": "tennis", "weather": "drizzle"}
    lines = [
        f"{word} {' '.join(map(str, np.eye(3)[n]))}\n"
        for n, (topic, words) in enumerate(TOPICS.items())
        for word in [*words, unseen[topic]]
    ]
    (tmp_path / "vectors.txt").write_text("".join(lines))
    options = ["--vectors", tmp_path / "vectors.txt", "--out", tmp_path, "--time-limit=0.001s"]
    options += ["--teacher=none", "--set=refinements=1", "--no-baseline"]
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


@pytest.mark.parametrize(("budget", "shapes_tried"), [("1MiB", False), (900, True)])
def test_a_slow_search_tries_other_shapes_only_if_the_first_loses_much(
    monkeypatch, budget, shapes_tried
):
    monkeypatch.setattr(shared_vectors, "is_slow", lambda rows: True)
    rows = table_of(hard_rows(dict.fromkeys("abcdef", 50), telling=0.5))
    named = {"model": "compact-se", "max_size": budget, "vectors": "none", "refinements": 1}
    [learner], recorder = pipeline_for(rows, **named).learners, Recorder()
    learner.fit(learner.corpus.train, recorder)
    history = pd.DataFrame(recorder.history)
    assert (history.weight_bits.nunique() > 1) == shapes_tried
    assert history.penalty.nunique() > 1
