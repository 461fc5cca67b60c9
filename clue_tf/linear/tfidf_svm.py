"""The classifier to beat: sublinear tf-idf of words and word pairs, and a linear SVM."""

import warnings

import numpy as np
from scipy.sparse import vstack
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from clue_tf.linear.blocks import RowBlocks
from clue_tf.linear.cap import commonest
from clue_tf.linear.counts import frequencies, matrices
from clue_tf.linear.fitting import hinge, inner, minimised, units_for
from clue_tf.linear.rare_numbers import without_rare_numbers
from clue_tf.linear.sampling import has_many_tokens, tolerance, within_memory
from clue_tf.linear.sparse import MANY_CLASSES, sparse_arrays, sparse_svm
from clue_tf.model_file.saved_model import Weights
from clue_tf.preparation.examples import Examples
from clue_tf.text.featurizers import TfIdfFeaturizer
from clue_tf.text.sequences import Floats

# What a sparse model's keys and weights each count for against `most_weights`.
_WEIGHTS_A_SPARSE_KEY, _WEIGHTS_A_SPARSE_WEIGHT = 20, 5
_MOST_WEIGHTS_IF_LARGE = 5_000_000  # L-BFGS holds some twenty copies
_TOLERANCE = 0.01  # liblinear's own is 0.1, and scikit-learn's takes twice as long
_PENALTY = 0.5  # as `LinearSVC`'s C of 1 is


class TfIdfSvm:
    """Fits `fit_svm`'s model again and again, as to the folds of one corpus."""

    def __init__(
        self,
        max_length: int,
        seed: int,
        features: type[TfIdfFeaturizer] = TfIdfFeaturizer,
        most_weights: int = 20_000_000,
    ) -> None:
        self._settings = max_length, seed, features, most_weights

    def fit(self, examples: Examples) -> Weights:
        return fit_svm(examples, *self._settings)


def fit_svm(
    examples: Examples,
    max_length: int,
    seed: int,
    features: type[TfIdfFeaturizer] = TfIdfFeaturizer,
    most_weights: int = 20_000_000,
) -> Weights:
    """The arrays of the family `tfidf`, for the commonest n-grams that `most_weights` allows.

    With many classes, it keeps more n-grams, and of each class only the largest weights.
    """
    classes = len(examples.classes)
    is_sparse = classes > MANY_CLASSES
    if is_large := has_many_tokens(examples) and not is_sparse:
        examples = within_memory(examples, seed)
        most_weights = min(most_weights, _MOST_WEIGHTS_IF_LARGE)
    tokens = examples.tokens.cut(max_length)
    keys, _, holding = frequencies(without_rare_numbers(tokens), features.ngrams)
    most_keys = most_weights // (_WEIGHTS_A_SPARSE_KEY if is_sparse else classes)
    kept = commonest(holding, most_keys, examples)
    keys, holding = keys[kept], holding[kept]
    idf = 1 + np.log((1 + len(examples)) / (1 + holding), dtype=np.float32)
    rows = matrices(features(keys, idf), tokens)
    arrays = {"keys": keys.astype(np.int64), "idf": idf}
    if is_large:
        return arrays | _fit_large(RowBlocks(rows), examples)
    svm = LinearSVC(tol=_TOLERANCE, random_state=seed)
    matrix = vstack([*rows], "csr", float)  # or `LinearSVC` would copy it for each fit
    if is_sparse:
        most_a_class = most_weights // _WEIGHTS_A_SPARSE_WEIGHT // classes
        return arrays | sparse_arrays(*sparse_svm(svm, matrix, examples, most_a_class))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kernel, bias = examples.rows.task.fit_svm(svm, matrix, examples.targets, examples.weights)
    return arrays | {"classes.kernel": kernel, "classes.bias": bias}


def _fit_large(matrix: RowBlocks, examples: Examples) -> Weights:
    """`LinearSVC`'s objective. Its own solver would hold the matrix three and a half times over."""
    units = units_for(_PENALTY + np.r_[matrix.squared_columns(), len(examples)])

    def objective(parameters: Floats) -> tuple[float, Floats]:
        weights = parameters * units
        loss, errors = hinge(matrix @ weights[:-1] + weights[-1], examples)
        gradient = np.vstack([matrix.transposed_times(errors), errors.sum(axis=0)])
        gradient += _PENALTY * weights
        return loss + _PENALTY * inner(weights, weights) / 2, gradient * units

    start = np.zeros((len(units), len(examples.classes)), np.float32)
    with threadpool_limits(1):  # with several threads the sums would differ from run to run
        weights = minimised(objective, start, 100, tolerance(examples)) * units
    return {"classes.kernel": weights[:-1], "classes.bias": weights[-1]}
