"""The classifier to beat: sublinear tf-idf of words and word pairs, and a linear SVM."""

import warnings
from array import array
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from clue_tf.linear.cap import commonest
from clue_tf.linear.sparse import MANY_CLASSES, sparse_arrays, sparse_svm
from clue_tf.model_file.saved_model import Weights
from clue_tf.preparation.examples import Examples
from clue_tf.text.featurizers import TfIdfFeaturizer
from clue_tf.text.tokens import Tokens

_TEXTS_AT_ONCE = 4096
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

    def parts() -> Iterator[Tokens]:
        return (part.cut(max_length) for part in examples.tokens.parts(_TEXTS_AT_ONCE))

    ngrams = map(features.ngrams, parts())
    distinct = [np.unique(texts << 32 | hashes).astype(np.uint32) for texts, hashes, _ in ngrams]
    keys, holding = np.unique(np.concatenate(distinct), return_counts=True)
    del distinct
    classes = len(examples.classes)
    is_sparse = classes > MANY_CLASSES
    most_keys = most_weights // (_WEIGHTS_A_SPARSE_KEY if is_sparse else classes)
    kept = commonest(holding, most_keys, examples)
    keys, holding = keys[kept], holding[kept]
    idf = 1 + np.log((1 + len(examples)) / (1 + holding), dtype=np.float32)
    matrix = _matrix(features(keys, idf), parts())
    svm, arrays = LinearSVC(random_state=seed), {"keys": keys.astype(np.int64), "idf": idf}
    if is_sparse:
        most_a_class = most_weights // _WEIGHTS_A_SPARSE_WEIGHT // classes
        return arrays | sparse_arrays(*sparse_svm(svm, matrix, examples, most_a_class))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kernel, bias = examples.rows.task.fit_svm(svm, matrix, examples.targets, examples.weights)
    return arrays | {"classes.kernel": kernel, "classes.bias": bias}


def _matrix(featurizer: TfIdfFeaturizer, parts: Iterable[Tokens]) -> csr_array:
    """`vstack` would hold every part as well, and `LinearSVC` would copy anything but float64."""
    values, places, sizes = array("d"), array("i"), [0]
    for part in parts:
        texts, keys, weights = featurizer(part)
        values.frombytes(weights.astype(np.float64).tobytes())
        places.frombytes(keys.astype(np.int32).tobytes())
        sizes += np.bincount(texts, minlength=len(part)).tolist()
    arrays = np.asarray(values), np.asarray(places), np.cumsum(sizes, dtype=np.int32)
    return csr_array(arrays, (len(sizes) - 1, len(featurizer.keys)))
