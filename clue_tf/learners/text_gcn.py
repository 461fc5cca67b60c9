"""Fitting Text GCN (Yao, Mao and Luo): two graph convolutions over the whole corpus at once."""

import logging
import math
import time
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf
from scipy.sparse import csr_array

from clue_tf.engine.objectives import objective_of
from clue_tf.errors import ClueError
from clue_tf.layers.tensors import Tensor
from clue_tf.learners.learner import Learner, encodings_for
from clue_tf.model_file.saved_model import Part
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.preparation.machine import check_memory
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.seen_texts import digest
from clue_tf.settings import NetworkSettings
from clue_tf.text.corpus_graph import corpus_graph, most_edges
from clue_tf.text.sequences import Floats, Sequences
from clue_tf.text.tokens import Tokens
from clue_tf.text.vocabulary import FIRST_WORD, Vocabulary, fit_vocabulary

log = logging.getLogger(__name__)

_BYTES_AN_EDGE = 48  # at the peak of building the graph
_ARRAYS_OF_HIDDEN_VALUES = 10


class TextGcn(Learner[NetworkSettings]):
    """Its part holds the scores of the step with the lowest holdout loss."""

    settings_type = NetworkSettings

    def __init__(self, corpus: Corpus, settings: NetworkSettings) -> None:
        super().__init__(corpus, settings)
        log.warning("text-gcn sees the test texts in training, and cannot classify new ones.")

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        corpus, settings = self.corpus, self.settings
        graph, node_of = _graph(corpus, rows, settings.width)
        log.info("The graph has %s nodes and %s edges", f"{graph.shape[0]:,}", f"{graph.nnz:,}")
        network, task, holdout = _TextGcn(graph, corpus, settings), corpus.task, corpus.holdout
        adam = keras.optimizers.Adam(settings.learning_rate)
        loss, metrics = objective_of(task, settings, len(corpus.labels))
        network.compile(adam, loss, metrics=metrics, run_eagerly=True, jit_compile=False)
        self._started, self._losses = time.monotonic(), list[float]()
        self.facts["stopped_by"] = "callback"

        def stop(reason: str) -> None:
            self.facts["stopped_by"] = reason
            network.stop_training = True

        def after_step(epoch: int, logs: dict[str, float]) -> None:
            if self._record(logs, recorder):
                self._best = self._part(network.scores.numpy(), node_of)
                recorder.write_model(self.saved(self._best))
            if self.facts["steps"] - self.facts["best_step"] >= settings.patience:
                stop("patience")
            elif not recorder.clock.left():
                stop("time_limit")
            elif self.facts["steps"] == settings.max_steps:
                stop("max_steps")

        network.fit(
            np.arange(len(rows)),
            task.for_keras(rows.targets),
            sample_weight=rows.weights,
            validation_data=(len(rows) + np.arange(len(holdout)), task.for_keras(holdout.targets)),
            batch_size=len(rows) + len(holdout),
            epochs=settings.max_steps,
            callbacks=[
                keras.callbacks.LambdaCallback(on_epoch_end=after_step),
                *recorder.callbacks,
            ],
            shuffle=False,
            verbose=0,
        )
        return self._best

    def _record(self, logs: dict[str, float], recorder: Recorder) -> bool:
        """Keep one step's figures, and tell whether it is the best so far."""
        measure, loss = self.corpus.task.measure, logs["val_loss"]
        if not math.isfinite(loss):
            raise ClueError("The loss was no longer a number. Try a lower learning_rate.")
        self._losses.append(loss)
        step, score = len(self._losses), logs[f"val_{measure}"]
        recorder.add_history(
            {"step": step, "seconds": round(time.monotonic() - self._started, 2)}
            | dict.fromkeys(("loss", "classification_loss"), logs["loss"])
            | {"holdout_loss": loss, f"holdout_{measure}": score}
        )
        log.info("step %d  holdout %.1f%%, loss %.4f", step, 100 * score, loss)
        self.facts |= {"steps": step, "best_step": 1 + int(np.argmin(self._losses))}
        return self.facts["best_step"] == step

    def _part(self, scores: Floats, node_of: dict[str, int]) -> Part:
        digests = sorted(node_of)  # so that the file keeps no order from the rows
        rows = np.pad(scores[[node_of[each] for each in digests]], ((FIRST_WORD, 0), (0, 0)))
        weights, length = {"scores": rows}, self.corpus.max_length
        encodings = encodings_for(weights, self.settings.weight_bits)
        return Part("seen-texts", {}, weights, length, encodings, Vocabulary(digests))


class _TextGcn(keras.Model):
    """Scores a range of nodes. It runs eagerly, since SciPy multiplies by the graph."""

    def __init__(self, graph: csr_array, corpus: Corpus, settings: NetworkSettings) -> None:
        super().__init__()
        self._graph, self._dropout = graph, settings.dropout
        self._seed = keras.random.SeedGenerator(settings.seed)
        start = keras.initializers.GlorotUniform(self._seed)
        shapes = [(graph.shape[0], settings.width), (settings.width, len(corpus.labels))]
        self._activation = keras.activations.get(corpus.task.activation)
        self._bias = corpus.task.starting_bias(corpus.train.targets, len(corpus.labels))
        self.kernels = [self.add_weight(shape, start) for shape in shapes]
        self.built = True

    def call(self, nodes: Tensor, training: bool = False) -> Tensor:
        """A node's features are one-hot, so the first kernel is itself the input."""
        first, second = map(tf.identity, self.kernels)  # a custom gradient takes no variable
        rate = self._dropout if training else 0
        first = keras.random.dropout(first, rate, (first.shape[0], 1), self._seed)
        hidden = keras.random.dropout(keras.ops.relu(self._spread(first)), rate, seed=self._seed)
        # Those of every node are kept, for `after_step` to save.
        self.scores = self._spread(hidden @ second) + self._bias
        return self._activation(self.scores[nodes[0] : nodes[-1] + 1])

    def _spread(self, values: Tensor) -> Tensor:
        @tf.custom_gradient
        def multiply(values: Tensor) -> Tensor:
            # The graph is symmetric, so the gradient is the same product.
            return tf.constant(self._graph @ values.numpy()), multiply

        return multiply(values)


def _graph(corpus: Corpus, rows: Examples, width: int) -> tuple[csr_array, dict[str, int]]:
    """The graph, whose first nodes are the training and holdout texts, and each text's node."""
    test = corpus.test.tokens if corpus.test else Tokens.of([])
    tokens = rows.tokens + corpus.holdout.tokens + test + corpus.unlabelled
    tokens = tokens.cut(corpus.max_length)
    words, _ = fit_vocabulary(tokens, corpus.settings.min_count, corpus.settings.max_words)
    texts = words.encode(tokens)
    _check_memory(texts, len(words), width)
    # A repeated text takes its last node, so that a test text never borrows a training node.
    return corpus_graph(texts, len(words)), {digest(text): n for n, text in enumerate(tokens)}


def _check_memory(texts: Sequences, words: int, width: int) -> None:
    edges, nodes = most_edges(texts, words), len(texts) + words
    needed = _BYTES_AN_EDGE * edges + _ARRAYS_OF_HIDDEN_VALUES * 4 * width * nodes
    what = f"text-gcn's graph of {nodes:,} nodes and up to {edges:,} edges"
    check_memory(what, needed, "Use --max-rows, a higher min_count or another model.")
