"""A batch of texts without its padding."""

from itertools import pairwise

import numpy as np

from clue_tf.text.sequences import PADDING, Floats, Integers


class Packed:
    """Every text's first token, then every second token, and so on.

    The texts must be ordered longest first, so that those still running at a step are a prefix.
    """

    def __init__(self, tokens: Integers) -> None:
        real = tokens != PADDING
        step, text = np.nonzero(real.T)
        bounds = np.r_[0, real.sum(axis=0).cumsum()]
        self.ids, self.lengths = tokens[text, step], real.sum(axis=1)
        self.steps = [slice(start, stop) for start, stop in pairwise(bounds.tolist())]
        # The permutation that reverses each text. It is its own inverse.
        self.mirror = bounds[self.lengths[text] - 1 - step] + text

    def pool(self, values: Floats, combine: np.ufunc) -> Floats:
        """Combine the rows of each text's tokens into one, by `np.maximum` or `np.add`."""
        pooled = values[self.steps[0]].copy()
        for step in self.steps[1:]:
            running = pooled[: step.stop - step.start]
            combine(running, values[step], out=running)
        return pooled
