"""Batches as tf.data streams of (inputs, labels)."""

from collections.abc import Callable, Iterator
from itertools import islice

import tensorflow as tf

from clue_tf.training.batches import Batch, Batches


def steps(batches: Batches, seed: int, first_step: int = 0) -> tf.data.Dataset:
    """The training batches from `first_step` on, without end."""
    return _dataset(batches, lambda: batches.shuffled(seed, first_step)).prefetch(16)


def epochs(batches: Batches, seed: int) -> tf.data.Dataset:
    """The same batches an epoch at a time: each whole pass moves on to the next epoch."""
    finished = 0

    def epoch() -> Iterator[Batch]:
        nonlocal finished
        shuffled = batches.shuffled(seed, finished * len(batches))
        yield from islice(shuffled, len(batches) - 1)
        finished += 1  # before the last batch, after which Keras asks for nothing
        yield next(shuffled)

    # Reading ahead could finish a pass that Keras has only peeked at.
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    return _counted(_dataset(batches, epoch), batches).with_options(options)


def in_order(batches: Batches) -> tf.data.Dataset:
    return _counted(_dataset(batches, batches.in_order), batches).prefetch(2)


def _counted(dataset: tf.data.Dataset, batches: Batches) -> tf.data.Dataset:
    return dataset.apply(tf.data.experimental.assert_cardinality(len(batches)))


def _dataset(batches: Batches, generate: Callable[[], Iterator[Batch]]) -> tf.data.Dataset:
    ids = tf.TensorSpec((None, None), tf.int32)
    inputs = {"tokens": ids}
    if batches.tfidf:
        inputs |= {"tfidf_ids": ids, "tfidf_weights": tf.TensorSpec((None, None), tf.float32)}
    signature = (inputs, tf.TensorSpec((None,), tf.int32))
    return tf.data.Dataset.from_generator(generate, output_signature=signature)
