"""Fitting Text GCN (Yao, Mao and Luo): two graph convolutions over the whole corpus at once."""

import logging
import math
import os
import time
from dataclasses import replace
from itertools import chain

import keras
import numpy as np
import tensorflow as tf
from scipy.sparse import csr_array

from clue_tf.config import Config
from clue_tf.errors import ClueError
from clue_tf.layers.tensors import Tensor
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.functions import Floats
from clue_tf.runtime.seen_texts import digest
from clue_tf.terminal import size
from clue_tf.text.corpus_graph import corpus_graph, most_edges
from clue_tf.text.sequences import Sequences
from clue_tf.text.vocabulary import FIRST_WORD, Vocabulary, fit_vocabulary
from clue_tf.training.data import Data
from clue_tf.training.recording import Fitted, saved_model, start_run

log = logging.getLogger(__name__)

_BYTES_AN_EDGE = 48  # at the peak of building the graph
_ARRAYS_OF_HIDDEN_VALUES = 10


def fit(data: Data, config: Config, folder: Recorder) -> Fitted:
    """Leave in `folder` the scores of the step with the lowest holdout loss."""
    log.warning("text-gcn sees the test texts in training, and cannot classify new ones.")
    graph, node_of = _graph(data, config)
    log.info("The graph has %s nodes and %s edges", f"{graph.shape[0]:,}", f"{graph.nnz:,}")
    start_run(data, config, folder)
    train, holdout = data.split.train, data.split.holdout
    labels, row_weights = train.label_numbers(data.labels), data.row_weights(train)
    truth, held_out = holdout.label_numbers(data.labels), slice(len(train), len(train + holdout))
    network = _TextGcn(graph, len(data.labels), config)
    entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    optimizer = keras.optimizers.Adam(config.learning_rate)

    started, lowest, best_step, stopped_by = time.monotonic(), math.inf, 0, "max_steps"
    for step in range(1, (config.max_steps or 0) + 1):
        with tf.GradientTape() as tape:
            loss = entropy(labels, network.scores(training=True)[: len(train)], row_weights)
        optimizer.apply(tape.gradient(loss, network.weights), network.weights)
        scores, seconds = network.scores(training=False).numpy(), time.monotonic() - started
        holdout_loss = float(entropy(truth, scores[held_out]))
        if not math.isfinite(holdout_loss):
            raise ClueError("The loss was no longer a number. Try a lower learning_rate.")
        accuracy = float(np.mean(scores[held_out].argmax(axis=1) == truth))
        losses = {"loss": float(loss), "classification_loss": float(loss)}
        folder.add_history(
            {"step": step, "seconds": round(seconds, 2), **losses}
            | {"holdout_loss": holdout_loss, "holdout_accuracy": accuracy}
        )
        log.info("step %d  holdout %.1f%%, loss %.4f", step, 100 * accuracy, holdout_loss)
        if holdout_loss < lowest:
            lowest, best_step = holdout_loss, step
            _save(scores, node_of, data, config, folder)
        if step - best_step >= config.patience or seconds >= (config.time_limit or math.inf):
            stopped_by = "patience" if step - best_step >= config.patience else "time_limit"
            break
    progress = {"train_seconds": round(seconds, 2), "steps": step, "best_step": best_step}
    return Fitted(progress | {"stopped_by": stopped_by, "device": "CPU"})


class _TextGcn:
    def __init__(self, graph: csr_array, classes: int, config: Config) -> None:
        self._graph, self._dropout = graph, config.dropout
        self._seed = keras.random.SeedGenerator(config.seed)
        start = keras.initializers.GlorotUniform(self._seed)
        shapes = [(graph.shape[0], config.width), (config.width, classes)]
        self.weights = [keras.Variable(start(shape)) for shape in shapes]

    def scores(self, *, training: bool) -> Tensor:
        """Of every node. Its features are one-hot, so the first kernel is itself the input."""
        first, second = map(tf.identity, self.weights)  # a custom gradient takes no variable
        rate = self._dropout if training else 0
        first = keras.random.dropout(first, rate, (first.shape[0], 1), self._seed)
        hidden = keras.random.dropout(keras.ops.relu(self._spread(first)), rate, seed=self._seed)
        return self._spread(hidden @ second)

    def _spread(self, values: Tensor) -> Tensor:
        @tf.custom_gradient
        def multiply(values: Tensor) -> Tensor:
            # The graph is symmetric, so the gradient is the same product.
            return tf.constant(self._graph @ values.numpy()), multiply

        return multiply(values)


def _graph(data: Data, config: Config) -> tuple[csr_array, dict[str, int]]:
    """The graph, whose first nodes are the training and holdout texts, and each text's node."""
    split = data.split
    parts = (split.train.texts, split.holdout.texts, split.test.texts if split.test else ())
    digests: list[str] = []

    def tokens_of(text: str) -> list[str]:
        digests.append(digest(tokens := data.tokenizer(text)[: data.max_length]))
        return tokens

    everything = chain(*parts, split.train.unlabelled if config.use_unlabelled else ())
    words, _, texts = fit_vocabulary(map(tokens_of, everything), config.min_count, config.max_words)
    _check_memory(texts, len(words), config.width)
    # A repeated text takes its last node, so that a test text never borrows a training node.
    return corpus_graph(texts, len(words)), {key: node for node, key in enumerate(digests)}


def _check_memory(texts: Sequences, words: int, width: int) -> None:
    edges, nodes = most_edges(texts, words), len(texts) + words
    needed = _BYTES_AN_EDGE * edges + _ARRAYS_OF_HIDDEN_VALUES * 4 * width * nodes
    if needed > (memory := _memory()):
        raise ClueError(
            f"text-gcn's graph of {nodes:,} nodes and up to {edges:,} edges may need "
            f"{size(needed)}, and this machine has {size(memory)}. "
            "Use --max-rows, a higher min_count or another model."
        )


def _memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _save(
    scores: Floats, node_of: dict[str, int], data: Data, config: Config, folder: Recorder
) -> None:
    rows = np.pad(scores[list(node_of.values())], ((FIRST_WORD, 0), (0, 0)))
    saved = saved_model(data, config, {"family": "seen-texts"}, {"scores": rows})
    replace(saved, vocabulary=Vocabulary(list(node_of))).write(folder.model)
