"""Looking words up, however a model file stores their vectors."""

import numpy as np

from clue_tf.model_file.saved_model import Weights
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.vocabulary import FIRST_WORD


class Embeddings:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._own_words = len(weights.get("words.own", ()))

    def __call__(self, ids: Integers) -> Floats:
        """The vector of each id."""
        weights = self._weights
        if "words" in weights:
            return weights["words"][ids]
        has_own, pointers = self._pointers(ids)
        clusters = weights["words.clusters"]
        if clusters.ndim == 3:  # codebooks
            return clusters[np.arange(len(clusters)), pointers].sum(axis=1)
        vectors = clusters[pointers]
        if self._own_words:
            vectors[has_own] = weights["words.own"][ids[has_own] - FIRST_WORD]
        if "words.extra" in weights:
            return np.hstack([vectors, weights["words.extra"][ids]])
        return vectors

    def clusters(self, ids: Integers) -> list[int | None] | None:
        """Each id's cluster, or None if it has its own vector.

        A plain table has no clusters, and with codebooks a word has several.
        """
        if "words" in self._weights or self._weights["words.clusters"].ndim == 3:
            return None
        has_own, pointers = self._pointers(ids)
        return [None if own else at for own, at in zip(has_own, pointers.tolist(), strict=True)]

    def _pointers(self, ids: Integers) -> tuple[np.ndarray, Integers]:
        """Return which ids have a vector of their own, and for the others their cluster."""
        has_own = (ids >= FIRST_WORD) & (ids < FIRST_WORD + self._own_words)
        rows = np.where(ids < FIRST_WORD, ids, ids - self._own_words)
        return has_own, self._weights["words.pointers"][np.where(has_own, 0, rows)]


def poster_megabytes(weights: Weights) -> tuple[float, float]:
    """The sizes of the embedding and of the model, as Chen and Gimpel count them.

    That is 32 bits a weight and ⌈log₂ clusters⌉ bits a pointer, in 2²⁰ bytes. Words are free.
    """
    bits = {name: 32 * array.size for name, array in weights.items()}
    if "words.pointers" in weights:
        clusters = weights["words.clusters"].shape[-2]
        bits["words.pointers"] = (clusters - 1).bit_length() * weights["words.pointers"].size
    embedding = sum(count for name, count in bits.items() if name.startswith("words"))
    return embedding / 2**23, sum(bits.values()) / 2**23
