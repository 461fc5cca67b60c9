"""Fitting Text GCN (Yao, Mao and Luo): two graph convolutions over the whole corpus at once."""

import logging
import math
import time

import keras
import numpy as np
import tensorflow as tf
from scipy.sparse import csr_array

from clue_tf.config import Config
from clue_tf.engine.devices import check_memory
from clue_tf.engine.objectives import objective_of
from clue_tf.errors import ClueError
from clue_tf.layers.tensors import Tensor
from clue_tf.methods.saving import Fitted, progress, saved_model
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.seen_texts import digest
from clue_tf.text.corpus_graph import corpus_graph, most_edges
from clue_tf.text.sequences import Sequences
from clue_tf.text.tokens import Tokens
from clue_tf.text.vocabulary import FIRST_WORD, Vocabulary, fit_vocabulary

log = logging.getLogger(__name__)

_BYTES_AN_EDGE = 48  # at the peak of building the graph
_ARRAYS_OF_HIDDEN_VALUES = 10


def fit(corpus: Corpus, config: Config, recorder: Recorder) -> Fitted:
    """The model is the scores of the step with the lowest holdout loss."""
    log.warning("text-gcn sees the test texts in training, and cannot classify new ones.")
    graph, node_of = _graph(corpus, config)
    log.info("The graph has %s nodes and %s edges", f"{graph.shape[0]:,}", f"{graph.nnz:,}")
    recorder.start(corpus.split, config)
    train, holdout = corpus.train, corpus.holdout
    network = _TextGcn(graph, corpus, config)
    task, adam = corpus.task, keras.optimizers.Adam(config.learning_rate)
    loss, metrics = objective_of(task, config, len(corpus.labels))
    network.compile(adam, loss, metrics=metrics, run_eagerly=True, jit_compile=False)
    started, stopped_by = time.monotonic(), "callback"
    losses, models = list[float](), list[SavedModel]()

    def after_step(epoch: int, logs: dict[str, float]) -> None:
        nonlocal stopped_by
        loss, score = logs["val_loss"], logs[f"val_{task.measure}"]
        seconds = time.monotonic() - started
        if not math.isfinite(loss):
            raise ClueError("The loss was no longer a number. Try a lower learning_rate.")
        recorder.add_history(
            {"step": epoch + 1, "seconds": round(seconds, 2)}
            | dict.fromkeys(("loss", "classification_loss"), logs["loss"])
            | {"holdout_loss": loss, f"holdout_{task.measure}": score}
        )
        log.info("step %d  holdout %.1f%%, loss %.4f", epoch + 1, 100 * score, loss)
        losses.append(loss)
        if (waited := epoch - np.argmin(losses)) == 0:
            digests = sorted(node_of)  # so that the file keeps no order from the rows
            scores = network.scores.numpy()[[node_of[each] for each in digests]]
            rows = np.pad(scores, ((FIRST_WORD, 0), (0, 0)))
            saved = saved_model(corpus, config, {"family": "seen-texts"}, {"scores": rows})
            models[:] = [saved.with_first_part(vocabulary=Vocabulary(digests))]
            recorder.write_model(models[0])
        if waited >= config.patience or not recorder.clock.left(config):
            stopped_by = "patience" if waited >= config.patience else "time_limit"
            network.stop_training = True
        elif len(losses) == config.max_steps:
            stopped_by = "max_steps"

    network.fit(
        np.arange(len(train)),
        task.for_keras(train.targets),
        sample_weight=train.weights,
        validation_data=(len(train) + np.arange(len(holdout)), task.for_keras(holdout.targets)),
        batch_size=len(train) + len(holdout),
        epochs=config.max_steps,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=after_step), *recorder.callbacks],
        shuffle=False,
        verbose=0,
    )
    steps = len(losses), 1 + int(np.argmin(losses))
    return Fitted(models[0], progress(time.monotonic() - started, *steps, stopped_by))


class _TextGcn(keras.Model):
    """Scores a range of nodes. It runs eagerly, since SciPy multiplies by the graph."""

    def __init__(self, graph: csr_array, corpus: Corpus, config: Config) -> None:
        super().__init__()
        self._graph, self._dropout = graph, config.dropout
        self._seed = keras.random.SeedGenerator(config.seed)
        start = keras.initializers.GlorotUniform(self._seed)
        shapes = [(graph.shape[0], config.width), (config.width, len(corpus.labels))]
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


def _graph(corpus: Corpus, config: Config) -> tuple[csr_array, dict[str, int]]:
    """The graph, whose first nodes are the training and holdout texts, and each text's node."""
    test = corpus.test.tokens if corpus.test else Tokens.of([])
    tokens = corpus.train.tokens + corpus.holdout.tokens + test + corpus.unlabelled
    tokens = tokens.cut(corpus.max_length)
    words, _ = fit_vocabulary(tokens, config.min_count, config.max_words)
    _check_memory(texts := words.encode(tokens), len(words), config.width)
    # A repeated text takes its last node, so that a test text never borrows a training node.
    return corpus_graph(texts, len(words)), {digest(text): n for n, text in enumerate(tokens)}


def _check_memory(texts: Sequences, words: int, width: int) -> None:
    edges, nodes = most_edges(texts, words), len(texts) + words
    needed = _BYTES_AN_EDGE * edges + _ARRAYS_OF_HIDDEN_VALUES * 4 * width * nodes
    what = f"text-gcn's graph of {nodes:,} nodes and up to {edges:,} edges"
    check_memory(what, needed, "Use --max-rows, a higher min_count or another model.")
