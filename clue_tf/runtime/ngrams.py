"""The classifier that sums the vectors of a text's hashed n-grams."""

import numpy as np

from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.functions import Floats, softmax
from clue_tf.text.ngrams import KINDS, KeyIndex, Ngrams, bucket_of, damped, word_hashes
from clue_tf.text.sequences import Integers

_VALUES_AT_ONCE = 1 << 22


def class_directions(classes: int) -> Floats:
    """The map from vectors to scores: (classes − 1, classes), the rows of a cosine transform.

    It spreads a word's few large scores over the whole vector, which then survives rounding.
    """
    angles = np.outer(np.arange(1, classes), np.arange(classes) + 0.5) * np.pi / classes
    return (np.cos(angles) * np.sqrt(2 / classes)).astype(np.float32)


def vector_rows(pointers: Integers, clusters: int) -> Integers:
    """Each key's row among the clusters' vectors followed by the own ones."""
    has_own = pointers == clusters
    return np.where(has_own, clusters - 1 + has_own.cumsum(), pointers)


class NgramSum:
    def __init__(self, saved: SavedModel) -> None:
        weights = saved.weights
        self._keys, self._find = weights["keys"], KeyIndex(weights["keys"])
        self._buckets = saved.architecture["buckets"]
        self._bias = weights["classes.bias"]
        self._clusters = len(weights["words.clusters"])
        self._pointers = weights.get("words.pointers", np.zeros(len(self._keys), int))
        vectors = np.vstack([weights["words.clusters"], weights["words.own"]])
        rows = vector_rows(self._pointers, self._clusters)
        self._scores = (vectors @ class_directions(len(self._bias)))[rows]
        if len(self._scores) != len(self._keys):
            raise ValueError("its keys and pointers differ in number")

    def __call__(self, tokenized: list[list[str]]) -> Floats:
        ngrams = Ngrams.of_tokens(tokenized)
        text_of_token = np.repeat(np.arange(len(tokenized)), ngrams.lengths)
        places = self._find(bucket_of(ngrams.hashes.ravel(), self._buckets))
        known = np.flatnonzero(places >= 0)
        tokens = known // len(KINDS)
        cells, cell_of_ngram = np.unique(
            text_of_token[tokens] * len(self._keys) + places[known], return_inverse=True
        )
        texts, keys = np.divmod(cells, len(self._keys))
        counts = np.bincount(cell_of_ngram, ngrams.emphasis()[tokens]).astype(np.float32)
        weights = damped(counts, ngrams.lengths[texts])

        scores = np.tile(self._bias, (len(tokenized), 1))
        step = _VALUES_AT_ONCE // len(self._bias)
        for part in (slice(start, start + step) for start in range(0, len(cells), step)):
            starts = np.flatnonzero(np.diff(texts[part], prepend=-1))
            terms = self._scores.take(keys[part], axis=0) * weights[part, None]
            scores[texts[part][starts]] += np.add.reduceat(terms, starts)
        return softmax(scores)

    def members(self, words: list[str]) -> dict[int, list[str]]:
        """Those of `words` that are in each cluster, in their order."""
        places = self._find(bucket_of(word_hashes(words), self._buckets))
        members: dict[int, list[str]] = {cluster: [] for cluster in range(self._clusters)}
        for index in np.flatnonzero((places >= 0) & (self._pointers[places] < self._clusters)):
            members[int(self._pointers[places[index]])].append(words[index])
        return members
