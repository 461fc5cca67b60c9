"""The fits and searches beneath the n-gram models."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, vstack

from clue_tf.linear import tfidf_svm
from clue_tf.linear.blocks import RowBlocks
from clue_tf.linear.compression import compress
from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import hinge, minimised
from clue_tf.linear.regression import NgramRegression
from clue_tf.linear.search import coordinate_search
from clue_tf.linear.shapes import ByteBudget
from clue_tf.linear.tfidf_svm import TfIdfSvm
from clue_tf.model_file.encodings import ENCODINGS, ascending_bytes
from clue_tf.settings import NgramSettings
from clue_tf.text.vectors import WordVectors
from tests.helpers import tagged_rows, toy_rows
from tests.linear.test_many_classes import write_rows
from tests.training.helpers import corpus_for, table_of


@pytest.fixture(scope="module")
def sample():
    return corpus_for("sample")


def test_refinement_lowers_the_stored_models_loss(sample):
    counts = Counts(sample.train.tokens)
    settings = NgramSettings(vectors="none", embedding="me", own_words=None, weight_bits=None)
    words, vectors = sample.vocabulary.words, sample.vectors(settings)
    whole = NgramRegression(sample.train, counts, words, vectors).fit(0.25, 0, 0.65)
    choice = {"pointer_bits": 2, "own_share": 0.1, "weight_bits": 2, "key_bits": 8}
    shape = ByteBudget(settings, sample.task, 6, 3000, 140).shape(choice, len(whole.hashes))

    def loss(refinements):
        scores = compress(whole, counts, shape, refinements, 0).scores(counts)
        return hinge(scores, sample.train)[0]

    assert loss(12) < loss(0)


@pytest.mark.parametrize("vectors", [0, 0.3])
def test_a_regression_that_starts_from_another_gets_to_the_same_fit_sooner(sample, vectors):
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


def test_the_search_walks_downhill_on_each_axis():
    tried = []

    def loss(choice):
        tried.append((choice["x"], choice["y"]))
        return abs(choice["x"] - 3) + abs(choice["y"])

    coordinate_search({"x": 2, "y": 2}, {"x": range(6), "y": range(6)}, loss)
    assert tried == [(2, 2), (3, 2), (4, 2), (3, 3), (3, 1), (3, 0)]


def test_a_cap_that_drops_a_classs_own_words_is_reported(tmp_path, caplog):
    rows = corpus_for(write_rows(tmp_path / "a.csv", 0)).train
    TfIdfSvm(99, 0).fit(rows)
    assert "has room" not in caplog.text
    TfIdfSvm(99, 0, most_weights=2000).fit(rows)
    assert "has room for 100 n-grams" in caplog.text


@given(st.sets(st.integers(0, 2**20), min_size=1), st.integers(1, 2**24))
def test_ascending_numbers_take_no_more_than_is_reckoned(numbers, beyond):
    stored = ENCODINGS["ascending"].encode(np.array(sorted(numbers)))
    assert len(stored) <= ascending_bytes(len(numbers), max(numbers) + beyond)


def test_the_minimiser_solves_least_squares():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(50, 8)) * np.arange(1, 9), rng.normal(size=(50, 3))

    def objective(weights):
        errors = features @ weights - targets
        return np.sum(errors**2) / 2, (features.T @ errors).astype("f")

    found = minimised(objective, np.zeros((8, 3)), 100)
    np.testing.assert_allclose(found, np.linalg.lstsq(features, targets)[0], atol=0.01)


@pytest.mark.parametrize("rows", [toy_rows, tagged_rows])
def test_the_svm_of_a_large_corpus_finds_the_weights_of_scikit_learn(rows, monkeypatch):
    examples = corpus_for(table_of(rows()), class_weight="balanced").train
    theirs = TfIdfSvm(99, 0).fit(examples)
    monkeypatch.setattr(tfidf_svm, "has_many_tokens", lambda examples: True)
    monkeypatch.setattr(tfidf_svm, "Svms", None)
    for name, ours in TfIdfSvm(99, 0).fit(examples).items():
        assert ours == pytest.approx(theirs[name], abs=0.02)


@pytest.mark.parametrize("shape", [(4000, 1000), (1000, 4000)], ids=["tall", "wide"])
def test_blocks_multiply_as_the_whole_matrix_does(shape):
    rng = np.random.default_rng(0)
    part = csr_array(0.1 + rng.random(shape, "f"))
    parts = [factor * part for factor in range(1, 5)]
    blocks, whole = RowBlocks(parts), vstack(parts, "csr")
    weights, errors = rng.random((shape[1], 2), "f"), rng.random((4 * shape[0], 2), "f")
    assert len([*blocks]) == 4  # which are too many for memory, so they are read from a file
    np.testing.assert_allclose(blocks @ weights, whole @ weights, rtol=1e-4)
    np.testing.assert_allclose(blocks.transposed_times(errors), whole.T @ errors, rtol=1e-4)
    np.testing.assert_array_equal(blocks.every(500).toarray(), whole[::500].toarray())
