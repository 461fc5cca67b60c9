"""Guessing the labels of rows that have none."""

import numpy as np
from scipy.special import log_softmax

from clue_tf.text.sequences import Floats, Integers

_NEIGHBOURS = 10
_PULL = 0.8  # of the neighbours' labels, against a text's own guess
_ROUNDS = 10


def cluster_votes(labelled: Floats, labels: Integers, others: Floats, classes: int) -> Floats:
    """The log-probability of each label for `others`, from the labels in their clusters.

    For a text that is in one cluster only, the likeliest is that cluster's mode, as in the paper.
    """
    tally = labelled.T @ np.eye(classes, dtype=np.float32)[labels] + 1 / classes
    return np.log(others @ (tally / tally.sum(axis=1, keepdims=True)))


def propagated(labelled: Floats, targets: Floats, others: Floats, guesses: Floats) -> Floats:
    """Zhu and Ghahramani's label propagation, over the unit vectors `labelled` and `others`.

    Each of the `guesses` for the others is drawn towards the probabilities of its neighbours.
    """
    from sklearn.neighbors import kneighbors_graph
    from sklearn.preprocessing import normalize

    vectors = np.vstack([labelled, others])
    graph = kneighbors_graph(vectors, min(_NEIGHBOURS, len(vectors) - 1))
    graph = normalize(graph + graph.T, "l1")[len(labelled) :]
    spread = guesses
    for _ in range(_ROUNDS):
        spread = _PULL * (graph @ np.vstack([targets, spread])) + (1 - _PULL) * guesses
    return spread


def surest_of_each_class(scores: Floats, share: float) -> tuple[Integers, Integers]:
    """Row numbers and their labels. Choosing within each class keeps the classes' shares."""
    labels, sureness = scores.argmax(axis=1), log_softmax(scores, axis=1).max(axis=1)
    kept = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = labels == label
        kept[members] = sureness[members] >= np.quantile(sureness[members], 1 - share)
    return np.flatnonzero(kept), labels[kept]
