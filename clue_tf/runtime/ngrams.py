"""The n-gram models, whose scores are a weighted sum over a text's hashed n-grams.

A key is a hash bucket for which the model has weights.
"""

import numpy as np

from clue_tf.limits import LARGEST_MODEL
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.runtime.linear_weights import DenseKernel, Kernel, SparseKernel, kernel_of
from clue_tf.runtime.parts import Scorer
from clue_tf.tasks import Task
from clue_tf.text.featurizers import CharacterFeaturizer, NgramFeaturizer, TfIdfFeaturizer
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens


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
