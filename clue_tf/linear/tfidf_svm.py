"""The classifier to beat: sublinear tf-idf of words and word pairs, and a linear SVM."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.functions import Floats
from clue_tf.text.ngrams import PAIR, WORD, Hashes, KeyIndex, Ngrams
from clue_tf.text.sequences import Integers

_MOST_WEIGHTS = 20_000_000
_TEXTS_AT_ONCE = 4096


class Tally(NamedTuple):
    """Some texts' distinct n-grams, end to end, and how often each text holds them."""

    hashes: Hashes
    counts: Floats
    sizes: Integers


def tallies(texts: Iterable[list[str]]) -> Iterator[Tally]:
    texts = iter(texts)
    while chunk := list(islice(texts, _TEXTS_AT_ONCE)):
        ngrams = Ngrams.of_tokens(chunk)
        text_of_token = np.repeat(np.arange(len(chunk)), ngrams.lengths)[:, None]
        cells = text_of_token << 32 | ngrams.hashes[:, [WORD, PAIR]]
        cells, counts = np.unique(cells, return_counts=True)
        sizes = np.bincount(cells >> 32, minlength=len(chunk))
        yield Tally(cells.astype(np.uint32), counts.astype(np.float32), sizes)


def fit_svm(
    texts: list[Tally], labels: Integers, classes: int, row_weights: Floats | None, seed: int
) -> Weights:
    """The arrays of the family `tfidf`."""
    keys, holding = np.unique(np.concatenate([part.hashes for part in texts]), return_counts=True)
    commonest = np.sort(np.argsort(-holding, kind="stable")[: _MOST_WEIGHTS // classes])
    keys, holding = keys[commonest], holding[commonest]
    idf = 1 + np.log((1 + len(labels)) / (1 + holding), dtype=np.float32)
    find = KeyIndex(keys)
    matrix = vstack([_features(part, find(part.hashes), idf) for part in texts], format="csr")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm = LinearSVC(random_state=seed).fit(matrix, labels, sample_weight=row_weights)
    kernel, bias = svm.coef_.T.astype(np.float32), svm.intercept_.astype(np.float32)
    if classes == 2:  # scikit-learn scores only the second
        kernel, bias = np.hstack([-kernel, kernel]), np.r_[-bias, bias]
    return {
        "keys": keys.astype(np.int64),
        "idf": idf,
        "classes.kernel": kernel,
        "classes.bias": bias,
    }


def _features(texts: Tally, columns: Integers, idf: Floats) -> csr_array:
    kept = columns >= 0
    rows = np.repeat(np.arange(len(texts.sizes), dtype=np.int32), texts.sizes)[kept]
    values = (1 + np.log(texts.counts[kept])) * idf[columns[kept]]
    return normalize(csr_array((values, (rows, columns[kept])), (len(texts.sizes), len(idf))))
