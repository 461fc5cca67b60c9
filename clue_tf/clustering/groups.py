"""Dividing texts into groups, and choosing how many."""

import warnings

import numpy as np
from scipy.cluster.hierarchy import average, cut_tree, ward
from scipy.sparse import csr_array, hstack
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from clue_tf.clustering.centroids import TOLERANCE, Centroids, assignments
from clue_tf.clustering.space import TextSpace
from clue_tf.runtime.formulas import unit_length
from clue_tf.text.sequences import Floats, Integers

# The numbers of groups to choose from. Fewer are left to the coarser level, and nobody reads
# through more.
_COUNTS = (11, 14, 20, 30, 45, 70, 100)
_FEWEST_TEXTS_A_GROUP = 15  # on average
# More groups tell more, but cut through more neighbourhoods. A doubling is worth this much kappa.
_WORTH_OF_DOUBLING = 0.05

_RUNS_A_VIEW = 4
_LEAD_OF_UNEVEN_GROUPS = 0.03  # in kappa, from which they replace those of k-means
_ROUNDS = 10
_TEMPERATURE = 0.04
_WEIGHT_OF_WORDS = 0.4
_EVENNESS = 0.9
_PULL = 0.9


def group_count(space: TextSpace, seed: int) -> int:
    """The fewest groups that divide the texts about as well as any number does."""

    def merit(count: int) -> float:
        groups = k_means(space.smoothed_components, count, seed)
        by_vote = space.smoothed(_one_hot(groups, count), _PULL, rounds=5).argmax(axis=1)
        return space.kappa(by_vote) + _WORTH_OF_DOUBLING * np.log2(count)

    most = max(len(space) // _FEWEST_TEXTS_A_GROUP, 2)
    merits = {count: merit(count) for count in _COUNTS if count <= most}
    enough = max(merits.values(), default=0) - TOLERANCE
    return min((count for count in merits if merits[count] >= enough), default=most)


def grouped(space: TextSpace, count: int, seed: int) -> Integers:
    """Each text's group. CluE's loss is kept unless it parts more neighbours than its start did."""
    start, joined = consensus(space, count, seed), _joined(space, count, seed)
    if space.kappa(joined) > space.kappa(start) + _LEAD_OF_UNEVEN_GROUPS:
        start = joined
    trained = with_clues_loss(space, start, count)
    keeps_every_group = len(np.unique(trained)) >= len(np.unique(start))
    is_as_good = space.agreement(trained) >= space.agreement(start) - TOLERANCE
    return trained if keeps_every_group and is_as_good else start


def consensus(space: TextSpace, count: int, seed: int) -> Integers:
    """Cluster the texts by how often several runs of k-means put them together.

    One run ends in a poor optimum too often, and no one view of the texts is best on all data.
    """
    views = (space.components, space.smoothed_components, _spectral(space, count))
    seeds = np.random.default_rng(seed).integers(2**31, size=_RUNS_A_VIEW)
    runs = [k_means(view, count, each) for view in views for each in seeds]
    members = hstack([csr_array(_one_hot(groups, count)) for groups in runs], "csr")
    members = members * (members.sum(axis=0) + 1e-9) ** -0.5
    _, axes = np.linalg.eigh((members.T @ members).toarray())
    together = unit_length(members @ axes[:, -count:])
    return k_means(unit_length(space.smoothed(together, _PULL, rounds=8)), count, seed, starts=3)


def _joined(space: TextSpace, count: int, seed: int) -> Integers:
    """Join small groups where many neighbours link them. Unlike k-means, this allows any sizes."""
    small = np.unique(k_means(space.smoothed_components, 3 * count, seed), return_inverse=True)[1]
    members = _one_hot(small, small.max() + 1)
    if members.shape[1] <= count:
        return small
    links, sizes = members.T @ (space.graph @ members), members.sum(axis=0)
    density = (links + links.T) / np.outer(sizes, sizes)
    distances = squareform(density.max() - density, checks=False)
    return cut_tree(average(distances), count)[small, 0]


def with_clues_loss(space: TextSpace, groups: Integers, count: int) -> Integers:
    shares = space.smoothed(_one_hot(groups, count), _PULL)
    for _ in range(_ROUNDS):
        centroids = Centroids.of(space, shares**2)
        scores = centroids.cosines(centroids.directions(whitening=1))
        scores += _WEIGHT_OF_WORDS * centroids.shared_words()
        shares = space.smoothed(assignments(scores / _TEMPERATURE, _EVENNESS), _PULL)
    return shares.argmax(axis=1)


def merged(space: TextSpace, groups: Integers, count: int) -> Integers:
    """For each group, the number of the one of `count` coarser groups that it belongs to."""
    means = unit_length(_one_hot(groups, groups.max() + 1).T @ space.centred)
    return cut_tree(ward(means), count)[:, 0]


def k_means(
    vectors: Floats, count: int, seed: int, starts: int = 1, weights: Floats | None = None
) -> Integers:
    means = KMeans(count, n_init=starts, max_iter=30, random_state=seed)
    # It warns if equal vectors leave a group empty, which the callers allow for.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return means.fit_predict(vectors, sample_weight=weights)


def _spectral(space: TextSpace, count: int) -> Floats:
    """Roughly the graph's smoothest eigenvectors, from a few steps of subspace iteration."""
    vectors = space.smoothed(space.centred @ space.axes[1][:, : count + 12], pull=1, rounds=8)
    basis, _ = np.linalg.qr(vectors - vectors.mean(axis=0))
    _, axes = np.linalg.eigh(basis.T @ (space.graph @ basis))
    return unit_length(basis @ axes[:, -(count + 2) :])


def _one_hot(groups: Integers, count: int) -> Floats:
    return np.eye(count, dtype=np.float32)[groups]
