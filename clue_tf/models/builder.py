"""From a model's name to its network. A new model is one entry in `MODELS`."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial

import keras

from clue_tf.config import Config
from clue_tf.models.clue import CluE
from clue_tf.models.clue_spec import ClueSpec
from clue_tf.models.initial_weights import initial_centroids, initial_words
from clue_tf.text.vectors import WordVectors


def _clue(
    autoencoder: str | None, config: Config, vectors: WordVectors, classes: int
) -> keras.Model:
    table = initial_words(vectors, config.width, config.seed)
    spec = ClueSpec(
        vocabulary_size=len(table),
        num_classes=classes,
        autoencoder=autoencoder,
        use_cudnn=not config.xla,  # cuDNN would turn XLA off
        **config.model_dump(include={field.name for field in fields(ClueSpec)}),
    )
    centres = initial_centroids(table, spec.num_clusters, config.centroid_init, config.seed)
    network = CluE(spec, name=config.model)
    network.words.embeddings.assign(table)
    network.centroids.centroids.assign(centres)
    return network


# Each takes the resolved settings, the starting vectors and the number of classes.
MODELS: dict[str, Callable[[Config, WordVectors, int], keras.Model]] = {
    "clue-cvae": partial(_clue, "variational"),
    "clue-cae": partial(_clue, "plain"),
    "clue-baseline": partial(_clue, None),
}
