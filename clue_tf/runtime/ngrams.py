"""The classifiers that sum the scores of a text's hashed n-grams."""

import numpy as np

from clue_tf.limits import LARGEST_MODEL
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.runtime.family import Family
from clue_tf.runtime.functions import Floats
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


class _Sum(Family):
    """`scores` has a row for each of the ascending `keys`."""

    def __init__(self, keys: Integers, scores: Floats, bias: Floats, buckets: int = 2**32) -> None:
        self._find, self._buckets = KeyIndex(keys), buckets
        self.scores, self.bias = scores, bias
        if self.scores.shape != (len(keys), len(bias)):
            raise ValueError("its keys, vectors and labels do not match")

    def __call__(self, tokenized: list[list[str]]) -> Floats:
        texts, keys, weights = self.weighted_keys(tokenized)
        scores = np.tile(self.bias, (len(tokenized), 1))
        step = _VALUES_AT_ONCE // len(self.bias)
        for part in (slice(start, start + step) for start in range(0, len(keys), step)):
            starts = np.flatnonzero(np.diff(texts[part], prepend=-1))
            terms = self.scores.take(keys[part], axis=0) * weights[part, None]
            scores[texts[part][starts]] += np.add.reduceat(terms, starts)
        return scores

    def weighted_keys(self, tokenized: list[list[str]]) -> tuple[Integers, Integers, Floats]:
        """(text, key, weight) for each key that a text holds, in the order of the texts."""
        ngrams = Ngrams.of_tokens(tokenized)
        text_of_token = np.repeat(np.arange(len(tokenized)), ngrams.lengths)
        places = self._find(bucket_of(ngrams.hashes.ravel(), self._buckets))
        known = np.flatnonzero(places >= 0)
        tokens = known // len(KINDS)
        cells, cell_of_ngram = np.unique(
            text_of_token[tokens] * len(self.scores) + places[known], return_inverse=True
        )
        texts, keys = np.divmod(cells, len(self.scores))
        counts = np.bincount(cell_of_ngram, self._emphasis(ngrams)[tokens]).astype(np.float32)
        return texts, keys, self._weights(counts, texts, keys, ngrams)

    def known(self, words: list[str]) -> list[bool]:
        return (self._places(words) >= 0).tolist()

    def _places(self, words: list[str]) -> Integers:
        return self._find(bucket_of(word_hashes(words), self._buckets))

    def _emphasis(self, ngrams: Ngrams) -> Floats:
        """What each token adds to its keys' counts."""
        return ngrams.emphasis()

    def _weights(self, counts: Floats, texts: Integers, keys: Integers, ngrams: Ngrams) -> Floats:
        return damped(counts, ngrams.lengths[texts])


class NgramSum(_Sum):
    """The model of `max_size`, in which n-grams share vectors."""

    def __init__(self, saved: SavedModel) -> None:
        weights = saved.weights
        self._clusters = len(weights["words.clusters"])
        self._pointers = weights.get("words.pointers", np.zeros(len(weights["keys"]), int))
        vectors = np.vstack([weights["words.clusters"], weights["words.own"]])
        if 4 * max(len(vectors), len(self._pointers)) * len(saved.labels) > LARGEST_MODEL:
            raise ValueError(f"it would take over {LARGEST_MODEL:,} bytes")
        scores = vectors @ class_directions(len(saved.labels))
        rows = vector_rows(self._pointers, self._clusters)
        buckets = saved.architecture["buckets"]
        super().__init__(weights["keys"], scores[rows], weights["classes.bias"], buckets)

    def clusters(self, words: list[str]) -> list[int | None] | None:
        if not self._clusters:
            return None
        places = self._places(words)
        pointers = np.where(places >= 0, self._pointers[places], self._clusters).tolist()
        return [at if at < self._clusters else None for at in pointers]


class LinearPath(_Sum):
    """The n-grams beside a network."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights["linear.keys"], weights["linear.kernel"], weights["linear.bias"])


class TfIdfLinear(_Sum):
    def __init__(self, saved: SavedModel) -> None:
        weights = saved.weights
        bias = weights["classes.bias"].reshape(len(saved.labels))
        super().__init__(weights["keys"], weights["classes.kernel"], bias)
        self._idf = weights["idf"].reshape(len(self.scores))

    def _emphasis(self, ngrams: Ngrams) -> Floats:
        return np.ones(len(ngrams.hashes), np.float32)

    def _weights(self, counts: Floats, texts: Integers, keys: Integers, ngrams: Ngrams) -> Floats:
        weights = (1 + np.log(counts)) * self._idf[keys]
        return weights / np.sqrt(np.bincount(texts, weights**2), dtype=np.float32)[texts]
