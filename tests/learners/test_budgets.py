"""`--max-size`: no model's file exceeds it, and a refusal names a budget that works."""

import json
from dataclasses import replace

import numpy as np
import pytest

import clue_tf
from clue_tf.config import Config
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.learners.rare_words import PublicWords
from clue_tf.learners.word_budget import with_cluster_table
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.transformer import piece_vectors
from clue_tf.settings import NetworkSettings
from clue_tf.text.vocabulary import Vocabulary
from tests.helpers import TINY, hard_rows, metrics_of, toy_rows
from tests.tiny_encoder import PIECES
from tests.training.helpers import BRIEF, NGRAMS, eagerly, smallest_budget, table_of

MANY_WORDS = table_of(hard_rows(dict.fromkeys("abcdef", 30)))


def refusal(source, **settings):
    with pytest.raises(clue_tf.ClueError, match="does not fit") as refused:
        clue_tf.train(source, **settings)
    assert not settings["out"].exists()
    return str(refused.value)


@pytest.mark.parametrize(
    "named",
    [
        {},
        {"model": "compact-se"},
        {"model": "compact-pruned"},
        {"model": "compact-ce", "num_clusters": 40},
        {"own_words": 90, "weight_bits": 8},
        {"recipe": "paper", "hidden_units": 3, "width": 4},
    ],
    ids=str,
)
def test_an_impossible_budget_is_refused_with_the_smallest_that_works(tmp_path, named):
    settings = NGRAMS | named | {"out": tmp_path / "run", "cross_validate": False}
    with eagerly():
        smallest = smallest_budget(refusal(MANY_WORDS, **settings | {"max_size": 100}))
        refusal(MANY_WORDS, **settings | {"max_size": smallest - 1})
        run = clue_tf.train(MANY_WORDS, **settings | {"max_size": smallest})
    assert (run / "model.clue").stat().st_size <= smallest


@pytest.mark.parametrize("model", ["compact-cae", "clue-baseline"])
def test_a_keras_network_knows_as_many_words_as_fit(tmp_path, model):
    settings = BRIEF | {"model": model, "width": 4, "hidden_units": 3}
    with eagerly():
        run = clue_tf.train("sample", max_size="9KB", out=tmp_path, **settings)
    assert 8800 < (run / "model.clue").stat().st_size <= 9000


def test_a_network_shares_its_budget_with_clusters_of_words_and_a_path(tmp_path):
    settings = BRIEF | {"model": "clue-baseline", "cluster_table": True, "linear_path": True}
    with eagerly():
        run = clue_tf.train("sample", max_size="14KiB", out=tmp_path, **settings)
    network, path = SavedModel.read(run / "model.clue").parts
    assert 13 * 1024 < metrics_of(run)["model_bytes"] <= 14 * 1024
    assert {"words.own", "words.pointers"} <= network.weights.keys()
    assert "classes.cells" in path.weights
    assert clue_tf.load(run).word_clusters()
    assert metrics_of(run)["test_accuracy"] > 0.45  # of six classes


def test_a_network_under_a_budget_gives_pseudo_labels_with_its_path(tmp_path):
    rows = table_of([*toy_rows(90), *((text, "") for text, _ in toy_rows(30, seed=1))])
    settings = BRIEF | {"model": "clue-cae", "cluster_table": True, "linear_path": True}
    with eagerly():
        run = clue_tf.train(rows, max_size="9KB", teacher="none", out=tmp_path, **settings)
    assert metrics_of(run)["pseudo_labelled_rows"] >= 15
    assert metrics_of(run)["model_bytes"] <= 9000


@pytest.mark.parametrize("budget", [5000, 5500, 6000, 99_000])
def test_a_cluster_table_fits_and_answers_much_as_the_whole_one(toy_run, toy_data, budget):
    saved, corpus = SavedModel.read(toy_run.folder / "model.clue"), toy_data.corpus
    part, words = saved.parts[0], saved.vocabulary.words
    rare = np.random.default_rng(0).normal(size=(900, TINY["width"])).astype("f")
    whole = replace(
        part,
        weights=part.weights | {"words": np.vstack([part.weights["words"], rare])},
        vocabulary=Vocabulary([*words, *(f"rare{n}" for n in range(900))]),
    )
    settings = NetworkSettings(max_size=budget, linear_path=False)
    clustered = with_cluster_table(whole, PublicWords(words), corpus, settings)
    before, after = (corpus.saved(saved.model, each) for each in (whole, clustered))
    assert after.size() <= budget
    texts = ["apple pear plum", "goal match", "rain and snow"]
    assert Classifier(after.as_stored()).predict(texts) == Classifier(before).predict(texts)


@pytest.mark.parametrize("model", ["clue-baseline", "frozen-encoder"])
def test_a_named_encoder_loses_bits_and_then_layers_to_fit(toy_csv, encoder, tmp_path, model):
    settings = {"model": model, "encoder": encoder, "teacher": "none", "max_steps": 1}
    settings |= {"table_slice": 4, "own_pieces": 0}  # or a tiny encoder's table would grow
    settings |= {"baseline": False, "cross_validate": False, "out": tmp_path / "run"}
    smallest = smallest_budget(refusal(toy_csv, max_size=100, **settings))
    with eagerly():
        run = clue_tf.train(toy_csv, max_size=smallest, **settings)
    saved = SavedModel.read(run / "model.clue")
    part = saved.parts[0]
    assert saved.size() <= smallest
    assert json.loads((run / "config.json").read_text())["encoder_layers"] == 1
    assert part.architecture["depth"] == 1
    kernels = [name for name in part.weights if name.startswith("encoder.") and "kernel" in name]
    assert {(name[:9], part.encodings[name]) for name in kernels} == {("encoder.0", "columns4")}
    assert metrics_of(run)["holdout_accuracy"] > 0.9


def test_the_pieces_that_the_texts_use_keep_their_own_vectors(toy_csv, encoder, tmp_path):
    settings = {"effort": "quick", "encoder": encoder, "own_pieces": 99, "baseline": False}
    run = clue_tf.train(toy_csv, table_slice=12, out=tmp_path, **settings)
    saved = SavedModel.read(run / "model.clue")
    table, plum = PretrainedEncoder.read(str(encoder)).table, PIECES.index("plum")
    own = piece_vectors(saved.parts[0].weights, np.array([1 + plum]))[0]
    assert np.abs(own - table[plum]).max() < 0.2
    assert "own-pieces" in saved.requires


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
