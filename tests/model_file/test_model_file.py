"""The .clue file and the NumPy runtime."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.model_file import container
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.text.tokenizer import Tokenizer
from tests.helpers import TINY, every_network, inputs_of, randomise, toy_rows

TEXTS = ["", "!!!", "unheard of", "rain " * 400, *(text for text, _ in toy_rows(12, seed=5))]


@pytest.fixture(scope="module")
def model(toy_run):
    return clue_tf.load(toy_run.folder)


@pytest.fixture(scope="module")
def short_data(toy_csv):
    """Keras runs a recurrent layer step by step, so long texts would take most of the time."""
    return clue_tf.prepare(toy_csv, **TINY, max_length=8, max_holdout_rows=6)


@pytest.fixture
def saved(toy_run):
    return SavedModel.read(toy_run.folder / "model.clue")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *every_network({"num_layers": 3, "num_clusters": 5, "own_words": 4}),
        ("clue-cvae", {"score": "general"}),
        ("clue-cvae", {"score": "concat", "num_layers": 2}),
        ("clue-cvae", {"num_layers": 0, "width": 7}),
        ("clue-cvae", {"num_clusters": 1}),
        ("clue-cvae", {"embedding": "me", "word_clusters": 5, "own_words": 4}),
        ("clue-cvae", {"embedding": "cae", "word_clusters": 1}),
        ("compact-me", {"encoder": "gru", "own_words": 1000}),
        ("compact-me", {"encoder": "rnn", "own_words": 0, "hidden_units": 5}),
    ],
)
def test_keras_and_numpy_agree(short_data, tmp_path, name, settings):
    network = randomise(clue_tf.build_model(name, short_data, **{"hidden_units": 6} | settings))
    clue_tf.save(network, short_data, tmp_path / "model.clue")
    inputs = inputs_of(short_data, TEXTS)
    assert_allclose(clue_tf.load(tmp_path).predict_proba(TEXTS), network(inputs), atol=1e-4)


def test_a_text_scores_the_same_alone_and_among_thousands(model):
    alone = np.vstack([model.predict_proba([text]) for text in TEXTS])
    assert_allclose(model.predict_proba(TEXTS * 300), np.tile(alone, (300, 1)), atol=1e-5)


def test_texts_come_in_any_sequence(model):
    texts = ["rain and snow", "apple pear plum"]
    for sequence in (texts, iter(texts), np.array(texts), pd.Series(texts, index=[7, 3])):
        assert model.predict(sequence) == ["weather", "fruit"]
    assert model.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("texts", "message"),
    [("one", "not one string"), (["a", None], "Text 1 is None"), (np.array([["a"]]), "matrix")],
)
def test_what_is_not_a_list_of_texts_is_refused(model, texts, message):
    with pytest.raises(TypeError, match=message):
        model.predict(texts)


def test_labels_and_tokenizer_come_back_as_written(saved, tmp_path):
    changes = {"labels": ["NA", "01", "é\n"], "tokenizer": Tokenizer(True, False, frozenset("ab"))}
    replace(saved, **changes).write(tmp_path / "model.clue")
    loaded = SavedModel.read(tmp_path / "model.clue")
    assert {"labels": loaded.labels, "tokenizer": loaded.tokenizer} == changes


def test_the_file_holds_what_prediction_needs_and_little_else(saved, toy_run):
    parts = {name.partition(".")[0] for name in saved.parts[0].weights}
    of_network = {"words", "centroids", "forward", "backward", "layer0", "output", "classes"}
    assert parts == of_network
    assert [part.kind for part in saved.parts] == ["clue", "linear"]
    size = (toy_run.folder / "model.clue").stat().st_size
    assert size - sum(saved.array_bytes.values()) < 1024


@given(place=st.floats(0, 1, exclude_max=True), flipped=st.integers(0, 255))
def test_any_cut_or_altered_byte_is_noticed(toy_run, tmp_path_factory, place, flipped):
    content = bytearray((toy_run.folder / "model.clue").read_bytes())
    index = int(place**4 * len(content))  # mostly near the header
    content[index] ^= flipped
    path = tmp_path_factory.getbasetemp() / "damaged.clue"
    path.write_bytes(content if flipped else content[:index])
    with pytest.raises(clue_tf.ClueError, match=r"damaged\.clue"):
        clue_tf.load(path)


def test_arrays_that_do_not_fit_are_noticed_on_loading(saved, tmp_path):
    weights = saved.parts[0].weights | {"words": saved.parts[0].weights["words"][:5]}
    saved.with_first_part(weights=weights).write(tmp_path / "model.clue")
    with pytest.raises(clue_tf.ClueError, match="is damaged"):
        clue_tf.load(tmp_path)


@pytest.mark.parametrize("newer", ["format", "tokenizer"])
def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path, monkeypatch, newer):
    with monkeypatch.context() as later:
        if newer == "format":
            later.setattr(container, "FORMAT_VERSION", 99)
        else:
            saved = replace(saved, tokenizer=Tokenizer(version=99))
        saved.write(tmp_path / "model.clue")
    with pytest.raises(clue_tf.ClueError, match=r"[ -]99.*Upgrade"):
        clue_tf.load(tmp_path)


def test_a_failed_write_leaves_the_old_file_whole(saved, tmp_path, monkeypatch):
    def full_disk(file):
        raise OSError(28, "No space left on device")

    saved.write(tmp_path / "model.clue")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(clue_tf.ClueError, match="No space left"):
        replace(saved, labels=["x", "y", "z"]).write(tmp_path / "model.clue")
    assert clue_tf.load(tmp_path).labels == saved.labels
    assert [path.name for path in tmp_path.iterdir()] == ["model.clue"]
