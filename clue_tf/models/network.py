"""What the networks share."""

import logging
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import fields
from typing import Any, ClassVar, Self

import keras
import numpy as np
from keras import ops
from keras.layers import Dense, Dropout

from clue_tf.datasets.digests import digests
from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import Part, Weights
from clue_tf.models.embeddings import EMBEDDINGS
from clue_tf.models.encoders import CustomEncoder, Encoder
from clue_tf.models.initial_weights import shuffle_rare_words, starting_words
from clue_tf.models.specs import Spec
from clue_tf.preparation.corpus import Corpus
from clue_tf.settings import PlannedNetwork
from clue_tf.tasks import TASKS
from clue_tf.text.sequences import PADDING, UNKNOWN, Integers

log = logging.getLogger(__name__)


class Network(keras.Model):
    """Maps {"tokens": (B, T) word ids, padded with 0} to class probabilities (B, C)."""

    spec_type: ClassVar[type[Spec]]
    reads_tfidf = False
    learns_alignment = False
    has_word_table = True  # a network with a pretrained encoder has none
    width_multiple = 1
    customisable: tuple[str, ...] = ()
    # A digest of the word of each id from 2, by which a later run finds that word's weights. The
    # model file cannot tell, since it has its words in another order. Earlier releases stored none.
    word_digests: Integers | None = None

    def __init__(self, spec: Any, custom: dict[str, Any] | None = None, **kwargs: Any) -> None:
        """`custom` holds a user's own "encoder" or "score"."""
        super().__init__(**kwargs)
        self.spec, self.custom = spec, custom or {}
        self.seed_generator = keras.random.SeedGenerator()
        self.add_words()

    def add_words(self) -> None:
        spec = self.spec
        self.words = EMBEDDINGS[spec.embedding](spec, dtype=spec.precision, name="words")

    def twin(self) -> Self:
        """A new network that can take this one's training steps."""
        return self.from_config(self.get_config())

    def changing_variables(self) -> list[Any]:
        """All that training can change, and so all that a checkpoint needs."""
        return self.variables

    def learned_weights(self) -> list[Any]:
        """The weights that a warm start takes over."""
        return self.weights

    def word_axes(self) -> dict[int, int]:
        """For the `id` of each weight that has a slice for each word, the axis of the words."""
        tables = [each for each in self.weights if each.name in ("embeddings", "codes")]
        return dict.fromkeys(map(id, tables), 0)

    def file_axes(self) -> dict[str, int]:
        """The axis of the words in each array of a model file, but for own vectors and pointers."""
        return {"words": 0, "words.extra": 0}

    @classmethod
    def width_for(cls, settings: PlannedNetwork, corpus: Corpus) -> int:
        """Narrower pretrained vectors lower the width that was asked for."""
        width = corpus.vectors(settings).width
        return width - width % cls.width_multiple

    @classmethod
    def from_settings(
        cls, settings: PlannedNetwork, corpus: Corpus, custom: Any, **sizes: Any
    ) -> Self:
        values: dict[str, Any] = settings.model_dump() | {
            "use_cudnn": not settings.xla,  # cuDNN would turn XLA off
            "vocabulary_size": len(corpus.vocabulary),
            "num_classes": len(corpus.labels),
            "task": corpus.task.name,
            "parser": corpus.settings.parser,
            **sizes,
        }
        spec = cls.spec_type(**{field.name: values[field.name] for field in fields(cls.spec_type)})
        network = cls(spec, custom, name=settings.model)
        network.word_digests = digests(corpus.vocabulary.words)
        return network

    def start_from(self, settings: PlannedNetwork, corpus: Corpus) -> None:
        """Set the weights that start from the pretrained vectors or the training texts."""
        vectors = corpus.vectors(settings)
        if settings.embedding == "codes" and not vectors.found.any():
            log.warning("Codes are meant to be learned from pretrained vectors. These are random.")
        self.shuffle_random_weights(settings, corpus)
        self.words.start_from(starting_words(settings, corpus), settings.seed)

    def shuffle_random_weights(self, settings: PlannedNetwork, corpus: Corpus) -> None:
        """Apply `shuffle_rare_words` to each table that Keras has filled with random numbers."""
        axes = self.word_axes()
        for weight in self.weights:
            if id(weight) in axes:
                value = np.array(weight.numpy())
                shuffle_rare_words(value.swapaxes(0, axes[id(weight)]), settings, corpus)
                weight.assign(value)

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        """The vector of each text, which the last layer classifies."""
        raise NotImplementedError

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        return self.classify(self.dropout(self.encode(inputs, training), training=training))

    def add_encoder(self, usual: Callable[[], Encoder], units: int) -> None:
        own = self.custom.get("encoder")
        self._encoder = usual() if own is None else CustomEncoder(own, units, self.spec)
        for name, layer in self._encoder.layers.items():
            setattr(self, name, layer)

    def add_classifier(self) -> None:
        """Call this after making the encoder, so that `summary` lists the layers in order."""
        self.dropout = Dropout(self.spec.dropout, dtype=self.spec.precision, name="dropout")
        self.classify = Dense(
            self.spec.num_classes, activation=TASKS[self.spec.task].activation, name="classify"
        )

    def embed(self, ids: Tensor, training: bool) -> Tensor:
        if training and self.spec.word_dropout:
            # Hide some words, so that the network learns what to make of unknown ones.
            draws = keras.random.uniform(ops.shape(ids), seed=self.seed_generator)
            dropped = ops.logical_and(draws < self.spec.word_dropout, ops.not_equal(ids, PADDING))
            ids = ops.where(dropped, UNKNOWN, ids)
        return self.dropout(self.words(ids, training=training), training=training)

    def as_part(self, max_length: int) -> Part:
        """The part of a model file that answers as this network does, with exact weights."""
        raise NotImplementedError

    def word_arrays(self) -> Weights:
        return self.words.arrays()

    def runtime_arrays(self, parts: dict[str, list[Tensor]]) -> Weights:
        """The word vectors, the weights of `parts`, and the last layer, named as in the file."""
        return self.word_arrays() | {
            f"{part}.{weight.name}": weight.numpy()
            for part, weights in (parts | {"classes": self.classify.weights}).items()
            for weight in weights
        }

    def get_config(self) -> dict[str, Any]:
        custom = keras.saving.serialize_keras_object(dict(self.custom))
        config = {"name": self.name, "spec": self.spec.stored(), "custom": custom}
        if self.word_digests is not None:
            config["word_digests"] = b64encode(self.word_digests.astype("<u8").tobytes()).decode()
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        custom = keras.saving.deserialize_keras_object(config.get("custom"))
        network = cls(cls.spec_type(**config["spec"]), custom, name=config["name"])
        if "word_digests" in config:
            network.word_digests = np.frombuffer(b64decode(config["word_digests"]), "<u8")
        return network
