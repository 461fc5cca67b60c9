"""The classifiers over a pretrained encoder: a linear layer alone, or CluE beside it."""

from collections.abc import Callable

import numpy as np

from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.runtime.clue import ClueHead
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.parts import Scorer
from clue_tf.runtime.threads import one_thread, threads_for
from clue_tf.runtime.transformer import TransformerEncoder, piece_vectors, table_rows, unit_mean
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens


class MeanOfStates(Scorer):
    """A linear layer over the mean of the encoder's last states, scaled to unit length."""

    reads_spelling = True

    def __init__(self, part: Part, saved: SavedModel) -> None:
        self._weights = part.weights
        self._pieces = piece_featurizer(part, saved.tokenizer)
        self._encoder = TransformerEncoder(part.architecture, part.weights)
        self.featurizers = [self._pieces]
        places = len(part.weights["encoder.positions"])
        if self._pieces.size > table_rows(part.weights) or not 3 <= part.max_length <= places:
            raise ValueError("its tokenizer and its arrays do not match")

    def __call__(self, tokens: Tokens) -> Floats:
        kernel, bias = self._weights["classes.kernel"], self._weights["classes.bias"]
        with threads_for(tokens):
            return self.vectors(tokens) @ kernel + bias

    def vectors(self, tokens: Tokens) -> Floats:
        return self._encoder.vectors(self._pieces(tokens).inputs["pieces"], self._pooled)

    def word_vectors(self, words: list[str]) -> Floats:
        return word_vectors(self._pieces, self._weights, words)

    def _pooled(self, texts: Packed, states: Floats) -> Floats:
        return unit_mean(texts, states)


class PretrainedClue(MeanOfStates):
    """A text's vector is the unit mean of its states, and after it CluE's pooled alignment."""

    def __init__(self, part: Part, saved: SavedModel) -> None:
        super().__init__(part, saved)
        self._head = ClueHead(part)
        self._clue_scale = part.architecture["clue_scale"]
        self._tokenizer = saved.tokenizer

    def alignments(self, text: Tokens) -> Floats | None:
        def align(pieces: Integers) -> list[Floats]:
            texts = Packed(pieces)
            return self._head(texts, self._encoder(texts))[1]

        clusters = len(self._weights["centroids"])
        with one_thread():
            return by_word(align, self._pieces, self._tokenizer, text, clusters)

    def _pooled(self, texts: Packed, states: Floats) -> Floats:
        aligned, _ = self._head(texts, states)
        return np.hstack([unit_mean(texts, states), self._clue_scale * aligned])


def piece_featurizer(part: Part, tokenizer: Tokenizer) -> PieceFeaturizer:
    description, prefix = part.weights["encoder.tokenizer"], part.architecture["prefix"]
    return PieceFeaturizer(description, part.max_length, prefix, tokenizer)


def word_vectors(pieces: PieceFeaturizer, weights: Weights, words: list[str]) -> Floats:
    """The mean of each word's pieces in the token table. A word that has none gets zeros."""
    each = pieces.of_words(words)
    sizes = np.array([*map(len, each)], np.intp)
    rows = piece_vectors(weights, np.array([piece for word in each for piece in word], np.intp))
    vectors = np.zeros((len(words), rows.shape[1]), np.float32)
    if sizes.any():
        vectors[sizes > 0] = np.add.reduceat(rows, (sizes.cumsum() - sizes)[sizes > 0])
    vectors /= np.maximum(sizes, 1)[:, None]
    return vectors


def by_word(
    align: Callable[[Integers], list[Floats]],
    pieces: PieceFeaturizer,
    tokenizer: Tokenizer,
    text: Tokens,
    clusters: int,
) -> Floats:
    """One text's alignments as (layers, clusters, words): the mean over each word's pieces."""
    written = tokenizer.cleaned(text.texts[0])
    spans = [span[1:] for span, _ in zip(tokenizer.spans(written), text.ids, strict=False)]
    averaging = pieces.averaging(written, spans)
    layers = align(pieces.export_inputs(text)["pieces"])
    found = [(averaging[:, : len(layer)] @ layer[: averaging.shape[1]]).T for layer in layers]
    return np.array(found, np.float32).reshape(len(layers), clusters, len(spans))
