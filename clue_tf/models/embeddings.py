"""The ways to give each word a vector, under the names of Chen and Gimpel's poster.

Each maps ids (...) to vectors (..., width). `start_from` takes a table of starting vectors, and
`arrays` returns what `runtime.embeddings` looks words up in.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.initializers import RandomUniform
from keras.layers import Dense

from clue_tf.layers import GumbelClusterEmbedding
from clue_tf.layers.basic import WordTable
from clue_tf.layers.tensors import Tensor, gumbel_softmax
from clue_tf.model_file.saved_model import Weights
from clue_tf.models.initial_weights import initial_clusters
from clue_tf.models.specs import ClueSpec, Spec
from clue_tf.text.sequences import PADDING, Floats, Integers
from clue_tf.text.vocabulary import FIRST_WORD

# How compositional codes are learned.
_BATCH_SIZE = 128
_VISITS_OF_EACH_WORD = 400
_FEWEST_STEPS = 500
_MOST_STEPS = 20_000


def _table(words: int, width: int, **kwargs: Any) -> WordTable:
    return WordTable(words, width, RandomUniform(-0.1, 0.1), **kwargs)


class Standard(WordTable):
    """A vector for each word."""

    def __init__(self, spec: Spec, **kwargs: Any) -> None:
        # CluE's large table is always given its start, so drawing one would only waste time.
        start = "zeros" if isinstance(spec, ClueSpec) else RandomUniform(-0.1, 0.1)
        super().__init__(spec.vocabulary_size, spec.width, start, **kwargs)

    def start_from(self, table: Floats, seed: int) -> None:
        self.embeddings.assign(table)

    def arrays(self) -> Weights:
        return {"words": self.embeddings.numpy()}


class Clustered(keras.layers.Layer):
    """A vector for each cluster of words."""

    numbers_of_its_own = 0  # how much of a word's width does not come from its cluster

    def __init__(self, spec: Spec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shared = GumbelClusterEmbedding(
            spec.vocabulary_size,
            spec.width - self.numbers_of_its_own,
            spec.word_clusters,
            temperature=spec.temperature,
            anneal_rate=spec.anneal_rate,
            min_temperature=spec.min_temperature,
            dtype=self.dtype_policy,
            name="shared",
        )
        self.built = True

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        return self.shared(ids, training=training)

    def start_from(self, table: Floats, seed: int) -> None:
        clusters, logits = initial_clusters(table, self.shared.num_clusters, seed)
        self.shared.clusters.assign(clusters)
        self.shared.logits.assign(logits)

    def arrays(self) -> Weights:
        return {
            "words.clusters": self.shared.clusters.numpy(),
            "words.pointers": ops.convert_to_numpy(self.shared.pointers()),
        }


class ClusterAdjusted(Clustered):
    """A cluster's vector, and after it one number of the word's own."""

    numbers_of_its_own = 1

    def __init__(self, spec: Spec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.extra = _table(spec.vocabulary_size, 1, dtype=self.dtype_policy, name="extra")

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        return ops.concatenate([self.shared(ids, training=training), self.extra(ids)], axis=-1)

    def start_from(self, table: Floats, seed: int) -> None:
        super().start_from(table[:, :-1], seed)
        self.extra.embeddings.assign(table[:, -1:])

    def arrays(self) -> Weights:
        return super().arrays() | {"words.extra": self.extra.embeddings.numpy()}


class Mixture(Clustered):
    """The most frequent words have vectors of their own. The rest, and unknown words, share."""

    def __init__(self, spec: Spec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.own_end = min(FIRST_WORD + spec.own_words, spec.vocabulary_size)
        self.own = _table(self.own_end, spec.width, dtype=self.dtype_policy, name="own")

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        has_own = ops.logical_and(ids >= FIRST_WORD, ids < self.own_end)
        own = self.own(ops.where(has_own, ids, PADDING))
        return ops.where(ops.expand_dims(has_own, -1), own, self.shared(ids, training=training))

    def start_from(self, table: Floats, seed: int) -> None:
        super().start_from(table, seed)
        self.own.embeddings.assign(table[: self.own_end])

    def arrays(self) -> Weights:
        arrays = super().arrays()
        return arrays | {
            "words.pointers": np.delete(arrays["words.pointers"], np.s_[FIRST_WORD : self.own_end]),
            "words.own": self.own.embeddings.numpy()[FIRST_WORD:],
        }


class Coded(keras.layers.Layer):
    """A sum of one vector from each codebook. The codes are fixed, and the codebooks train."""

    def __init__(self, spec: Spec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        books, size = spec.num_codebooks, spec.word_clusters
        self.codebooks = self.add_weight((books, size, spec.width), "zeros", name="codebooks")
        self.codes = self.add_weight(
            (spec.vocabulary_size, books), "zeros", "int", trainable=False, name="codes"
        )
        self.built = True

    def call(self, ids: Tensor) -> Tensor:
        size = self.codebooks.shape[1]
        chosen = ops.one_hot(ops.take(self.codes, ids, axis=0), size, dtype=self.compute_dtype)
        return ops.tensordot(chosen, self.codebooks, 2)

    def start_from(self, table: Floats, seed: int) -> None:
        codes, codebooks = learn_codes(
            table, self.codebooks.shape[0], self.codebooks.shape[1], seed
        )
        self.codes.assign(codes)
        self.codebooks.assign(codebooks)

    def arrays(self) -> Weights:
        return {"words.clusters": self.codebooks.numpy(), "words.pointers": self.codes.numpy()}


EMBEDDINGS: dict[str, Callable[..., Any]] = {
    "se": Standard,
    "ce": Clustered,
    "cae": ClusterAdjusted,
    "me": Mixture,
    "codes": Coded,
}


class CodeLearner(keras.Model):
    """Learns Shu and Nakayama's compositional codes, by rebuilding word vectors from them."""

    def __init__(self, table: Floats, books: int, size: int) -> None:
        super().__init__()
        self.seed_generator = keras.random.SeedGenerator()
        self.table = self.add_weight(table.shape, "zeros", trainable=False)
        self.table.assign(table)
        self.hidden = Dense(max(books * size // 2, 1), activation="tanh")
        self.odds = Dense(books * size, activation="softplus")
        self.codebooks = self.add_weight((books, size, table.shape[1]), "random_normal")

    def logits(self, vectors: Tensor) -> Tensor:
        odds = ops.reshape(self.odds(self.hidden(vectors)), (-1, *self.codebooks.shape[:2]))
        return ops.log(odds + 1e-8)

    def call(self, ids: Tensor) -> Tensor:
        vectors = ops.take(self.table, ids, axis=0)
        sample = gumbel_softmax(self.logits(vectors), 1.0, self.seed_generator)
        errors = ops.sum(ops.square(ops.tensordot(sample, self.codebooks, 2) - vectors), axis=1)
        self.add_loss(ops.mean(errors))
        return errors


def learn_codes(table: Floats, books: int, size: int, seed: int) -> tuple[Integers, Floats]:
    """Return each row's codes, (words, books), and the codebooks, (books, size, width)."""
    steps = min(max(_VISITS_OF_EACH_WORD * len(table) // _BATCH_SIZE, _FEWEST_STEPS), _MOST_STEPS)
    ids = np.random.default_rng(seed).integers(len(table), size=steps * _BATCH_SIZE)
    deviation = table.std()  # so that one learning rate suits any vectors
    learner = CodeLearner(table / deviation, books, size)
    learner.compile(keras.optimizers.Adam(3e-3), jit_compile=False)
    learner.fit(ids, batch_size=_BATCH_SIZE, shuffle=False, verbose=0)
    codes = ops.convert_to_numpy(ops.argmax(learner.logits(table / deviation), axis=-1))
    return codes, learner.codebooks.numpy() * deviation
