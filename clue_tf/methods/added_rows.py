"""The rows that fine-tuning adds to the labelled ones."""

import logging
from typing import Any

import numpy as np

from clue_tf.config import Config
from clue_tf.methods.label_names import examples_of, label_names
from clue_tf.methods.probe import EncodedRows, FrozenEncoder
from clue_tf.methods.pseudo_labels import (
    fit_autoencoder,
    propagated,
    surest_of_each_class,
    takes_pseudo_labels,
)
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.encoder_choice import MOST_UNLABELLED

log = logging.getLogger(__name__)

_SHARPENING = 2  # the probe's penalty leaves it less sure than it is right
_SHARE_KEPT = 0.8


def added_rows(
    network: Any, frozen: FrozenEncoder, corpus: Corpus, config: Config, labelled: EncodedRows
) -> tuple[list[EncodedRows], int, Config]:
    """The classes' names as texts, and any pseudo-labelled rows, whose number comes second."""
    added = [frozen.rows(corpus, names) for names in label_names(corpus, config)]
    kept = np.empty(0, int)
    if (count := len(corpus.unlabelled)) and network.reads_tfidf:
        fit_autoencoder(network, corpus, config)
    if count and takes_pseudo_labels(corpus):
        sample = np.sort(np.random.default_rng(config.seed).permutation(count)[:MOST_UNLABELLED])
        tokens, known = corpus.unlabelled.take(sample), sum(added, labelled)
        encoded = frozen.encode(corpus.pieces(tokens).inputs["pieces"], "unlabelled texts")
        kernel, bias = known.probe
        guesses = corpus.task.probabilities(_SHARPENING * (encoded.means @ kernel + bias))
        targets = known.examples.indicators.toarray()
        spread = propagated(known.encoded.means, targets, encoded.means, guesses)
        kept, labels = surest_of_each_class(corpus.task.scores_of(spread), _SHARE_KEPT)
        log.info("Gave %s rows that have no label a pseudo-label", f"{len(kept):,}")
        rows = examples_of(corpus, tokens.take(kept), [corpus.labels[label] for label in labels])
        added.append(EncodedRows(rows, encoded.take(kept)))
        config = corpus.config_for_rows(config, len(labelled.examples) + len(kept))
    return added, len(kept), config
