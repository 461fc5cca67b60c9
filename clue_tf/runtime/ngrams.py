"""The n-gram models, whose scores are a weighted sum over a text's hashed n-grams.

A key is a hash bucket for which the model has weights.
"""

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.limits import LARGEST_MODEL
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.runtime.parts import Scorer
from clue_tf.tasks import Task
from clue_tf.text.featurizers import CharacterFeaturizer, NgramFeaturizer, TfIdfFeaturizer
from clue_tf.text.sequences import Floats, Integers, Sequences, slices_of
from clue_tf.text.tokens import Tokens

_VALUES_AT_ONCE = 1 << 17  # so many fit in the processor's cache


class DenseKernel:
    def __init__(self, weights: Floats) -> None:
        self._weights, self.shape = weights, weights.shape

    def add_to(self, scores: Floats, texts: Integers, keys: Integers, weights: Floats) -> None:
        """Add each key's row, times its weight, to its text's scores. `texts` is in order."""
        step = _VALUES_AT_ONCE // self.shape[1]
        for part in (slice(start, start + step) for start in range(0, len(keys), step)):
            starts = np.flatnonzero(np.diff(texts[part], prepend=-1) > 0)
            terms = self._weights.take(keys[part], axis=0)
            terms *= weights[part, None]
            scores[texts[part][starts]] += np.add.reduceat(terms, starts)

    def dense(self) -> Floats:
        return self._weights


class SparseKernel:
    """`cells` has key × classes + class for each weight that is not zero, in ascending order."""

    def __init__(self, cells: Integers, values: Floats, shape: tuple[int, int]) -> None:
        rows, self._columns = np.divmod(cells, shape[1])
        if cells.shape != values.shape or rows[-1] >= shape[0] or (np.diff(cells) <= 0).any():
            raise ValueError("its keys and their weights do not match")
        self._rows = Sequences.of(np.arange(len(cells)), np.bincount(rows, minlength=shape[0]))
        self._values, self.shape = values, shape

    def add_to(self, scores: Floats, texts: Integers, keys: Integers, weights: Floats) -> None:
        for part in slices_of(self._rows.lengths[keys], _VALUES_AT_ONCE):
            rows = self._rows[keys[part]]
            places = rows.end_to_end()
            cells = np.repeat(texts[part] * self.shape[1], rows.lengths) + self._columns[places]
            terms = np.repeat(weights[part], rows.lengths) * self._values[places]
            np.add.at(scores.reshape(-1), cells, terms)

    def likeliest(self, key: int) -> int | None:
        """The class that the key speaks for most, if it speaks for any."""
        own = self._rows[key : key + 1].end_to_end()
        own = own[self._values[own] > 0]
        return int(self._columns[own[self._values[own].argmax()]]) if len(own) else None

    def dense(self) -> Floats:
        if 4 * self.shape[0] * self.shape[1] > LARGEST_MODEL:
            raise ClueError(f"With its zeros, this model would take over {LARGEST_MODEL:,} bytes.")
        weights = np.zeros(self.shape, np.float32)
        weights[np.arange(self.shape[0]).repeat(self._rows.lengths), self._columns] = self._values
        return weights


Kernel = DenseKernel | SparseKernel


def kernel_of(weights: Weights) -> Kernel:
    """A part's `classes.kernel`, which is sparse if the part has `classes.cells`."""
    kernel, cells = weights["classes.kernel"], weights.get("classes.cells")
    if cells is None:
        return DenseKernel(kernel)
    return SparseKernel(cells, kernel, (len(weights["keys"]), len(weights["classes.bias"])))


def class_directions(classes: int, task: Task) -> Floats:
    """The map from vectors to scores: the rows of a cosine transform.

    It spreads a word's few large scores over the whole vector, which then survives rounding.
    Where classes compete, their mean score does not matter, so the first row is left out.
    """
    rows = np.arange(task.is_exclusive, classes)[:, None]
    angles = rows * (np.arange(classes) + 0.5) * np.pi / classes
    return (np.cos(angles) * np.sqrt((1 + (rows > 0)) / classes)).astype(np.float32)


