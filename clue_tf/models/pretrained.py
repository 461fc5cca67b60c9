"""CluE with a pretrained encoder in place of its word table and its BiLSTM."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops

from clue_tf.encoders import bert
from clue_tf.layers import kernels
from clue_tf.layers.tensors import ENCODER_SCOPE, INTEGERS, Tensor, zero_masked
from clue_tf.layers.transformer_block import EncoderStage, KerasOperations
from clue_tf.model_file.released import upgraded_pretrained_spec
from clue_tf.model_file.saved_model import Part, Weights
from clue_tf.models.clue import CluE
from clue_tf.models.encoders import Encoder
from clue_tf.models.initial_weights import initial_words
from clue_tf.models.specs import PretrainedSpec
from clue_tf.preparation.corpus import Corpus
from clue_tf.runtime.architectures import architecture_named, by_stage
from clue_tf.runtime.pretrained import word_vectors
from clue_tf.runtime.transformer import piece_vectors
from clue_tf.settings import PlannedNetwork
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors.word_vectors import STANDARD_DEVIATION, WordVectors

# CluE's pooled vector is far longer than the unit mean, and would otherwise soon outweigh it.
CLUE_SCALE = 0.03
_DROPOUT = 0.1  # the rate with which the encoders were pretrained
_PIECES_A_WORD = 6


class PieceEmbedding(EncoderStage):
    """The token table and the rest of the encoder's embedding. It never trains.

    It also holds the tokenizer's bytes, so that a saved network can become a model file.
    """

    def piece_vectors(self, pieces: Tensor) -> Tensor:
        def take(table: Tensor, rows: Tensor) -> Tensor:
            return kernels.current().take_rows(table, ops.cast(rows, "int32"))

        arrays = {f"encoder.{name}": each for name, each in self.named_weights().items()}
        return piece_vectors(arrays, pieces, ops, take)


class Spelling(keras.layers.Layer):
    """Turns word ids into pieces, so that this network also takes the inputs of every other."""

    def __init__(self, spec: PretrainedSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._length = spec.shapes["encoder.positions"][0]
        # The last two rows are the special tokens that open and close a text.
        shape = (spec.vocabulary_size + 2, _PIECES_A_WORD)
        self.table = self.add_weight(shape, "zeros", INTEGERS, trainable=False)
        self.built = True

    def start_from(self, pieces: PieceFeaturizer, words: list[str]) -> None:
        *opening, closing = pieces(Tokens.of([[]], [""])).inputs["pieces"].ids.tolist()
        # Padding and the unknown word, which have the first two ids, have no pieces.
        spellings = [[], [], *pieces.of_words(words), opening, [closing]]
        table = np.zeros(self.table.shape, np.int64)
        for row, spelling in zip(table, spellings, strict=True):
            row[: len(spelling)] = spelling[:_PIECES_A_WORD]
        self.table.assign(table)

    def call(self, tokens: Tensor) -> Tensor:
        ones, rows = ops.ones_like(tokens[:, :1]), self.table.shape[0]
        marked = ops.concatenate([ones * (rows - 2), tokens, ones * (rows - 1)], axis=1)
        spelled = ops.cast(ops.take(self.table, marked, axis=0), "int32")
        pieces = ops.reshape(spelled, (ops.shape(tokens)[0], -1))
        places = ops.cumsum(ops.ones_like(pieces), axis=1)
        padding_last = ops.argsort(ops.where(pieces > 0, places, 2**30), axis=1)
        return ops.take_along_axis(pieces, padding_last, axis=1)[:, : self._length]


class TransformerEncoder(Encoder):
    """The pretrained encoder, whose lowest `frozen` layers do not train."""

    def __init__(self, spec: PretrainedSpec) -> None:
        facts = spec.facts
        self._architecture = architecture_named(facts["encoder_architecture"])
        self.frozen = facts["depth"] - spec.trained_layers
        of_embedding, *of_layers = by_stage(spec.shapes, facts["depth"])
        sizes = facts["heads"], facts["encoder_epsilon"]
        self.embedding = PieceEmbedding(of_embedding, *sizes, dtype="float32", name="pieces")
        with keras.name_scope(ENCODER_SCOPE):
            self.blocks = [
                EncoderStage(shapes, *sizes, _DROPOUT, dtype=spec.precision, name=f"block{n}")
                for n, shapes in enumerate(of_layers)
            ]
        for stage in (self.embedding, *self.blocks[: self.frozen]):
            stage.trainable = False
        self.layers = {stage.name: stage for stage in (self.embedding, *self.blocks)}

    def frozen_states(self, texts: Any) -> Tensor:
        """The states after the layers that do not train."""
        vectors = self.embedding.piece_vectors(texts.ids)
        states = self._architecture.embed(KerasOperations(self.embedding, texts), vectors)
        return self._run(self.blocks[: self.frozen], texts, states, training=False)

    def trained_states(self, texts: Any, states: Tensor, training: bool) -> Tensor:
        """The last layer's states, from those after the frozen layers."""
        return self._run(self.blocks[self.frozen :], texts, states, training)

    def named_weights(self) -> dict[str, keras.Variable]:
        """Every weight, under its name in a model file."""
        stages = {"encoder": self.embedding}
        stages |= {f"encoder.{n}": block for n, block in enumerate(self.blocks)}
        return {
            f"{prefix}.{name}": weight
            for prefix, stage in stages.items()
            for name, weight in stage.named_weights().items()
        }

    def parts(self) -> dict[str, list[Tensor]]:
        return {}  # `PretrainedCluE.word_arrays` has them all

    def _run(self, blocks: list[Any], texts: Any, states: Tensor, training: bool) -> Tensor:
        states = ops.cast(states, self.blocks[0].compute_dtype)
        for block in blocks:
            states = self._architecture.layer(KerasOperations(block, texts, training), states)
        return states


