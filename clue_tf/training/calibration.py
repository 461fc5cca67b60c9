"""Fitting a model's `Confidence` to its holdout."""

import math

import numpy as np
from scipy.special import softmax

from clue_tf.confidence import PRECISIONS, Confidence
from clue_tf.linear.fitting import calibration
from clue_tf.runtime.functions import Floats
from clue_tf.text.sequences import Integers


def fit_confidence(scores: Floats, labels: Integers, *, rescale: bool) -> Confidence:
    factor = round(calibration(scores, labels)[0], 3) if rescale else 1.0
    probabilities = softmax(factor * scores, axis=1).max(axis=1)
    return Confidence(factor, _thresholds(probabilities, scores.argmax(axis=1) == labels))


def _thresholds(probabilities: Floats, correct: np.ndarray) -> tuple[float, ...]:
    """For each precision in reach, the threshold that answers the most rows.

    The most lenient threshold that passes on a sample is likely to have been lucky. So the rows
    answered must pass by half a standard error, and with one more wrong row among them.
    """
    surest_first = np.argsort(-probabilities, kind="stable")
    probabilities, answered = probabilities[surest_first], np.arange(1, len(correct) + 1)
    precisions = correct[surest_first].cumsum() / (answered + 1)
    precisions -= np.sqrt(precisions * (1 - precisions) / answered) / 2
    ends_a_tie = np.diff(probabilities, append=-1) < 0
    thresholds = []
    for wanted in PRECISIONS:
        if not len(passing := np.flatnonzero(ends_a_tie & (precisions >= wanted))):
            break
        # If the whole holdout passes, nothing speaks against answering a less sure text too.
        lowest = float(probabilities[passing[-1]]) * (passing[-1] < len(correct) - 1)
        thresholds.append(math.floor(lowest * 1e4) / 1e4)
    return tuple(thresholds)
