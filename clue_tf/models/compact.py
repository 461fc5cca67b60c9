"""Chen and Gimpel's classifier: small word vectors, one recurrent layer, and a softmax."""

from typing import Any, Self

import keras
from keras import ops

from clue_tf.config import Config
from clue_tf.layers import kernels
from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import Weights
from clue_tf.models.network import Network
from clue_tf.models.specs import CompactSpec
from clue_tf.text.sequences import PADDING
from clue_tf.text.vectors import WordVectors


@keras.saving.register_keras_serializable("clue_tf")
class Compact(Network):
    spec_type = CompactSpec

    def __init__(self, spec: CompactSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        options: dict[str, Any] = {"dtype": spec.precision, "name": "encoder"}
        if spec.encoder == "rnn":
            self.encoder = keras.layers.SimpleRNN(spec.hidden_units, **options)
        else:
            gated = keras.layers.LSTM if spec.encoder == "lstm" else keras.layers.GRU
            use_cudnn = "auto" if spec.use_cudnn else False
            self.encoder = gated(spec.hidden_units, use_cudnn=use_cudnn, **options)
        self.encoder.supports_masking = True  # it obeys a mask anyway, but would warn otherwise
        self.add_classifier()
        self.build(None)

    @classmethod
    def from_settings(cls, config: Config, **sizes: Any) -> Self:
        return super().from_settings(config, word_clusters=config.num_clusters, **sizes)

    def start_from(self, config: Config, vectors: WordVectors, *texts: Any) -> None:
        if vectors.found.any() or config.embedding == "codes":  # or else the poster's random start
            super().start_from(config, vectors, *texts)

    def build(self, input_shape: Any) -> None:
        if not self.built:
            self.encoder.build((None, None, self.spec.width))
            self.classify.build((None, self.spec.hidden_units))

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        vectors = self.embed(inputs["tokens"], training)  # (B, T, D)
        mask = ops.not_equal(inputs["tokens"], PADDING)
        return kernels.current().last_state(self.encoder, vectors, mask)

    def for_runtime(self) -> tuple[dict[str, Any], Weights]:
        sizes = ("embedding", "width", "encoder", "hidden_units")
        architecture = {"family": "compact"} | {name: getattr(self.spec, name) for name in sizes}
        return architecture, self.runtime_arrays({"encoder": self.encoder.cell.weights})
