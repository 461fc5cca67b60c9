"""What a model has learned, from rows that it did not train on, about trusting its scores."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from clue_tf.errors import ClueError

# Model files hold a threshold for each of these.
PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999)
CONFIDENCE_LEVEL = 0.9  # that a threshold's true precision is at least the one asked for
# Where the tests of a precision start, as multiples of the number of answers that is likeliest to
# prove it.
_STARTS = (0.35, 0.5, 0.7, 1, 1.4, 2)
# Each test's chance of passing by luck. The starts test nested sets of answers, so this is Pocock's
# boundary: the level at which any of the six passes by luck one time in ten.
_RISK_OF_A_TEST = 0.033


@dataclass(frozen=True)
class Confidence:
    """A model's calibration, thresholds and scope, as its file stores them."""

    factor: float = 1.0  # the scores are multiplied by this, which is one over a temperature
    # The lowest probability to answer at, for as many of PRECISIONS as the held-out rows proved.
    thresholds: tuple[float, ...] = ()
    # With several labels to a text, an SVM's scores are no multiple of the log-odds. So they first
    # go through asinh((score - centre) / width), where `link` is (centre, width).
    link: tuple[float, ...] = ()
    shifts: tuple[float, ...] = ()  # added to each label's score after the factor
    # With several labels to a text, the probability from which each label is given.
    label_thresholds: tuple[float, ...] = ()
    scope: tuple[float, ...] = ()  # the limits of `scope.Evidence.within`
    # With skewed classes, the answer is the class whose probability times its weight is highest.
    decision_weights: tuple[float, ...] = ()
    # Ordered classes' scores form a curve. Before any other scaling, its linear component is
    # multiplied by the first of these factors, and its quadratic component by the second.
    trends: tuple[float, ...] = ()

    @property
    def requires(self) -> tuple[str, ...]:
        """What the reader of a model file must understand to use these values."""
        return ("class-confidence",) if len(self.scope) > 2 or self.decision_weights else ()

    def scaled(self, scores: Any, arcsinh: Callable[[Any], Any] = np.arcsinh) -> Any:
        """The calibrated scores. An export passes its own framework's `arcsinh`."""
        if self.link:
            scores = arcsinh((scores - self.link[0]) / self.link[1])
        if self.trends:
            scores = scores @ _stretching(self.trends, len(self.shifts) or scores.shape[1])
        scores = scores * self.factor
        return scores + np.array(self.shifts, np.float32) if self.shifts else scores

    def weighted(self, probabilities: np.ndarray) -> np.ndarray:
        """The values by which the classes are ranked."""
        return probabilities * self.decision_weights if self.decision_weights else probabilities

    def first(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each row's first-ranked class, and that class's probability."""
        first = self.weighted(probabilities).argmax(axis=1)
        return first, probabilities[np.arange(len(first)), first]

    def at(self, threshold: float | None) -> Self:
        """A copy that gives every label from this threshold, unless that is None."""
        return self if threshold is None else replace(self, label_thresholds=(threshold,))

    def chosen_threshold(self, threshold: float | None, precision: float | None) -> float | None:
        """The threshold that a user asks for, either directly or through a precision."""
        if threshold is not None and precision is not None:
            raise ClueError("A precision sets the threshold. Give only one of the two.")
        return threshold if precision is None else self.threshold_for(precision)

    def threshold_for(self, precision: float) -> float:
        """The threshold that keeps a precision. One between two of `PRECISIONS` is rounded up."""
        if not 0 < precision <= 1:
            raise ClueError(f"A precision is a fraction such as 0.95, not {precision}.")
        reached = PRECISIONS[: len(self.thresholds)]
        if not reached or precision > reached[-1]:
            most = f"The most that it shows is {reached[-1]}. " if reached else ""
            raise ClueError(
                f"This model's held-out data does not show a precision of {precision} at any "
                f"threshold, with {CONFIDENCE_LEVEL:.0%} confidence. {most}More labelled rows may "
                "show it, in training or with `clue-tf calibrate`. You can also set a threshold "
                "yourself."
            )
        return self.thresholds[bisect_left(reached, precision)]


def _stretching(trends: tuple[float, ...], classes: int) -> np.ndarray:
    """The matrix that multiplies the scores' first orthogonal polynomials by these factors."""
    polynomials, _ = np.linalg.qr(np.vander(np.arange(classes), len(trends) + 1, increasing=True))
    extras = np.subtract([1, *trends], 1)[: polynomials.shape[1]]
    return (np.eye(classes) + polynomials * extras @ polynomials.T).astype(np.float32)


class Outcomes(NamedTuple):
    """The answers that a threshold may let pass."""

    probabilities: np.ndarray
    correct: np.ndarray
    # For a fallback, the probability of the answer that replaces it at lower thresholds, or -1.
    replaced_at: np.ndarray | None = None


def thresholds(
    probabilities: np.ndarray, correct: np.ndarray, replaced_at: np.ndarray | None = None
) -> tuple[float, ...]:
    """For each of `PRECISIONS` that these `Outcomes` prove, the probability to answer from.

    The chance that a threshold's true precision is lower than claimed is at most one in ten.
    Taking the most lenient threshold that passes a test would not ensure that, since one of
    hundreds of tests passes by luck. So this is fixed-sequence testing from a few starts, as in
    Angelopoulos and others' "Learn then Test": from each start, ever more lenient thresholds are
    tested until one fails.
    """
    if not correct.any():
        return ()
    # As the threshold falls, each answer is added, and each fallback is taken away again.
    withdrawn = np.flatnonzero(False if replaced_at is None else replaced_at >= 0)
    answers, chances = np.r_[: len(correct), withdrawn], _smoothed(probabilities, correct)
    signs = np.r_[np.ones(len(correct), int), -np.ones(len(withdrawn), int)]
    if replaced_at is not None:
        probabilities = np.r_[probabilities, replaced_at[withdrawn]]
    order = np.argsort(-probabilities, kind="stable")
    # A threshold cannot part equal probabilities, so only the last of those is a candidate.
    candidates = np.flatnonzero(np.diff(probabilities[order], append=-1) < 0)
    answered, right, expected = (
        np.cumsum((signs * each)[order])[candidates]
        for each in (1, correct[answers], chances[answers])
    )
    bounds, expected = _lower_bounds(right, answered), expected / answered

    found: list[float] = []
    passed = 0  # the candidates that are proved. What proves a precision proves every lower one
    for wanted in reversed(PRECISIONS):
        likeliest_to_pass = answered[np.argmax((expected - wanted) * np.sqrt(answered))]
        # With fewer answers than this, the test fails even if all of them are right.
        fewest = math.ceil(math.log(_RISK_OF_A_TEST, wanted))
        sizes = np.clip(np.multiply(_STARTS, max(likeliest_to_pass, fewest)), fewest, None)
        for start in np.searchsorted(answered, sizes).clip(max=len(answered) - 1):
            passes_in_a_row = int(np.cumprod(bounds[start:] >= wanted).sum())
            if passes_in_a_row:
                passed = max(passed, start + passes_in_a_row)
        if passed == len(candidates):
            found.append(0.0)  # nothing speaks against answering a less sure text too
        elif passed:
            # Few digits save bytes. Near 1 more are kept, since the answers crowd there.
            least = float(probabilities[order[candidates[passed - 1]]])
            found.append(rounded_down(least, digits=4 if least < 0.99 else 7))
    return tuple(reversed(found))


def _lower_bounds(right: np.ndarray, answered: np.ndarray) -> np.ndarray:
    """The Jeffreys lower bound on each precision.

    That bound is too high where every answer is right, so those get the exact binomial bound.
    """
    from scipy.special import betaincinv

    jeffreys = betaincinv(right + 0.5, answered - right + 0.5, _RISK_OF_A_TEST)
    return np.where(right == answered, _RISK_OF_A_TEST ** (1 / answered), jeffreys)


def _smoothed(probabilities: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """How likely each answer is to be right, even if `probabilities` are not calibrated."""
    from scipy.special import logit
    from sklearn.linear_model import LogisticRegression

    if correct.all():
        return np.ones(len(correct))
    log_odds = logit(probabilities.astype(float).clip(1e-7, 1 - 1e-7))[:, None]
    scaled = (log_odds - log_odds.mean()) / (log_odds.std() or 1)
    return LogisticRegression().fit(scaled, correct).predict_proba(scaled)[:, 1]


def rounded_down(limit: float, digits: int) -> float:
    """A lower limit in fewer digits, which whatever reached the limit still reaches."""
    return math.floor(limit * 10**digits) / 10**digits
