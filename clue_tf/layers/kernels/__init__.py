"""The operations that have a faster form on a CPU under TensorFlow.

`portable` has fixed shapes and uses `keras.ops` alone, so it suits XLA, a GPU and other backends.
`cpu` has the same functions and gives the same numbers, but its shapes follow the data, so that it
does no work on padding or on words that are not in the batch.
"""

from types import ModuleType

import keras

from clue_tf.layers.kernels import portable


def current() -> ModuleType:
    """The kernels for the computation that is being traced or run."""
    if keras.backend.backend() == "tensorflow":
        from clue_tf.layers.kernels import cpu

        if cpu.suits():
            return cpu
    return portable
