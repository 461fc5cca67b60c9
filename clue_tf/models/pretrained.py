"""CluE with a pretrained encoder in place of its word table and its BiLSTM."""

from typing import Any, NamedTuple, Self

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
from clue_tf.models.contrast import Contrast
from clue_tf.models.encoders import Encoder
from clue_tf.models.initial_weights import initial_words
from clue_tf.models.specs import PretrainedSpec
from clue_tf.preparation.corpus import Corpus
from clue_tf.runtime.architectures import architecture_named, by_stage
from clue_tf.runtime.formulas import mean_of_windows, piece_vectors, pooled
from clue_tf.runtime.pretrained import word_vectors
from clue_tf.settings import PlannedNetwork
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors.word_vectors import STANDARD_DEVIATION, WordVectors

# CluE's pooled vector is far longer than the encoder's, and would otherwise soon outweigh it.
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
    """Turns word ids into pieces, so that this network also takes the inputs of every other.

    It gives only a text's first window.
    """

    def __init__(self, spec: PretrainedSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._length = spec.facts["window"]
        # The last two rows are the special tokens that open and close a text.
        shape = (spec.vocabulary_size + 2, _PIECES_A_WORD)
        self.table = self.add_weight(shape, "zeros", INTEGERS, trainable=False)
        self.built = True

    def start_from(self, pieces: PieceFeaturizer, words: list[str]) -> None:
        *opening, closing = pieces(Tokens.of([[]], [""])).inputs["pieces"].ids.tolist()
        opening = opening[: pieces.windows.opening]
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
        self._facts = facts = spec.facts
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
        """The encoder's output, from the states after the frozen layers."""
        states = self._run(self.blocks[self.frozen :], texts, states, training)
        output = self._architecture.output(KerasOperations(self.embedding, texts), states)
        return ops.cast(output, states.dtype)

    def pooled(self, texts: Any, states: Tensor) -> Tensor:
        """Each window's vector of unit length, in float32."""
        padded = ops.cast(texts.padded(states), "float32")
        real = ops.expand_dims(ops.cast(texts.mask, "float32"), 2)
        return pooled(self._facts, padded, real, KerasOperations(self.embedding, texts), ops)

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


class Windowed(NamedTuple):
    """A batch whose texts have been divided into windows."""

    windows: Any  # the kernels' `Texts`, in which each window is a text, and may be empty
    lengths: Tensor  # (texts, windows)


@keras.saving.register_keras_serializable("clue_tf")
class PretrainedCluE(CluE):
    """CluE over a pretrained encoder.

    Its inputs are "pieces", with each text's windows end to end, or else "tokens". Given the
    "states" of those pieces after the frozen layers, it skips those layers.
    """

    spec_type = PretrainedSpec
    customisable = ("score",)
    has_word_table = False
    _encoder: TransformerEncoder

    @classmethod
    def width_for(cls, settings: PlannedNetwork, corpus: Corpus) -> int:
        return corpus.encoder.width

    @classmethod
    def from_settings(
        cls, settings: PlannedNetwork, corpus: Corpus, custom: Any, **sizes: Any
    ) -> Self:
        facts = corpus.encoder.facts_for(corpus.max_length)
        arrays = corpus.encoder_arrays(settings)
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

    def build_layers(self) -> None:
        if self.spec.refines:
            super().build_layers()
            return
        self.centroids.build((None, None, self.spec.width))
        self.classify.build((None, self.vector_width()))
        # The `general` score is c W h. With few clusters, the product of W and all c is smaller.
        shape = self.spec.width, self.spec.num_clusters
        self.alignment_kernel = self.add_weight(shape, "zeros", trainable=False, name="kernel")
        sizes = self.spec.num_classes, self.vector_width()
        self.contrast = Contrast(*sizes, self.spec.lambda_contrast, name="contrast")

    def vector_width(self) -> int:
        return self.spec.facts["vector_width"] + (self.spec.width if self.spec.refines else 0)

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
        if not self.spec.refines:
            fixed.add(id(self.contrast.memory))
        return [weight for weight in self.weights if id(weight) not in fixed]

    def start_from(self, settings: PlannedNetwork, corpus: Corpus) -> None:
        arrays = corpus.encoder_arrays(settings)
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
        """Make the network answer, before training, as this classifier of the vectors does."""
        of_head = self.vector_width() - len(kernel)
        self.classify.set_weights([np.pad(kernel, [(0, of_head), (0, 0)]), bias])

    def read(self, inputs: dict[str, Tensor], training: bool = False) -> tuple[Any, Tensor]:
        given = [inputs[name] for name in ("pieces", "states") if name in inputs]
        given = given or [self.spelling(inputs["tokens"])]
        given = kernels.current().without_spare_padding(*given)
        pieces, *cached = (_in_windows(each, self.spec.facts["window"]) for each in given)
        windows, encoder = kernels.current().Texts(pieces), self._encoder
        states = windows.per_token(cached[0]) if cached else encoder.frozen_states(windows)
        if training and self.spec.word_dropout:
            draws = keras.random.uniform(ops.shape(windows.ids), seed=self.seed_generator)
            states = zero_masked(states, draws >= self.spec.word_dropout)
        lengths = ops.sum(ops.cast(windows.mask, "float32"), axis=1)
        texts = Windowed(windows, ops.reshape(lengths, (ops.shape(given[0])[0], -1)))
        return texts, encoder.trained_states(windows, states, training)

    def align(self, texts: Windowed, context: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        def by_text(vectors: Tensor) -> Tensor:
            return ops.reshape(vectors, (*ops.shape(texts.lengths), vectors.shape[1]))

        vectors = by_text(self._encoder.pooled(texts.windows, context))
        vectors = ops.cast(mean_of_windows(vectors, texts.lengths, ops), context.dtype)
        if not self.spec.refines:
            scores = ops.matmul(ops.cast(context, "float32"), self.alignment_kernel)
            return vectors, self.centroids(context), [ops.softmax(scores)]
        aligned, centroids, alignments = super().align(texts.windows, context)
        both = [vectors, self._clue_scale * ops.max(by_text(aligned), axis=1)]
        return ops.concatenate(both, axis=1), centroids, alignments

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        vectors = super().encode(inputs, training)
        if "slots" in inputs:
            self.contrast(vectors, inputs["slots"][:, 0])
        return vectors

    def word_arrays(self) -> Weights:
        return {name: weight.numpy() for name, weight in self._encoder.named_weights().items()}

    def as_part(self, max_length: int) -> Part:
        length = max(max_length, self.spec.facts["window"])
        if not self.spec.refines:
            weights = self.runtime_arrays({"alignment": [self.alignment_kernel]})
            weights["centroids"] = self.centroids.centroids.numpy()
            return Part("aligned", dict(self.spec.facts), weights, length)
        clue = super().as_part(max_length)
        architecture = {key: x for key, x in clue.architecture.items() if key != "embedding"}
        architecture |= dict(self.spec.facts, clue_scale=self._clue_scale)
        return Part("pretrained", architecture, clue.weights, length)

    @property
    def _clue_scale(self) -> float:
        return CLUE_SCALE if self.spec.head == "clue" else 0.0


def _in_windows(texts: Tensor, size: int) -> Tensor:
    """Give each window a row of its own: (B, T, ...) -> (B * windows, at most `size`, ...)."""
    length, width = ops.shape(texts)[1], ops.shape(texts[:, :size])[1]
    rest = texts.shape[2:]
    whole_windows = ops.pad(texts, [[0, 0], [0, -length % width], *([0, 0] for _ in rest)])
    return ops.reshape(whole_windows, (-1, width, *rest))