@keras.saving.register_keras_serializable("clue_tf")
class PretrainedCluE(CluE):
    """CluE over a pretrained encoder.

    Its inputs are "pieces", or else "tokens". Given the "states" that `frozen_outputs` returned
    for those pieces, it skips the frozen layers.
    """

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
        shapes = {name: [*array.shape] for name, array in arrays.items()}
        trained = facts["depth"] if settings.trained_layers is None else settings.trained_layers
        sizes = {"facts": facts, "shapes": shapes, "trained_layers": min(trained, facts["depth"])}
        return super().from_settings(settings, corpus, custom, **sizes)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        spec = upgraded_pretrained_spec(config["spec"], bert.shapes)
        return super().from_config(config | {"spec": spec})

    def add_words(self) -> None:
        self.spelling = Spelling(self.spec, name="spelling")

    def usual_encoder(self) -> Encoder:
        return TransformerEncoder(self.spec)

    def twin(self) -> Self:
        """A twin is given the frozen layers' states, so it is made without the token table."""
        config = self.get_config()
        config["spec"]["shapes"] = {
            name: shape
            for name, shape in self.spec.shapes.items()
            if not name.startswith(("encoder.table", "encoder.tokenizer"))
        }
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
        arrays = _starting_arrays(settings, corpus)
        for name, weight in self._encoder.named_weights().items():
            weight.assign(arrays[name])
        self.spelling.start_from(corpus.piece_featurizer, corpus.vocabulary.words)
        self.classify.kernel.assign(ops.zeros_like(self.classify.kernel))

        # CluE's clusters start from the words' vectors, centred and scaled as the LSTM's are.
        matrix = word_vectors(corpus.piece_featurizer, arrays, corpus.vocabulary.words)
        found = np.count_nonzero(matrix, axis=1) > 0
        matrix -= matrix.sum(axis=0) / max(found.sum(), 1)
        matrix *= STANDARD_DEVIATION / (matrix.std() or 1)
        table = initial_words(WordVectors("", matrix, found, found), settings.width, settings.seed)
        self.start_clusters(settings, corpus, table)

    def start_from_probe(self, kernel: np.ndarray, bias: np.ndarray) -> None:
        """Make the network answer, before training, as this classifier of the unit mean does."""
        self.classify.set_weights([np.vstack([kernel, np.zeros_like(kernel)]), bias])

    def read(self, inputs: dict[str, Tensor], training: bool = False) -> tuple[Any, Tensor]:
        given = [inputs[name] for name in ("pieces", "states") if name in inputs]
        given = given or [self.spelling(inputs["tokens"])]
        pieces, *cached = kernels.current().without_spare_padding(*given)
        texts, encoder = kernels.current().Texts(pieces), self._encoder
        states = texts.per_token(cached[0]) if cached else encoder.frozen_states(texts)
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
        return {name: weight.numpy() for name, weight in self._encoder.named_weights().items()}

    def as_part(self, max_length: int) -> Part:
        clue = super().as_part(max_length)
        architecture = {key: x for key, x in clue.architecture.items() if key != "embedding"}
        architecture |= dict(self.spec.facts, clue_scale=self._clue_scale)
        return Part(
            "pretrained", architecture, clue.weights, len(clue.weights["encoder.positions"])
        )

    @property
    def _clue_scale(self) -> float:
        return CLUE_SCALE if self.spec.head == "clue" else 0.0


def unit_mean(texts: Any, states: Tensor) -> Tensor:
    """The mean of each text's states, scaled to unit length."""
    return ops.normalize(ops.sum(ops.cast(texts.padded(states), "float32"), axis=1))


def _starting_arrays(settings: PlannedNetwork, corpus: Corpus) -> Weights:
    own = corpus.frequent_pieces[: settings.own_pieces] if settings.own_pieces else None
    return corpus.encoder.arrays(corpus.max_length, exact=not settings.weight_bits, own_pieces=own)
