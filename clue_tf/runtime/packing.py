"""A batch of texts without its padding."""

from itertools import pairwise

import numpy as np

from clue_tf.runtime.functions import Floats
from clue_tf.text.sequences import PADDING, Integers


class Packed:
    """Every text's first token, then every second token, and so on.

    The texts must be ordered longest first, so that those still running at a step are a prefix.
    """

    def __init__(self, tokens: Integers) -> None:
        real = tokens != PADDING
        step, text = np.nonzero(real.T)
        bounds = np.r_[0, real.sum(axis=0).cumsum()]
        self.ids = tokens[text, step]
        self.steps = [slice(start, stop) for start, stop in pairwise(bounds.tolist())]
        # The permutation that reverses each text. It is its own inverse.
        self.mirror = bounds[real.sum(axis=1)[text] - 1 - step] + text

    def max_pool(self, values: Floats) -> Floats:
        """(tokens, D) -> (texts, D)"""
        pooled = values[self.steps[0]].copy()
        for step in self.steps[1:]:
            running = pooled[: step.stop - step.start]
            np.maximum(running, values[step], out=running)
        return pooled
