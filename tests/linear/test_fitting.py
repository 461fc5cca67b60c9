"""The solver, its losses and the probe, against closed forms and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from clue_tf.datasets.corpus import Columns, Rows
from clue_tf.linear.blocks import RowBlocks
from clue_tf.linear.fitting import fit_linear, hinge, logistic, ridge
from clue_tf.linear.probe import fit_probe
from clue_tf.preparation.examples import Examples
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL
from tests.helpers import tagged_rows, tokens_of

FEATURES, TARGETS = np.split(np.random.default_rng(0).normal(size=(50, 11)).astype("f"), [8], 1)
LABELS = {
    "two classes": (SINGLE_LABEL, list("aab") * 50),
    "four classes": (SINGLE_LABEL, list("aabcd") * 30),
    "several labels": (MULTI_LABEL, [tuple(labels) for _, labels in tagged_rows(150)]),
}


def squared_error(scores):
    return float(np.sum((scores - TARGETS) ** 2)) / 2, scores - TARGETS


def ridge_regression(features, targets):
    """With the penalty 2, on the bias too."""
    padded = np.c_[features, np.ones(len(features))]
    return np.linalg.solve(padded.T @ padded + 2 * np.eye(padded.shape[1]), padded.T @ targets)


@pytest.mark.parametrize("form", [np.array, csr_array, lambda each: RowBlocks([csr_array(each)])])
def test_it_finds_the_ridge_regression_in_any_units(form):
    units = np.linspace(0.1, 0.3, 9)[:, None]
    found = fit_linear(form(FEATURES), squared_error, ridge(2), np.zeros((9, 3)), units)
    assert_allclose(found, ridge_regression(FEATURES, TARGETS), atol=1e-3)


def test_the_free_weights_make_up_for_those_that_are_held():
    start, free = np.ones((9, 3), "f"), np.nonzero(np.arange(9)[:, None] >= [2, 2, 2])
    found = fit_linear(FEATURES, squared_error, ridge(2), start, np.full(21, 0.2), free=free)
    rest = TARGETS - FEATURES[:, :2] @ start[:2]
    assert_allclose(found[2:], ridge_regression(FEATURES[:, 2:], rest), atol=1e-3)
    assert_array_equal(found[:2], 1)
    assert_array_equal(start, 1)


@pytest.fixture(params=LABELS)
def examples(request):
    task, labels = LABELS[request.param]
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 150).tolist()
    rows = Rows(["a text"] * 150, labels, Columns(), task=task, weights=weights)
    return Examples(rows, tokens_of(rows.texts), rows.distinct_labels())


def test_the_hinge_loss_is_that_of_each_class_against_the_rest(examples):
    signs = 2 * examples.indicators.toarray() - 1
    scores = np.random.default_rng(0).normal(size=signs.shape).astype("f")
    shortfalls, weights = np.maximum(1 - signs * scores, 0), examples.weights[:, None]
    loss, gradient = hinge(scores, examples)
    assert loss == pytest.approx(np.sum(weights * shortfalls**2) / 2, rel=1e-5)
    assert_allclose(gradient, -signs * weights * shortfalls, atol=1e-6)


def test_the_logistic_loss_of_more_scores_than_it_takes_at_once():
    rng, classes = np.random.default_rng(0), [*map(str, range(1000))]
    rows = Rows(["a"] * 1000, classes, Columns(), weights=rng.uniform(0.5, 1.5, 1000).tolist())
    examples = Examples(rows, tokens_of(rows.texts), classes)
    scores = rng.normal(size=(1000, 1000)).astype("f")
    logs = log_softmax(scores, axis=1)
    loss, gradient = logistic(scores, examples)
    assert loss == pytest.approx(-examples.weights @ logs.diagonal(), rel=1e-5)
    assert_allclose(gradient, examples.weights[:, None] * (np.exp(logs) - np.eye(1000)), atol=1e-6)


def test_the_probe_is_scikit_learns_logistic_regression(examples):
    task, has = examples.rows.task, examples.indicators.toarray()
    noisy = has + np.random.default_rng(0).normal(size=has.shape)
    means = normalize(np.c_[noisy, np.ones(150)]).astype("f")

    def theirs(truth):
        return LogisticRegression(C=20).fit(means, truth, examples.weights).predict_proba(means)

    if task.is_exclusive:
        expected = theirs(examples.targets)
    else:
        expected = np.transpose([theirs(column)[:, 1] for column in has.T])
    kernel, bias = fit_probe(means, examples)
    assert_allclose(task.probabilities(means @ kernel + bias), expected, atol=5e-3)
