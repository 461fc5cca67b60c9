"""CluE's clustering loss over a frozen encoder: equations 2 to 4 of its paper.

Equation 2 assigns each text to the centroids by its distance from them. Equation 3 sharpens those
assignments into targets, and keeps large groups from taking over. Equation 4 moves the centroids
towards the targets. Here a target also follows the text's neighbours, and each round moves every
centroid all the way, to the weighted mean of its texts.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from clue_tf.clustering.space import TextSpace
from clue_tf.runtime.formulas import unit_length
from clue_tf.text.sequences import Floats

_SINKHORN_ROUNDS = 10
# A result counts as no worse than another if its neighbours agree within this much.
TOLERANCE = 0.01


class Centroids(NamedTuple):
    """The groups' weighted means, less the mean of those. No group's size moves that `origin`."""

    space: TextSpace
    weights: Floats  # of each text in each group
    origin: Floats
    means: Floats

    @classmethod
    def of(cls, space: TextSpace, weights: Floats) -> "Centroids":
        means = weights.T @ space.vectors / (weights.sum(axis=0)[:, None] + 1e-9)
        return cls(space, weights, means.mean(axis=0), means - means.mean(axis=0))

    def directions(self, whitening: float) -> Floats:
        """As in linear discriminant analysis, axes along which all texts vary count for less."""
        variances, axes = self.space.axes
        found = self.means @ axes / (whitening * variances + 1) @ axes.T
        found /= np.sqrt(np.sum(found * self.means, axis=1, keepdims=True) + 1e-12)
        return found / (np.sum(found * unit_length(self.means), axis=1).mean() + 1e-12)

    def cosines(self, directions: Floats) -> Floats:
        """Between each text and each of the directions, as they are seen from the origin."""
        vectors, origin = self.space.vectors, self.origin
        lengths = np.sqrt(np.maximum(1 - 2 * (vectors @ origin) + origin @ origin, 1e-6))
        return (vectors @ directions.T - directions @ origin) / lengths[:, None]

    def shared_words(self) -> Floats:
        """The cosine between each text's words and those of each group's other texts."""
        words = self.space.words
        of_groups = words.T @ self.weights
        return (words @ of_groups - self.weights) / (np.linalg.norm(of_groups, axis=0) + 1e-9)


def assignments(scores: Floats, evenness: float) -> Floats:
    """Equation 2 with a large alpha, which is a softmax, and equation 3's division by frequency.

    That division is repeated, as in unbalanced optimal transport. An `evenness` of 0 leaves the
    groups' sizes alone, and 1 makes them equal.
    """
    shares = softmax(scores, axis=1) + np.float32(1e-12)
    factors, even_size = np.ones(shares.shape[1], np.float32), len(shares) / shares.shape[1]
    for _ in range(_SINKHORN_ROUNDS):
        # Each group counts as having one more text, so that an empty one is not blown up.
        sizes = shares.T @ (1 / (shares @ factors)) + 1 / factors
        factors = (even_size / sizes) ** evenness
    shares *= factors
    return shares / shares.sum(axis=1, keepdims=True)
