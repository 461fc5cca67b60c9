"""Recurrent layers over packed texts, from Keras's weights."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from clue_tf.model_file.saved_model import Weights
from clue_tf.text.sequences import Floats, Integers


class Rnn:
    def __init__(self, kernel: Floats, recurrent_kernel: Floats, bias: Floats) -> None:
        self._kernel, self._recurrent_kernel, self._bias = kernel, recurrent_kernel, bias
        self._units = len(recurrent_kernel)

    @classmethod
    def named(cls, name: str, weights: Weights) -> Self:
        return cls(*(weights[f"{name}.{part}"] for part in ("kernel", "recurrent_kernel", "bias")))

    def __call__(self, vectors: Floats, tokens: Integers, steps: list[slice]) -> Floats:
        """Return each token's state. `tokens` index `vectors`, which holds each word once."""
        from_words = vectors @ self._kernel
        from_words += self._bias
        zeros = np.zeros((steps[0].stop, self._units), np.float32)
        inputs = (from_words[tokens[step]] for step in steps)
        return np.concatenate(list(self._states(inputs, zeros)))

    def _states(self, steps: Iterator[Floats], state: Floats) -> Iterator[Floats]:
        """Each step holds the inputs of the texts that have not ended. They may be overwritten."""
        for inputs in steps:
            state = np.tanh(inputs + state[: len(inputs)] @ self._recurrent_kernel)
            yield state


class Gru(Rnn):
    def __init__(self, kernel: Floats, recurrent_kernel: Floats, bias: Floats) -> None:
        super().__init__(kernel, recurrent_kernel, bias[0])
        self._recurrent_bias = bias[1]

    def _states(self, steps: Iterator[Floats], state: Floats) -> Iterator[Floats]:
        units = self._units
        for inputs in steps:
            state = state[: len(inputs)]
            recalled = state @ self._recurrent_kernel + self._recurrent_bias
            gates = (1 + np.tanh((inputs[:, :-units] + recalled[:, :-units]) / 2)) / 2  # sigmoid
            update, reset = gates[:, :units], gates[:, units:]
            candidate = np.tanh(inputs[:, -units:] + reset * recalled[:, -units:])
            state = candidate + update * (state - candidate)
            yield state


class Lstm(Rnn):
    def __init__(self, kernel: Floats, recurrent_kernel: Floats, bias: Floats) -> None:
        # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
        halves = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), len(recurrent_kernel))
        super().__init__(kernel * halves, recurrent_kernel * halves, bias * halves)
        self._scale, self._shift = halves, 1 - halves

    def _states(self, steps: Iterator[Floats], state: Floats) -> Iterator[Floats]:
        cell = state
        for index, gates in enumerate(steps):
            # The first state is zero, so the first step, which is the largest, needs no product.
            if index:
                gates += state[: len(gates)] @ self._recurrent_kernel
            np.tanh(gates, out=gates)
            gates *= self._scale
            gates += self._shift
            input_, forget, candidate, output = gates.reshape(-1, 4, self._units).swapaxes(0, 1)
            cell = forget * cell[: len(gates)] + input_ * candidate
            state = output * np.tanh(cell)
            yield state


RECURRENT = {"lstm": Lstm, "gru": Gru, "rnn": Rnn}
