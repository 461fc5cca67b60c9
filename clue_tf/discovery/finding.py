"""Finding the groups among some texts, and a model that assigns any text to them."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from clue_tf.clustering.groups import group_count, grouped, merged
from clue_tf.clustering.guessing import numbered_examples
from clue_tf.clustering.naming import distinct_names, named_groups
from clue_tf.clustering.space import TextSpace
from clue_tf.encoders.frozen import TextVectors
from clue_tf.errors import ClueError
from clue_tf.linear.probe import fit_probe
from clue_tf.runtime.formulas import unit_length
from clue_tf.text.sequences import Floats, Integers

log = logging.getLogger(__name__)

FEWEST_TEXTS = 20
_FEWEST_TEXTS_A_GROUP = 3  # on average
_FEWEST_GROUPS_TO_MERGE = 6
# Texts whose vectors are nearer to their mean than this, on average, differ only in a number or so.
_ALIKE = 0.95
_TYPICAL_TEXTS = 5
_LONGEST_EXAMPLE = 160  # characters


@dataclass(frozen=True)
class Group:
    name: str
    terms: list[str]  # that set it apart, the best first
    typical: list[str]  # its most typical texts

    @property
    def description(self) -> str:
        """What lets `train --classes` find its texts again, even under another name."""
        return f"For example: {' / '.join(text[:_LONGEST_EXAMPLE] for text in self.typical[:3])}"


@dataclass(frozen=True)
class Grouping:
    """Groups, the largest first, and the linear layer that assigns a vector to them."""

    groups: list[Group]
    kernel: Floats
    bias: Floats
    of_texts: Integers  # the group of each text in the space

    def probabilities(self, vectors: Floats) -> Floats:
        return softmax(vectors @ self.kernel + self.bias, axis=1)


def check_enough(texts: int, count: int | None) -> None:
    """`texts` counts those that differ, and are not empty."""
    if count is not None and count < 2:
        raise ClueError(f"There must be at least 2 groups, not {count}.")
    if texts == 1:
        raise ClueError("All the texts are the same, so there are no groups to find.")
    if texts < FEWEST_TEXTS:
        raise ClueError(
            f"Finding groups takes at least {FEWEST_TEXTS} different texts, and there are {texts}."
        )
    if count and texts < _FEWEST_TEXTS_A_GROUP * count:
        most = texts // _FEWEST_TEXTS_A_GROUP
        raise ClueError(f"{texts:,} different texts are too few for more than {most:,} groups.")


def find_groups(space: TextSpace, encoder: TextVectors, count: int | None, seed: int) -> Grouping:
    if np.linalg.norm(space.vectors.mean(axis=0)) > _ALIKE:
        raise ClueError(
            "All the texts are so alike that there are no groups to find. Check that the right "
            "column is read, and that the encoder knows their language."
        )
    with threadpool_limits(1):  # so that the sums, and with them the groups, repeat
        count = count or group_count(space, seed)
        log.info("Dividing the texts into %d groups", count)
        found = np.unique(grouped(space, count, seed), return_inverse=True)[1]
    examples = numbered_examples(found, found.max() + 1)
    kernel, bias = fit_probe(space.vectors, examples, penalty_factor=0.2)

    # From here on the layer decides, so that a text gets one group from the table and the model.
    sizes = np.bincount((space.vectors @ kernel + bias).argmax(axis=1))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if len(order) < count:
        log.warning("The texts fill only %d of the %d groups.", len(order), count)
    unnamed = Grouping([], kernel[:, order], bias[order], found)
    of_texts = unnamed.probabilities(space.vectors).argmax(axis=1)
    return replace(unnamed, groups=described(space, of_texts, encoder), of_texts=of_texts)


def coarser(space: TextSpace, grouping: Grouping) -> Integers | None:
    """For each group, its number on a coarser level. None if the groups are few already."""
    if len(grouping.groups) < _FEWEST_GROUPS_TO_MERGE:
        return None
    parents = merged(space, grouping.of_texts, round(len(grouping.groups) ** 0.5))
    largest_first = np.argsort(-np.bincount(parents[grouping.of_texts]), kind="stable")
    return np.argsort(largest_first)[parents]


def described(space: TextSpace, of_texts: Integers, encoder: TextVectors) -> list[Group]:
    """A name and typical texts for each group."""
    texts = space.tokens.texts
    terms = named_groups(texts, space.vectors, of_texts, encoder.of_texts)

    def typical(number: int) -> list[str]:
        rows = np.flatnonzero(of_texts == number)
        nearness = space.centred[rows] @ unit_length(space.centred[rows].mean(axis=0))
        # The very nearest would say the same thing five times, so they are spread over a third.
        nearest = rows[np.argsort(-nearness, kind="stable")]
        spread = nearest[:: max(len(rows) // (3 * _TYPICAL_TEXTS), 1)]
        return [texts[row] for row in spread[:_TYPICAL_TEXTS]]

    names = distinct_names(terms)
    return [Group(name, terms[number], typical(number)) for number, name in enumerate(names)]
