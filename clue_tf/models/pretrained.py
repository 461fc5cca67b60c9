"""CluE with a pretrained encoder in place of its word table and its BiLSTM."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops

from clue_tf.layers import kernels
from clue_tf.layers.residual_norm import ResidualNorm
from clue_tf.layers.tensors import ENCODER_SCOPE, Tensor, zero_masked
from clue_tf.layers.transformer_block import TransformerBlock
from clue_tf.model_file.saved_model import Weights
from clue_tf.models.clue import CluE
from clue_tf.models.encoders import Encoder
from clue_tf.models.initial_weights import initial_words
from clue_tf.models.specs import PretrainedSpec
from clue_tf.preparation.corpus import Corpus
from clue_tf.runtime.pretrained import word_vectors
from clue_tf.settings import PlannedNetwork
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors.word_vectors import STANDARD_DEVIATION, WordVectors

# CluE's pooled vector is far longer than the unit mean, and would otherwise soon outweigh it.
CLUE_SCALE = 0.03
_DROPOUT = 0.1  # as the encoders were pretrained with
_PIECES_A_WORD = 6
# To Keras this is int64 under TensorFlow, which keeps an int32 variable on the host. A step that
# XLA has compiled for a GPU could not read it there.
_INTEGERS = "int"


class PieceEmbedding(keras.layers.Layer):
    """Pieces and their places -> the first block's input. It never trains."""

    def __init__(self, spec: PretrainedSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # The tokenizer's bytes are among them, so that a saved network can become a model file.
        self.names = [name for name in spec.shapes if not name.endswith("kernel")]
        self.arrays = [
            self.add_weight(spec.shapes[name], "zeros", _dtype(name), trainable=False)
            for name in self.names
        ]
        self.norm = ResidualNorm(spec.facts["encoder_epsilon"], name="norm")
        self.norm.build((None, spec.width))
        self.trainable, self.built = False, True

    def call(self, pieces: Tensor, places: Tensor) -> Tensor:
        names = (name.removeprefix("encoder.") for name in self.names)
        arrays = dict(zip(names, self.arrays, strict=True))
        rows, take = ops.maximum(pieces - 1, 0), kernels.current().take_rows
        if "table" in arrays:
            vectors = take(arrays["table"], rows)
        else:
            pointers = ops.cast(take(arrays["table.pointers"], rows), "int32")
            slices, columns = take(arrays["table.clusters"], pointers), arrays["table.columns"]
            vectors = ops.reshape(slices, (*ops.shape(rows), columns.shape[1]))
            vectors = vectors * take(arrays["table.scales"], rows) * columns[1] + columns[0]
        if "table.own" in arrays:
            owners = ops.cast(take(arrays["table.owners"], rows), "int32")
            own = take(arrays["table.own"], ops.maximum(owners - 1, 0))
            vectors = ops.where(ops.expand_dims(owners > 0, -1), own, vectors)
        return self.norm(vectors, take(arrays["positions"], places))


class Spelling(keras.layers.Layer):
    """Word ids -> pieces, so that this network also takes the inputs of every other."""

    def __init__(self, spec: PretrainedSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._length = spec.shapes["encoder.positions"][0]
        # The last two rows are the marks that open and close a text.
        shape = (spec.vocabulary_size + 2, _PIECES_A_WORD)
        self.table, self.built = self.add_weight(shape, "zeros", _INTEGERS, trainable=False), True

    def start_from(self, pieces: PieceFeaturizer, words: list[str]) -> None:
        *opening, closing = pieces(Tokens.of([[]], [""])).inputs["pieces"].ids.tolist()
        rows = [[], [], *pieces.of_words(words), opening, [closing]]  # an unknown word has none
        self.table.assign([[*row, *[0] * _PIECES_A_WORD][:_PIECES_A_WORD] for row in rows])

    def call(self, tokens: Tensor) -> Tensor:
        last, texts = self.table.shape[0] - 1, ops.ones_like(tokens[:, :1])
        marked = ops.concatenate([texts * (last - 1), tokens, texts * last], axis=1)
        spelled = ops.cast(ops.take(self.table, marked, axis=0), "int32")
        pieces = ops.reshape(spelled, (ops.shape(tokens)[0], -1))
        places = ops.cumsum(ops.ones_like(pieces), axis=1)
        padding_last = ops.argsort(ops.where(pieces > 0, places, 2**30), axis=1)
        return ops.take_along_axis(pieces, padding_last, axis=1)[:, : self._length]


class TransformerEncoder(Encoder):
    def __init__(self, spec: PretrainedSpec) -> None:
        facts, dtype = spec.facts, spec.precision
        shape = (spec.width, facts["heads"], spec.shapes["encoder.0.widen.kernel"][1], _DROPOUT)
        self.embedding = PieceEmbedding(spec, name="pieces")
        self.blocks = [
            TransformerBlock(*shape, _gelu, facts["encoder_epsilon"], dtype=dtype, name=f"block{n}")
            for n in range(facts["depth"])
        ]
        self.frozen = facts["depth"] - spec.trained_layers
        self._parts = {"encoder.norm": self.embedding.norm}
        for n, block in enumerate(self.blocks):
            with keras.name_scope(ENCODER_SCOPE):
                self._parts |= {f"encoder.{n}.{name}": each for name, each in block.parts().items()}
            block.trainable = n >= self.frozen
        self.layers = {"pieces": self.embedding} | {block.name: block for block in self.blocks}

    def frozen_states(self, texts: Any) -> Tensor:
        """The states after the layers that do not train."""
        places = texts.per_token(ops.cumsum(ops.ones_like(texts.mask, "int32"), axis=1) - 1)
        states = ops.cast(self.embedding(texts.ids, places), self.blocks[0].compute_dtype)
        for block in self.blocks[: self.frozen]:
            states = block.refine(states, texts, False)
        return states

    def trained_states(self, texts: Any, states: Tensor, training: bool) -> Tensor:
        for block in self.blocks[self.frozen :]:
            states = block.refine(states, texts, training)
        return states

    def parts(self) -> dict[str, list[Tensor]]:
        return {name: layer.weights for name, layer in self._parts.items()}


@keras.saving.register_keras_serializable("clue_tf")
class PretrainedCluE(CluE):
    """Takes "pieces", or else "tokens". It skips the frozen layers if given their "states"."""

    spec_type = PretrainedSpec
    customisable = ("score",)
    has_word_table = False
    vectors_joined = 2
    _encoder: TransformerEncoder

    @classmethod
    def width_for(cls, settings: PlannedNetwork, corpus: Corpus) -> int:
        return corpus.encoder.width

    @classmethod
    def from_settings(
        cls, settings: PlannedNetwork, corpus: Corpus, custom: Any, **sizes: Any
    ) -> Self:
        facts, arrays = corpus.encoder.facts, _starting_arrays(settings, corpus)
        kept = ("encoder.table", "encoder.tokenizer", "encoder.positions", "encoder.0.widen.kernel")
        shapes = {name: [*array.shape] for name, array in arrays.items() if name.startswith(kept)}
        trained = facts["depth"] if settings.trained_layers is None else settings.trained_layers
        sizes = {"facts": facts, "shapes": shapes, "trained_layers": min(trained, facts["depth"])}
        return super().from_settings(settings, corpus, custom, **sizes)

    def add_words(self) -> None:
        self.spelling = Spelling(self.spec, name="spelling")

    def usual_encoder(self) -> Encoder:
        return TransformerEncoder(self.spec)

    def twin(self) -> Self:
        """It is given the frozen layers' states, so it needs no token table."""
        config = self.get_config()
        kept = ("encoder.positions", "encoder.0.widen.kernel")
        config["spec"]["shapes"] = {name: self.spec.shapes[name] for name in kept}
        return self.from_config(config)

    def changing_variables(self) -> list[Any]:
        frozen: list[Any] = [self.spelling, self._encoder.embedding]
        frozen += self._encoder.blocks[: self._encoder.frozen]
        fixed = {id(variable) for layer in frozen for variable in layer.variables}
        return [variable for variable in self.variables if id(variable) not in fixed]

    def learned_weights(self) -> list[Any]:
        fixed = {*map(id, self.spelling.weights + self._encoder.embedding.weights)}
        return [weight for weight in self.weights if id(weight) not in fixed]

    def start_from(self, settings: PlannedNetwork, corpus: Corpus) -> None:
        arrays, embedding = _starting_arrays(settings, corpus), self._encoder.embedding
        for name, variable in zip(embedding.names, embedding.arrays, strict=True):
            variable.assign(arrays[name])
        for part, variables in self._encoder.parts().items():
            for variable in variables:
                variable.assign(arrays[f"{part}.{variable.name}"])
        self.spelling.start_from(corpus.piece_featurizer, corpus.vocabulary.words)
        self.classify.kernel.assign(ops.zeros_like(self.classify.kernel))

        matrix = word_vectors(corpus.piece_featurizer, arrays, corpus.vocabulary.words)
        found = np.count_nonzero(matrix, axis=1) > 0
        matrix -= matrix.sum(axis=0) / max(found.sum(), 1)
        matrix *= STANDARD_DEVIATION / (matrix.std() or 1)
        table = initial_words(WordVectors("", matrix, found, found), settings.width, settings.seed)
        self.start_clusters(settings, corpus, table)

    def start_from_probe(self, kernel: np.ndarray, bias: np.ndarray) -> None:
        """Answer at first as this linear classifier of the unit mean does."""
        self.classify.set_weights([np.vstack([kernel, np.zeros_like(kernel)]), bias])

    def read(self, inputs: dict[str, Tensor], training: bool = False) -> tuple[Any, Tensor]:
        given = [inputs[name] for name in ("pieces", "states") if name in inputs]
        given = given or [self.spelling(inputs["tokens"])]
        pieces, *cached = kernels.current().without_spare_padding(*given)
        texts, encoder = kernels.current().Texts(pieces), self._encoder
        if cached:
            states = ops.cast(texts.per_token(cached[0]), encoder.blocks[0].compute_dtype)
        else:
            states = encoder.frozen_states(texts)
        if training and self.spec.word_dropout:
            draws = keras.random.uniform(ops.shape(texts.ids), seed=self.seed_generator)
            states = zero_masked(states, draws >= self.spec.word_dropout)
        return texts, encoder.trained_states(texts, states, training)

    def frozen_outputs(self, pieces: Tensor) -> tuple[Tensor, Tensor]:
        """Run the encoder alone, without dropout, over padded pieces (B, T).

        Returns:
            The states after the frozen layers (B, T, D), in float16, which the network takes back
            as "states", and the unit mean of the last layer's states (B, D).
        """
        texts = kernels.current().Texts(pieces)
        states = self._encoder.frozen_states(texts)
        last = self._encoder.trained_states(texts, states, training=False)
        return ops.cast(texts.padded(states), "float16"), unit_mean(texts, last)

    def align(self, texts: Any, context: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        pooled, centroids, alignments = super().align(texts, context)
        both = [ops.cast(unit_mean(texts, context), pooled.dtype), self._clue_scale * pooled]
        return ops.concatenate(both, axis=1), centroids, alignments

    def word_arrays(self) -> Weights:
        embedding = self._encoder.embedding
        return {n: each.numpy() for n, each in zip(embedding.names, embedding.arrays, strict=True)}

    def for_runtime(self) -> tuple[dict[str, Any], Weights]:
        architecture, weights = super().for_runtime()
        del architecture["embedding"]
        own = {"family": "pretrained", "clue_scale": self._clue_scale}
        own["network_length"] = len(weights["encoder.positions"])
        return architecture | dict(self.spec.facts) | own, weights

    @property
    def _clue_scale(self) -> float:
        return CLUE_SCALE if self.spec.head == "clue" else 0.0


def unit_mean(texts: Any, states: Tensor) -> Tensor:
    return ops.normalize(ops.sum(ops.cast(texts.padded(states), "float32"), axis=1))


def _starting_arrays(settings: PlannedNetwork, corpus: Corpus) -> Weights:
    own = corpus.frequent_pieces[: settings.own_pieces] if settings.own_pieces else None
    return corpus.encoder.arrays(corpus.max_length, exact=not settings.weight_bits, own_pieces=own)


def _gelu(values: Tensor) -> Tensor:
    return kernels.current().gelu(values)


def _dtype(name: str) -> str:
    if name.endswith("owners"):
        return _INTEGERS
    return "uint8" if name.endswith(("pointers", "tokenizer")) else "float32"
