"""From a model's name to its network. A new model is one entry in `MODELS`."""

import logging
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

from clue_tf.config import Config
from clue_tf.models.baselines import BASELINES
from clue_tf.models.clue import CluE
from clue_tf.models.compact import Compact
from clue_tf.models.embeddings import EMBEDDINGS
from clue_tf.models.initial_weights import initial_words
from clue_tf.models.network import Network
from clue_tf.text.vectors import WordVectors
from clue_tf.text.vocabulary import FIRST_WORD

log = logging.getLogger(__name__)


def _network(
    kind: type[Network], config: Config, vectors: WordVectors, classes: int, **spec: Any
) -> Network:
    if config.embedding == "codes" and not vectors.found.any():
        log.warning("Codes are meant to be learned from pretrained vectors. These are random.")
    settings = config.model_dump(include={field.name for field in fields(kind.spec_type)})
    spec |= {
        "vocabulary_size": FIRST_WORD + len(vectors.matrix),
        "num_classes": classes,
        "use_cudnn": not config.xla,  # cuDNN would turn XLA off
    }
    return kind(kind.spec_type(**settings | spec), name=config.model)


def _from_vectors(
    kind: type[Network], config: Config, vectors: WordVectors, classes: int, **spec: Any
) -> Network:
    network = _network(kind, config, vectors, classes, **spec)
    network.words.start_from(initial_words(vectors, config.width, config.seed), config.seed)
    return network


def _compact(config: Config, vectors: WordVectors, classes: int) -> Network:
    network = _network(Compact, config, vectors, classes, word_clusters=config.num_clusters)
    if vectors.found.any() or config.embedding == "codes":
        network.words.start_from(initial_words(vectors, config.width, config.seed), config.seed)
    return network


# Each takes the resolved settings, the starting vectors and the number of classes.
MODELS: dict[str, Callable[[Config, WordVectors, int], Network]] = {
    "clue-cvae": partial(_from_vectors, CluE, autoencoder="variational"),
    "clue-cae": partial(_from_vectors, CluE, autoencoder="plain"),
    "clue-baseline": partial(_from_vectors, CluE, autoencoder=None),
    **{f"compact-{embedding}": _compact for embedding in EMBEDDINGS},
    **{name: partial(_from_vectors, kind) for name, kind in BASELINES.items()},
}
