"""The classifier to beat: sublinear tf-idf of words and word pairs, and a linear SVM."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from clue_tf.linear.cap import commonest
from clue_tf.linear.counts import feature_matrix, frequencies, in_parts
from clue_tf.linear.sparse import MANY_CLASSES, sparse_arrays, sparse_svm
from clue_tf.model_file.saved_model import Weights
from clue_tf.preparation.examples import Examples
from clue_tf.text.featurizers import TfIdfFeaturizer

# What a sparse model's keys and weights each count for against `most_weights`.
_WEIGHTS_A_SPARSE_KEY, _WEIGHTS_A_SPARSE_WEIGHT = 20, 5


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
    parts = in_parts(examples.tokens.cut(max_length))
    keys, _, holding = frequencies(parts, features.ngrams)
    classes = len(examples.classes)
    is_sparse = classes > MANY_CLASSES
    most_keys = most_weights // (_WEIGHTS_A_SPARSE_KEY if is_sparse else classes)
    kept = commonest(holding, most_keys, examples)
    keys, holding = keys[kept], holding[kept]
    idf = 1 + np.log((1 + len(examples)) / (1 + holding), dtype=np.float32)
    matrix = feature_matrix(features(keys, idf), parts).astype(float)  # or `LinearSVC` copies it
    svm, arrays = LinearSVC(random_state=seed), {"keys": keys.astype(np.int64), "idf": idf}
    if is_sparse:
        most_a_class = most_weights // _WEIGHTS_A_SPARSE_WEIGHT // classes
        return arrays | sparse_arrays(*sparse_svm(svm, matrix, examples, most_a_class))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kernel, bias = examples.rows.task.fit_svm(svm, matrix, examples.targets, examples.weights)
    return arrays | {"classes.kernel": kernel, "classes.bias": bias}
