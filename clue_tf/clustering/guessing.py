"""Guessing each text's class, from the classes' names and from any labelled texts.

The names and the labelled texts give each class a start. CluE's loss then moves its centroid to
where its texts are. A logistic regression learns from those centroids and from the labelled texts,
so the more labels there are, the less the names count. Last, neighbours share their guesses.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.special import softmax
from sklearn.metrics import cohen_kappa_score

from clue_tf.clustering.centroids import TOLERANCE, Centroids, assignments
from clue_tf.clustering.space import TextSpace
from clue_tf.datasets.classes import Classes
from clue_tf.datasets.corpus import Columns, Rows
from clue_tf.linear.probe import fit_probe
from clue_tf.preparation.examples import Examples
from clue_tf.preparation.named_classes import texts_of_name
from clue_tf.runtime.formulas import unit_length
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens

# These were chosen on the training texts of eight corpora, and on skewed samples of five of them.
_ROUNDS = 6
_FIRST_TEMPERATURE, _TEMPERATURE = 0.04, 0.025
_FREE, _EVEN = 0.1, 0.95  # the two values of evenness that are tried
_PULL = 0.75
_SHARE_OF_START = 0.4  # in a class's direction, which keeps it from drifting to another's texts
_WEIGHT_OF_FIRST_GUESS = 0.2
_WEIGHT_OF_MENTIONS, _WEIGHT_OF_WORDS = 0.2, 0.08
# Beside the labelled texts, the centroids count as this many rows in all, or as this many each.
_ROWS_OF_ALL_CENTROIDS, _ROWS_A_CENTROID = 100, 3
# Between the two values of each kappa, the guesses go from the start's alone to the centroids'.
_KAPPA_OF_NEIGHBOURS = (0.4, 0.6)  # classes such as emotions lie below, and topics above
_KAPPA_WITH_CLEAR_TEXTS = (0.78, 0.88)
SHARPENING = 2  # the regression's penalty leaves it less sure than it is right


@dataclass(frozen=True)
class Guesser:
    """What is known of the classes of the texts in a `space`."""

    space: TextSpace
    names: Floats  # a vector for each class, which is zero if its name says nothing
    words_of_names: Tokens  # a text for each class
    labelled: Integers  # the numbers of the texts whose classes are known
    targets: Floats  # for each of those, a row that has 1 for its classes
    earlier: Floats | None = None  # `by_centroids` from a few labels ago, which saves its time

    @cached_property
    def first_guess(self) -> Floats:
        """Each text's probabilities by its nearest names and labelled texts, with no graph."""
        return softmax(self._first_scores / _FIRST_TEMPERATURE, axis=1)

    @cached_property
    def by_centroids(self) -> Floats:
        """Each text's probabilities after CluE's loss.

        Even classes are a strong hint where they are true, and do much harm where they are not. If
        they are not, evening them out cuts through groups of neighbours. So both are tried.
        """
        if self.earlier is not None:
            return self.earlier
        space, (free, even) = self.space, map(self._trained, (_FREE, _EVEN))
        agreements = [space.agreement(each.argmax(axis=1)) for each in (free, even)]
        trained = even if agreements[1] >= agreements[0] - TOLERANCE else free
        trust = self._trust(trained.argmax(axis=1))
        return trust * trained + (1 - trust) * self.first_guess

    @cached_property
    def probe(self) -> tuple[Floats, Floats]:
        """The kernel and the bias of the regression."""
        vectors, classes, shares = self.space.vectors, np.arange(len(self.names)), self.by_centroids
        rows, labels = self.targets.nonzero()
        added, of_added = self._stand_ins(shares)
        named = classes[self.names.any(axis=1)]
        texts = np.vstack([vectors[self.labelled[rows]], vectors[added], self.names[named]])
        features = np.vstack([texts, unit_length(np.square(shares).T @ vectors)])
        a_centroid = max(_ROWS_A_CENTROID, _ROWS_OF_ALL_CENTROIDS / len(classes))
        weights = np.r_[np.ones(len(texts)), np.full(len(classes), a_centroid)]
        examples = numbered_examples(np.r_[labels, of_added, named, classes], len(classes))
        examples = replace(examples, rows=replace(examples.rows, weights=weights.tolist()))
        return fit_probe(features, examples, penalty_factor=1 / weights.mean())

    def propagated(self, probabilities: Floats) -> Floats:
        """Zhu and Ghahramani's label propagation, which starts from these probabilities."""
        return self._spread(probabilities, pull=0.8, rounds=10)

    def probabilities(self) -> Floats:
        """The best guess for each text."""
        if not len(self.labelled):
            return self.by_centroids
        kernel, bias = self.probe
        return self.propagated(softmax(SHARPENING * (self.space.vectors @ kernel + bias), axis=1))

    def _trust(self, answers: Integers) -> float:
        """From 0 to 1, how far the centroids' answers are to be believed.

        Either of two signs speaks against them. Neighbours may disagree, so that the classes are no
        groups. Or the third of the texts whose start was clearest may have changed their classes,
        so that the centroids have drifted to groups that are about something else.
        """
        second, first = np.partition(self._first_scores, -2, axis=1)[:, -2:].T
        is_clear = first - second >= np.quantile(first - second, 2 / 3)
        before, after = self._first_scores[is_clear].argmax(axis=1), answers[is_clear]
        kept = 1 if np.array_equal(before, after) else cohen_kappa_score(before, after)
        by_neighbours = np.interp(self.space.kappa(answers), _KAPPA_OF_NEIGHBOURS, (0, 1))
        return float(min(by_neighbours, np.interp(kept, _KAPPA_WITH_CLEAR_TEXTS, (0, 1))))

    def _stand_ins(self, shares: Floats) -> tuple[Integers, Integers]:
        """Unlabelled texts for each class that has no rows, and their classes.

        Without as many rows as the others have, such a class would hardly ever be given.
        """
        counts, answers = self.targets.sum(axis=0), shares.argmax(axis=1)
        answers[self.labelled] = -1
        usual = int(np.median(counts[counts > 0])) if counts.any() else 0
        chosen = [np.empty(0, int)]
        for number in np.flatnonzero(counts == 0):
            own = np.flatnonzero(answers == number)
            surest = own[np.argsort(-shares[own, number], kind="stable")][: (len(own) + 1) // 2]
            chosen.append(surest[:: max(len(surest) // max(usual, 1), 1)][:usual])
        return (rows := np.concatenate(chosen)), answers[rows]

    @cached_property
    def _start(self) -> Floats:
        """The unit vector of each class, from its name and its texts."""
        vectors = self.space.vectors
        sums = self.names + self.targets.T @ vectors[self.labelled]
        added, classes = self._stand_ins(by_nearest_name(vectors, self.names))
        np.add.at(sums, classes, vectors[added])
        return unit_length(sums)

    @cached_property
    def _mentions(self) -> Floats:
        """What each text gains for having the words of each name."""
        shared = self.space.words @ self.space.words_of(self.words_of_names).T
        return _WEIGHT_OF_MENTIONS * shared.toarray() / (1 + self.targets.sum(axis=0))

    @cached_property
    def _first_scores(self) -> Floats:
        """The texts are not centred here, since that would rob a large class of its texts."""
        return self.space.vectors @ self._start.T + self._mentions

    def _trained(self, evenness: float) -> Floats:
        first = self._first_scores
        shares = assignments(first / _FIRST_TEMPERATURE, evenness)
        shares = self._spread(shares, _PULL)
        prior = _WEIGHT_OF_FIRST_GUESS * np.log(shares + 0.01 / shares.shape[1])
        nearness = np.exp(first - first.max(axis=0))
        start = unit_length(self._start - self._start.mean(axis=0))
        for _ in range(_ROUNDS):
            centroids = Centroids.of(self.space, shares**2 * nearness)
            moved = centroids.directions(whitening=0.2)
            scores = centroids.cosines(moved + _SHARE_OF_START * (start - moved))
            scores += _SHARE_OF_START * self._mentions + _WEIGHT_OF_WORDS * centroids.shared_words()
            shares = self._spread(assignments(scores / _TEMPERATURE + prior, evenness), _PULL)
        return shares

    def _spread(self, shares: Floats, pull: float, rounds: int = 3) -> Floats:
        """Like `TextSpace.smoothed`, but the labelled texts keep their classes."""
        has_class = self.targets.any(axis=1)
        rows, known = self.labelled[has_class], self.targets[has_class]
        known = known / known.sum(axis=1, keepdims=True)
        mixed = shares.copy()
        mixed[rows] = known
        for _ in range(rounds):
            mixed = pull * (self.space.graph @ mixed) + (1 - pull) * shares
            mixed[rows] = known
        return mixed


def by_nearest_name(vectors: Floats, names: Floats) -> Floats:
    """Each text's probabilities, from nothing but its nearness to each name."""
    return softmax(vectors @ names.T / _FIRST_TEMPERATURE, axis=1)


def name_vectors(classes: Classes, encode: Callable[[list[str]], Floats]) -> Floats:
    """A unit vector for each class's name and description, or zeros if those say nothing."""
    each = [texts_of_name(name, description) for name, description in classes.items()]
    vectors = encode([*chain(*each), ""])  # the empty text gives their width if there is no other
    sums = np.zeros((len(classes), vectors.shape[1]), np.float32)
    np.add.at(sums, np.arange(len(each)).repeat([*map(len, each)]), vectors[:-1])
    return unit_length(sums)


def numbered_examples(labels: Integers, classes: int) -> Examples:
    """Rows without texts, for a regression over vectors whose classes are numbers."""
    rows = Rows([""] * len(labels), [*map(str, labels.tolist())], Columns())
    return Examples(rows, Tokens.of([]), [*map(str, range(classes))])
