"""Keeping the commonest n-grams, where a weight for each one and class would not fit."""

import logging

import numpy as np

from clue_tf.preparation.examples import Examples
from clue_tf.text.sequences import Integers

log = logging.getLogger(__name__)


def commonest(texts: Integers, most: int, examples: Examples) -> Integers:
    """The ascending places of the `most` n-grams that are in the most `texts`."""
    order = np.argsort(-texts, kind="stable")
    # An n-gram in a third of a usual class's texts may be all that tells that class apart.
    telling = max(np.median(examples.indicators.sum(axis=0)) / 3, 3)
    if lost := int(np.sum(texts[order[most:]] >= telling)):
        log.warning(
            "With %s classes a linear model has room for %s n-grams. It leaves out %s that are "
            "each in %d or more texts, which may cost accuracy. --model compact-pruned has no "
            "such cap with many classes.",
            *(f"{len(examples.classes):,}", f"{most:,}", f"{lost:,}", np.ceil(telling)),
        )
    return np.sort(order[:most])
