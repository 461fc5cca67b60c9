"""Choosing the texts whose labels would teach the most."""

import numpy as np

from clue_tf.clustering.groups import k_means
from clue_tf.clustering.space import TextSpace
from clue_tf.runtime.formulas import unit_length
from clue_tf.text.sequences import Floats, Integers

# Later choices are made among the least sure texts, of which so many are taken for each one wanted.
CANDIDATES_A_CHOICE = 10
_ROWS_A_CLASS_TO_KNOW_IT = 3
_FEWEST_ROWS_TO_KNOW_MUCH = 50


def little_is_known(labelled: int, classes: int) -> bool:
    """Whether typical texts teach more than doubtful ones, which are often odd."""
    return labelled < max(_ROWS_A_CLASS_TO_KNOW_IT * classes, _FEWEST_ROWS_TO_KNOW_MUCH)


def typical_texts(space: TextSpace, doubts: Floats, count: int, classes: int) -> Integers:
    """The most typical text of each of `count` groups, those with the most doubt in all first.

    With many classes, the texts are divided more finely, and the surest groups are passed over.
    """
    finer = min(count + min(count // 2, classes), len(space))
    groups = k_means(space.smoothed_components, finer, seed=0)
    centres = _means(space.smoothed_components, groups)
    typical = _first_of_each(groups, -np.sum(space.components * centres[groups], axis=1))
    order = np.argsort(-np.bincount(groups, doubts + 0.02)[groups[typical]], kind="stable")
    return _made_up_to(count, typical[order], len(space))


def unlike_each_other(vectors: Floats, doubts: Floats, count: int) -> Integers:
    """The most typical of each of `count` clusters, as in Zhdanov's diverse mini-batches."""
    vectors = unit_length(vectors)
    groups = k_means(vectors, count, seed=0, weights=doubts + 1e-6)
    typical = _first_of_each(groups, -np.sum(vectors * _means(vectors, groups)[groups], axis=1))
    return np.sort(_made_up_to(count, typical, len(vectors)))


def _means(vectors: Floats, groups: Integers) -> Floats:
    sums = np.zeros((groups.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, groups, vectors)
    return unit_length(sums)


def _first_of_each(groups: Integers, keys: Floats) -> Integers:
    order = np.argsort(keys, kind="stable")
    return order[np.unique(groups[order], return_index=True)[1]]


def _made_up_to(count: int, chosen: Integers, texts: int) -> Integers:
    """Equal vectors can leave a group empty. Other texts then make up the count."""
    return np.r_[chosen, np.setdiff1d(np.arange(texts), chosen)][:count]