def vector_rows(pointers: Integers, clusters: int) -> Integers:
    """Each key's row in a table that has the clusters' vectors first, and then unshared ones."""
    has_own = pointers == clusters
    return np.where(has_own, clusters - 1 + has_own.cumsum(), pointers)


class KeySum(Scorer):
    """A linear model, whose `kernel` has a row for each of the featurizer's keys."""

    def __init__(self, featurizer: NgramFeaturizer, kernel: Kernel, bias: Floats) -> None:
        self._featurizer, self.featurizers = featurizer, [featurizer]
        self.kernel, self.bias = kernel, bias
        if kernel.shape != (len(featurizer.keys), *bias.shape):
            raise ValueError("its keys, vectors and labels do not match")

    def __call__(self, tokens: Tokens) -> Floats:
        scores = np.tile(self.bias, (len(tokens), 1))
        self.kernel.add_to(scores, *self._featurizer(tokens))
        return scores


class LinearPath(KeySum):
    """A linear model over words, stems and pairs or, if it has an `idf`, over characters too."""

    def __init__(self, part: Part, saved: SavedModel | None = None) -> None:
        weights = part.weights
        featurizer: NgramFeaturizer
        if "idf" in weights:
            featurizer = CharacterFeaturizer(weights["keys"], weights["idf"])
        else:
            buckets = part.architecture.get("buckets", 2**32)
            window = int(weights.get("classes.window", [0])[0])
            featurizer = NgramFeaturizer(weights["keys"], buckets, window)
        super().__init__(featurizer, kernel_of(weights), weights["classes.bias"])


class PrunedSum(LinearPath):
    """The linear model in which an n-gram has weights for only a few classes."""

    kernel: SparseKernel

    def __init__(self, part: Part, saved: SavedModel) -> None:
        super().__init__(part)
        if not isinstance(self.kernel, SparseKernel):
            raise ValueError("its weights are not sparse")

    def clusters(self, words: list[str]) -> list[int | None]:
        """No words share a vector here, so those that speak for one class count as a cluster."""
        places = self._featurizer.places(words).tolist()
        return [self.kernel.likeliest(place) if place >= 0 else None for place in places]


class NgramSum(KeySum):
    """The linear model in which most n-grams share the vector of their cluster."""

    def __init__(self, part: Part, saved: SavedModel) -> None:
        weights = part.weights
        self._clusters = len(weights["words.clusters"])
        self._pointers = weights.get("words.pointers", np.zeros(len(weights["keys"]), int))
        vectors = np.vstack([weights["words.clusters"], weights["words.own"]])
        if 4 * max(len(vectors), len(self._pointers)) * len(saved.labels) > LARGEST_MODEL:
            raise ValueError(f"it would take over {LARGEST_MODEL:,} bytes")
        scores = vectors @ class_directions(len(saved.labels), saved.task)
        rows = vector_rows(self._pointers, self._clusters)
        featurizer = NgramFeaturizer(weights["keys"], part.architecture["buckets"])
        super().__init__(featurizer, DenseKernel(scores[rows]), weights["classes.bias"])

    def clusters(self, words: list[str]) -> list[int | None] | None:
        if not self._clusters:
            return None
        places = self._featurizer.places(words)
        pointers = np.where(places >= 0, self._pointers[places], self._clusters).tolist()
        return [at if at < self._clusters else None for at in pointers]


class TfIdfLinear(KeySum):
    """The baseline: a linear model over the tf-idf of words and pairs."""

    def __init__(self, part: Part, saved: SavedModel) -> None:
        featurizer = TfIdfFeaturizer(part.weights["keys"], part.weights["idf"])
        super().__init__(featurizer, kernel_of(part.weights), part.weights["classes.bias"])
