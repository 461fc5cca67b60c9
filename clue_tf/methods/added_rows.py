"""The rows that fine-tuning adds to the labelled ones."""

import logging
import re
from typing import Any

import numpy as np

from clue_tf.config import Config
from clue_tf.datasets.corpus import Rows
from clue_tf.methods.probe import EncodedRows, FrozenEncoder
from clue_tf.methods.pseudo_labels import fit_autoencoder, surest_of_each_class
from clue_tf.preparation.corpus import Corpus, Examples
from clue_tf.preparation.encoder_choice import (
    MOST_UNLABELLED,
)
from clue_tf.text.tokens import Tokens

log = logging.getLogger(__name__)


def added_rows(
    network: Any, frozen: FrozenEncoder, corpus: Corpus, config: Config, labelled: EncodedRows
) -> tuple[list[EncodedRows], int, Config]:
    """The classes' names as texts, and any pseudo-labelled rows, whose number comes second."""

    def examples(tokens: Tokens, labels: list[str]) -> Examples:
        rows = Rows(tokens.texts, labels, corpus.train.rows.columns)
        return Examples(rows, tokens, corpus.labels)

    added, kept = [], np.empty(0, int)
    names = [_in_words(label) for label in corpus.labels]
    if config.label_names and all(any(map(str.isalpha, name)) for name in names):
        tokens = Tokens.of(map(corpus.tokenizer, names), names)
        added.append(frozen.rows(corpus, examples(tokens, corpus.labels)))
    if count := len(corpus.unlabelled):
        if network.reads_tfidf:
            fit_autoencoder(network, corpus, config)
        sample = np.sort(np.random.default_rng(config.seed).permutation(count)[:MOST_UNLABELLED])
        tokens, (kernel, bias) = corpus.unlabelled.take(sample), sum(added, labelled).probe()
        encoded = frozen.encode(corpus.pieces(tokens).inputs["pieces"], "unlabelled texts")
        kept, labels = surest_of_each_class(encoded.means @ kernel + bias)
        log.info("Gave %s rows that have no label a pseudo-label", f"{len(kept):,}")
        rows = examples(tokens.take(kept), [corpus.labels[label] for label in labels])
        added.append(EncodedRows(rows, encoded.take(kept)))
        config = corpus.config_for_rows(config, len(labelled.examples) + len(kept))
    return added, len(kept), config


def _in_words(label: str) -> str:
    """Both card_arrival and CardArrival become two words."""
    return re.sub(r"[_\W]+|(?<=[a-z])(?=[A-Z])", " ", label).lower().strip()
