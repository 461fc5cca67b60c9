"""Whether a text is like those that a model learned from.

One that is not has few words that the model knows, or its answer stands out less than that class
usually does. Each class has a limit of its own, since a model is far less sure of a rare class than
of a common one, and one limit for all would flag every text of the rare class.
"""

import math
from typing import NamedTuple

import numpy as np

from clue_tf.confidence import Confidence, rounded_down
from clue_tf.tasks import Task

# The share of the held-out texts that the limits flag. New texts are seldom as like the training
# texts as those are, so this leaves a margin for the promise that 95% of them pass.
FLAGGED_SHARE = 0.025
_KNOWN_SHARES = (0.5, 0.25, 0.01)  # the limits on the share of known words to choose from
_PRIOR_ROWS = 10  # in a class's spread, that of all classes counts as this many of its own rows
_FEWEST_CLASSES_TO_POOL = 10  # the means of fewer classes say too little about one another
_HIGHEST_DEVIATION = (
    -1
)  # caps a limit, so that out-of-scope texts cannot make it flag most of a class
_NO_LIMIT = -999.0

# The lowest share of known words that is in scope, followed by the lowest `Evidence.strength`.
# There is one such strength for each class, or a single one for all classes.
Limits = tuple[float, ...]


class Evidence(NamedTuple):
    """What tells whether a text is in scope. Each array has an item for each text."""

    known: np.ndarray  # the share of its words that the model knows
    answer: np.ndarray  # the number of the class that the model puts first
    strength: np.ndarray  # how far that class's score stands out

    @classmethod
    def of(
        cls, task: Task, confidence: Confidence, probabilities: np.ndarray, known: np.ndarray
    ) -> "Evidence":
        answer, _ = task.decide(probabilities, confidence)
        scores = task.scores_of(probabilities)
        strength = scores[np.arange(len(answer)), answer]
        if task.is_exclusive:  # where classes compete, only the scores' differences mean anything
            strength -= scores.mean(axis=1)
        return cls(known, answer, strength)

    def take(self, rows: np.ndarray | slice) -> "Evidence":
        return Evidence(self.known[rows], self.answer[rows], self.strength[rows])

    def within(self, limits: Limits) -> np.ndarray:
        """Whether each text is in scope."""
        if not limits:  # as in a file of the first release
            return self.known > 0
        least_strength = np.take(limits[1:], self.answer) if len(limits) > 2 else limits[1]
        return (self.known >= limits[0]) & (self.strength >= least_strength)


def fit_limits(inside: Evidence, classes: int, outside: Evidence | None = None) -> Limits:
    """The limits that flag about `FLAGGED_SHARE` of each class's texts.

    With texts from `outside`, the strengths' limits move to where they best part the two kinds.
    """
    # Of n texts, a new one falls below the kth with the probability k / (n + 1).
    allowed = int(FLAGGED_SHARE * (len(inside.known) + 1))
    known = _least_known(inside, classes, allowed // 2)
    readable = inside.take(inside.known >= known)
    usual = _UsualStrength(readable, classes)
    deviations = np.sort(usual.deviations())
    if not len(deviations):
        return known, *[_NO_LIMIT] * classes
    if outside is not None:
        highest = usual.strengths_at(_HIGHEST_DEVIATION)
        return known, *(rounded_down(x, 2) for x in _parting(inside, outside, known, highest))
    place = allowed - (len(inside.known) - len(readable.known)) - 1
    # Too few texts cannot show so low a quantile, so the limit then lies well below them all.
    least = deviations[place] if place >= 0 else min(deviations[0], -2) - 1
    # One decimal is enough here, and it keeps a model file with many classes small.
    return known, *(rounded_down(x, 1) for x in usual.strengths_at(least))


def _parting(inside: Evidence, outside: Evidence, known: float, highest: np.ndarray) -> np.ndarray:
    """The one strength that best parts the two kinds of text, or a class's `highest` if lower."""

    def share_flagged(texts: Evidence, limits: np.ndarray) -> np.ndarray:
        may_be_flagged = (texts.known >= known) & (texts.strength < highest[texts.answer])
        return np.searchsorted(np.sort(texts.strength[may_be_flagged]), limits) / len(texts.known)

    candidates = np.sort(inside.strength)
    gains = share_flagged(outside, candidates) - share_flagged(inside, candidates)
    return np.minimum(candidates[gains.argmax()], highest)


def _least_known(inside: Evidence, classes: int, allowed: int) -> float:
    """The highest limit on known words that flags at most `allowed` texts, and no class unduly."""
    from scipy.special import bdtrc

    rows = np.bincount(inside.answer, minlength=classes)
    for limit in _KNOWN_SHARES:
        flagged = np.bincount(inside.answer[inside.known < limit], minlength=classes)
        by_chance = bdtrc(flagged - 1, rows, FLAGGED_SHARE)  # the binomial upper tail
        if flagged.sum() <= allowed and by_chance.min() > 0.05 / classes:
            return limit
    return 0.0


class _UsualStrength:
    """The mean and the spread of each class's strength, by which all classes get one scale.

    A class has too few held-out texts to show its own low quantile. So each text's strength becomes
    a deviation from its class's mean, and the quantile is taken over the deviations of all texts.
    """

    def __init__(self, texts: Evidence, classes: int) -> None:
        self._texts, self._rows = texts, np.bincount(texts.answer, minlength=classes)
        rows, is_given = self._rows.clip(min=1), self._rows > 0
        self._own_means = np.bincount(texts.answer, texts.strength, classes) / rows
        residuals = texts.strength - self._own_means[texts.answer]
        self._squares = np.bincount(texts.answer, residuals**2, classes)
        self._within = max(self._squares.sum() / max((rows - 1).sum(), 1), 1e-6)
        self._common_mean, self._between = 0.0, math.inf
        if len(means := self._own_means[is_given]) >= _FEWEST_CLASSES_TO_POOL:
            self._common_mean = means.mean()
            # The variance between the classes' true means is that of their own, less its noise.
            self._between = max(means.var() - np.mean(self._within / rows[is_given]), 0)
        self._means, self._spreads = self._estimates(self._own_means, self._squares, rows)

    def _estimates(
        self, means: np.ndarray, squares: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the spread of a new text, given those of a few `rows` of its class.

        Both are drawn towards those of all classes, as a few rows are noisy. The mean moves by at
        most one standard error (Efron and Morris's rule), so a class that truly differs stays so.
        """
        noise = self._within / rows
        pull = (self._common_mean - means) * noise / (noise + self._between)
        variance = (squares + _PRIOR_ROWS * self._within) / (rows - 1 + _PRIOR_ROWS)
        return means + pull.clip(-np.sqrt(noise), np.sqrt(noise)), np.sqrt(variance + noise)

    def deviations(self) -> np.ndarray:
        """How many spreads each text lies from the mean of the other texts of its class."""
        texts = self._texts.take(self._rows[self._texts.answer] > 1)
        others = self._rows[texts.answer] - 1
        residuals = texts.strength - self._own_means[texts.answer]
        means = self._own_means[texts.answer] - residuals / others
        squares = self._squares[texts.answer] - residuals * (texts.strength - means)
        means, spreads = self._estimates(means, squares.clip(min=0), others)
        return (texts.strength - means) / spreads

    def strengths_at(self, deviation: float) -> np.ndarray:
        """For each class. One that no held-out text was given has no limit."""
        return np.where(self._rows > 0, self._means + deviation * self._spreads, _NO_LIMIT)
