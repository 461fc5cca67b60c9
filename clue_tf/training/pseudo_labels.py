"""Learning from rows that have no label."""

import logging
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from scipy.special import log_softmax

from clue_tf.config import Config
from clue_tf.datasets.corpus import Rows
from clue_tf.layers.tensors import Tensor
from clue_tf.linear.fitting import calibration
from clue_tf.models.clue import CluE
from clue_tf.runtime.functions import Floats
from clue_tf.text.sequences import Integers
from clue_tf.training import streams
from clue_tf.training.clusters import assignments
from clue_tf.training.data import Data
from clue_tf.training.linear_path import fit_linear_path, linear_scores
from clue_tf.training.optimizer import RowAdam

log = logging.getLogger(__name__)

_AUTOENCODER_EPOCHS, _MOST_AUTOENCODER_STEPS = 3, 2000
_SHARE_KEPT = 0.5


class _AutoencoderAlone(keras.Model):
    def __init__(self, network: CluE) -> None:
        super().__init__(name="autoencoder_alone")
        self.autoencoder, self.centroids = network.autoencoder, network.centroids
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        ids, weights, layer = inputs["tfidf_ids"], inputs["tfidf_weights"], self.autoencoder
        assert layer is not None
        return layer(ids, weights, self.centroids(weights), training=training)


def fit_autoencoder(network: CluE, data: Data, config: Config, **options: Any) -> None:
    """Train the autoencoder and the centroids on every text, without labels."""
    texts = data.all_texts
    batches = replace(
        data.train_batches, texts=texts, labels=np.zeros(len(texts), np.int32), weights=None
    )
    alone = _AutoencoderAlone(network)
    optimizer = RowAdam(config.learning_rate, config.lazy_adam, global_clipnorm=config.clip_norm)
    alone.compile(optimizer, jit_compile=config.xla)
    steps = min(_AUTOENCODER_EPOCHS * len(batches), _MOST_AUTOENCODER_STEPS)
    options = {"steps_per_epoch": steps} | options
    alone.fit(streams.steps(batches, config.seed), shuffle=False, verbose=0, **options)


def pseudo_labelled(network: CluE, data: Data, config: Config) -> Rows:
    """The unlabelled rows that can be given a label with some confidence."""
    train, holdout = data.split.train, data.split.holdout
    texts = list(train.unlabelled)
    log.info("Clustering with %s rows that have no label", f"{len(texts):,}")
    fit_autoencoder(network, data, config)
    labelled, others = np.split(assignments(network, data.all_texts, data.tfidf), [len(train)])
    evidence = cluster_votes(labelled, train.label_numbers(data.labels), others, len(data.labels))
    if config.linear_path:
        path, _ = fit_linear_path(train, data, config)
        on_holdout = linear_scores(path, holdout.texts, data)
        factor, _ = calibration(on_holdout, holdout.label_numbers(data.labels))
        evidence += factor * linear_scores(path, texts, data)
    kept, labels = surest_of_each_class(evidence)
    log.info("Gave %s of them a pseudo-label", f"{len(kept):,}")
    return Rows([texts[n] for n in kept], [data.labels[n] for n in labels], train.columns)


def cluster_votes(labelled: Floats, labels: Integers, others: Floats, classes: int) -> Floats:
    """The log-probability of each label for `others`, from the labels in their clusters.

    For a text that is in one cluster only, the likeliest is that cluster's mode, as in the paper.
    """
    tally = labelled.T @ np.eye(classes, dtype=np.float32)[labels] + 1 / classes
    return np.log(others @ (tally / tally.sum(axis=1, keepdims=True)))


def surest_of_each_class(scores: Floats) -> tuple[Integers, Integers]:
    """Row numbers and their labels. Choosing within each class keeps the classes' shares."""
    labels, sureness = scores.argmax(axis=1), log_softmax(scores, axis=1).max(axis=1)
    kept = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = labels == label
        kept[members] = sureness[members] >= np.quantile(sureness[members], 1 - _SHARE_KEPT)
    return np.flatnonzero(kept), labels[kept]
