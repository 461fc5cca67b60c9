"""One direction of an LSTM over packed texts, from Keras's weights."""

import numpy as np

from clue_tf.runtime.functions import Floats
from clue_tf.text.sequences import Integers


class Lstm:
    def __init__(self, kernel: Floats, recurrent_kernel: Floats, bias: Floats) -> None:
        # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
        halves = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), len(recurrent_kernel))
        self._kernel = kernel * halves
        self._recurrent_kernel = recurrent_kernel * halves
        self._bias = bias * halves
        self._scale, self._shift = halves, 1 - halves

    def __call__(self, vectors: Floats, tokens: Integers, steps: list[slice]) -> Floats:
        """Return each token's state. `tokens` index `vectors`, which holds each word once."""
        units = len(self._recurrent_kernel)
        from_words = vectors @ self._kernel
        from_words += self._bias
        states = np.empty((len(tokens), units), np.float32)
        cell = np.zeros((steps[0].stop, units), np.float32)
        previous = None
        for step in steps:
            gates = from_words[tokens[step]]
            if previous is not None:
                gates += previous[: len(gates)] @ self._recurrent_kernel
            np.tanh(gates, out=gates)
            gates *= self._scale
            gates += self._shift
            admit, keep, candidate, emit = gates.reshape(-1, 4, units).swapaxes(0, 1)
            cell = keep * cell[: len(gates)] + admit * candidate
            previous = np.multiply(emit, np.tanh(cell), out=states[step])
        return states
