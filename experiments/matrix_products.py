"""The matrix products of one training step and nothing else: the limit of its speed."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from clue_tf.training.data import Data


def matrix_products(data: Data) -> Callable[[], list[tf.Tensor]]:
    """Each product at its mean size and its most efficient: the LSTM's steps count as one."""
    config, batches = data.plan.config, data.batches(data.corpus.train)
    width, clusters, texts = config.width, config.num_clusters, batches.batch_size
    tokens = round(texts * batches.texts.lengths.mean())
    sample = [batches.shuffled(0, step)[0]["tfidf_ids"] for step in range(20)]
    words = round(np.mean([len(np.unique(ids)) for ids in sample]))
    sizes = [
        *[(tokens, width, 2 * width), (tokens, width // 2, 2 * width)] * 2,  # LSTM
        *[(tokens, width, clusters), (tokens, clusters * width, width)] * config.num_layers,
        (tokens, width, width),
        (texts, width, len(data.labels)),
        (texts, words, width),  # the autoencoder, from here on
        (texts, width, 2 * width),
        (texts, width, width),
        (texts, width, words + config.reconstruction_samples),
    ]
    operands = [
        [tf.random.normal(shape) for shape in ((rows, inner), (inner, columns), (rows, columns))]
        for rows, inner, columns in sizes
    ]

    @tf.function
    def step(operands: list[list[tf.Tensor]]) -> list[tf.Tensor]:
        """Every product forwards, and the two of its gradient."""
        corners = []
        for inputs, kernel, gradient in operands:
            corners += [
                tf.matmul(inputs, kernel)[0, 0],
                tf.matmul(gradient, kernel, transpose_b=True)[0, 0],
                tf.matmul(inputs, gradient, transpose_a=True)[0, 0],
            ]
        return corners

    return lambda: step(operands)
