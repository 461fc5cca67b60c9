"""Batches as tf.data streams of (inputs, labels)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from clue_tf.engine.batches import Batch, Batches


def steps(batches: Batches, seed: int, first_step: int = 0) -> tf.data.Dataset:
    """The training batches from `first_step` on, without end."""
    numbers = tf.data.Dataset.counter(first_step)
    return _mapped(numbers, partial(batches.shuffled, seed), batches).prefetch(16)


def epochs(batches: Batches, seed: int) -> tf.data.Dataset:
    """The same batches an epoch at a time: each whole pass moves on to the next epoch."""
    epoch = 0

    def batch(index: int) -> Batch:
        nonlocal epoch
        step = epoch * len(batches) + index
        epoch = (step + 1) // len(batches)
        return batches.shuffled(seed, step)

    # Reading ahead could finish a pass that Keras has only peeked at.
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    return _mapped(tf.data.Dataset.range(len(batches)), batch, batches).with_options(options)


def in_order(batches: Batches) -> tf.data.Dataset:
    return _mapped(tf.data.Dataset.range(len(batches)), batches.in_order, batches).prefetch(2)


def _mapped(
    numbers: tf.data.Dataset, batch: Callable[[int], Batch], batches: Batches
) -> tf.data.Dataset:
    # Not `from_generator`: it tells malloc to map every block over 128 KiB afresh, for the rest of
    # the process, and the page faults double the time of a training step (TensorFlow 2.22).
    example = batches.in_order(0)
    arrays = tf.nest.flatten(example)

    @tf.autograph.experimental.do_not_convert
    def tensors(number: tf.Tensor) -> tuple[Any, ...]:
        found = tf.numpy_function(
            lambda n: tf.nest.flatten(batch(int(n))), [number], [each.dtype for each in arrays]
        )
        for tensor, each in zip(found, arrays, strict=True):
            tensor.set_shape([None, None][: each.ndim] + list(each.shape[2:]))
        packed = tf.nest.pack_sequence_as(example, found)
        packed[1].set_shape([None, *example[1].shape[1:]])  # targets are never padded
        return packed

    # There is nothing to tune, and closing a stream would often wait up to a minute for the
    # tuning thread, which can sleep through its cancellation.
    options = tf.data.Options()
    options.autotune.enabled = False
    return numbers.map(tensors).with_options(options)
