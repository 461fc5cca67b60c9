"""Chen and Gimpel's classifier: small word vectors, one recurrent layer, and a softmax."""

from typing import Any, Self

import keras
from keras import ops

from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import Part
from clue_tf.models.encoders import RecurrentEncoder
from clue_tf.models.network import Network
from clue_tf.models.specs import CompactSpec
from clue_tf.preparation.corpus import Corpus
from clue_tf.settings import PlannedNetwork
from clue_tf.text.sequences import PADDING


@keras.saving.register_keras_serializable("clue_tf")
class Compact(Network):
    spec_type = CompactSpec
    customisable = ("encoder",)

    def __init__(self, spec: CompactSpec, *custom: Any, **kwargs: Any) -> None:
        super().__init__(spec, *custom, **kwargs)
        units = spec.hidden_units
        self.add_encoder(lambda: RecurrentEncoder(spec.encoder, units, spec), units)
        self.add_classifier()
        self.classify.build((None, units))
        self.built = True

    @classmethod
    def from_settings(
        cls, settings: PlannedNetwork, corpus: Corpus, custom: Any, **sizes: Any
    ) -> Self:
        return super().from_settings(settings, corpus, custom, word_clusters=settings.num_clusters)

    def start_from(self, settings: PlannedNetwork, corpus: Corpus) -> None:
        # Without pretrained vectors it keeps the poster's random start.
        if corpus.vectors(settings).found.any() or settings.embedding == "codes":
            super().start_from(settings, corpus)
        else:
            self.shuffle_random_weights(settings, corpus)

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        vectors = self.embed(inputs["tokens"], training)  # (B, T, D)
        mask = ops.not_equal(inputs["tokens"], PADDING)
        return self._encoder.last_state(vectors, mask)

    def as_part(self, max_length: int) -> Part:
        sizes = ("embedding", "width", "encoder", "hidden_units")
        architecture = {name: getattr(self.spec, name) for name in sizes}
        return Part("compact", architecture, self.runtime_arrays(self._encoder.parts()), max_length)
