"""The classifiers that sum the scores of a text's hashed n-grams."""

import numpy as np

from clue_tf.limits import LARGEST_MODEL
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.runtime.family import Family
from clue_tf.runtime.functions import Floats
from clue_tf.text.featurizers import CharacterFeaturizer, NgramFeaturizer, TfIdfFeaturizer
from clue_tf.text.sequences import Integers
from clue_tf.text.tokens import Tokens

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


class KeySum(Family):
    """`scores` has a row for each of the featurizer's keys."""

    def __init__(self, featurizer: NgramFeaturizer, scores: Floats, bias: Floats) -> None:
        self._featurizer, self.featurizers = featurizer, [featurizer]
        self.scores, self.bias = scores, bias
        if scores.shape != (len(featurizer.keys), len(bias)):
            raise ValueError("its keys, vectors and labels do not match")

    def __call__(self, tokens: Tokens) -> Floats:
        texts, keys, weights = self._featurizer(tokens)
        scores = np.tile(self.bias, (len(tokens), 1))
        step = _VALUES_AT_ONCE // len(self.bias)
        for part in (slice(start, start + step) for start in range(0, len(keys), step)):
            starts = np.flatnonzero(np.diff(texts[part], prepend=-1))
            terms = self.scores.take(keys[part], axis=0) * weights[part, None]
            scores[texts[part][starts]] += np.add.reduceat(terms, starts)
        return scores


class NgramSum(KeySum):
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
        featurizer = NgramFeaturizer(weights["keys"], saved.architecture["buckets"])
        super().__init__(featurizer, scores[rows], weights["classes.bias"])

    def clusters(self, words: list[str]) -> list[int | None] | None:
        if not self._clusters:
            return None
        places = self._featurizer.places(words)
        pointers = np.where(places >= 0, self._pointers[places], self._clusters).tolist()
        return [at if at < self._clusters else None for at in pointers]


class LinearPath(KeySum):
    """The n-grams beside a network."""

    def __init__(self, weights: Weights) -> None:
        keys, idf = weights["linear.keys"], weights.get("linear.idf")
        featurizer = NgramFeaturizer(keys) if idf is None else CharacterFeaturizer(keys, idf)
        super().__init__(featurizer, weights["linear.kernel"], weights["linear.bias"])


class TfIdfLinear(KeySum):
    def __init__(self, saved: SavedModel) -> None:
        weights = saved.weights
        bias = weights["classes.bias"].reshape(len(saved.labels))
        featurizer = TfIdfFeaturizer(weights["keys"], weights["idf"])
        super().__init__(featurizer, weights["classes.kernel"], bias)
