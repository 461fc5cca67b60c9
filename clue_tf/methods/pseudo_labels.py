"""Learning from rows that have no label."""

import logging

import keras
import numpy as np
from scipy.special import log_softmax
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from clue_tf.config import Config
from clue_tf.engine.optimizer import RowAdam
from clue_tf.layers.tensors import Tensor
from clue_tf.methods.clusters import assignments
from clue_tf.methods.label_names import examples_of
from clue_tf.methods.linear_path import linear_scores, usual_path
from clue_tf.models.clue import CluE
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.streams import datasets
from clue_tf.streams.batches import Batches
from clue_tf.text.sequences import Floats, Integers

log = logging.getLogger(__name__)

_AUTOENCODER_EPOCHS, _MOST_AUTOENCODER_STEPS = 3, 2000
_NEIGHBOURS, _PULL, _ROUNDS = 10, 0.8, 10


class _AutoencoderAlone(keras.Model):
    def __init__(self, network: CluE) -> None:
        super().__init__(name="autoencoder_alone")
        self.autoencoder, self.centroids = network.autoencoder, network.centroids
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        ids, weights, layer = inputs["tfidf_ids"], inputs["tfidf_weights"], self.autoencoder
        assert layer is not None
        return layer(ids, weights, self.centroids(weights), training=training)


def fit_autoencoder(network: CluE, corpus: Corpus, config: Config) -> None:
    """Train the autoencoder and the centroids on every text, without labels."""
    log.info("Clustering with %s rows that have no label", f"{len(corpus.unlabelled):,}")
    texts, sizes = corpus.all_texts, (corpus.batch_size, corpus.max_length)
    batches = Batches({"tokens": texts}, np.zeros(len(texts), np.int32), corpus.tfidf, *sizes)
    alone = _AutoencoderAlone(network)
    optimizer = RowAdam(config.learning_rate, config.lazy_adam, global_clipnorm=config.clip_norm)
    alone.compile(optimizer, jit_compile=config.xla)
    steps = min(_AUTOENCODER_EPOCHS * len(batches), _MOST_AUTOENCODER_STEPS)
    alone.fit(datasets.steps(batches, config.seed), steps_per_epoch=steps, shuffle=False, verbose=0)


def takes_pseudo_labels(corpus: Corpus) -> bool:
    """A pseudo-label names one class, and so teaches that the row has no other."""
    return corpus.task.is_exclusive


def pseudo_labelled(network: CluE, corpus: Corpus, config: Config) -> Examples:
    """The unlabelled rows that a fitted autoencoder can label with some confidence."""
    train, holdout, classes = corpus.train, corpus.holdout, corpus.labels
    labelled, others = np.split(assignments(network, corpus.all_texts, corpus.tfidf), [len(train)])
    evidence = cluster_votes(labelled, train.targets, others, len(classes))
    if config.linear_path:
        path = usual_path(corpus, config, Recorder())(train)
        on_holdout = linear_scores(path, holdout.tokens, corpus)
        factor, _ = corpus.task.calibration(on_holdout, holdout.targets)
        evidence += factor * linear_scores(path, corpus.unlabelled, corpus)
    kept, labels = surest_of_each_class(evidence)
    log.info("Gave %s of them a pseudo-label", f"{len(kept):,}")
    return examples_of(corpus, corpus.unlabelled.take(kept), [classes[n] for n in labels])


def cluster_votes(labelled: Floats, labels: Integers, others: Floats, classes: int) -> Floats:
    """The log-probability of each label for `others`, from the labels in their clusters.

    For a text that is in one cluster only, the likeliest is that cluster's mode, as in the paper.
    """
    tally = labelled.T @ np.eye(classes, dtype=np.float32)[labels] + 1 / classes
    return np.log(others @ (tally / tally.sum(axis=1, keepdims=True)))


def propagated(labelled: Floats, targets: Floats, others: Floats, guesses: Floats) -> Floats:
    """The probabilities `guesses` of the unit vectors `others`, drawn to those of their neighbours.

    A class's few labels so spread through the texts that are like them, as in Zhu and Ghahramani.
    """
    vectors = np.vstack([labelled, others])
    graph = kneighbors_graph(vectors, min(_NEIGHBOURS, len(vectors) - 1))
    graph = normalize(graph + graph.T, "l1")[len(labelled) :]
    spread = guesses
    for _ in range(_ROUNDS):
        spread = _PULL * (graph @ np.vstack([targets, spread])) + (1 - _PULL) * guesses
    return spread


def surest_of_each_class(scores: Floats, share: float = 0.5) -> tuple[Integers, Integers]:
    """Row numbers and their labels. Choosing within each class keeps the classes' shares."""
    labels, sureness = scores.argmax(axis=1), log_softmax(scores, axis=1).max(axis=1)
    kept = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = labels == label
        kept[members] = sureness[members] >= np.quantile(sureness[members], 1 - share)
    return np.flatnonzero(kept), labels[kept]
