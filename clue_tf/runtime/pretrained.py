"""The classifiers over a pretrained encoder: a linear layer alone, or CluE beside it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.runtime.clue import ClueHead
from clue_tf.runtime.formulas import piece_vectors, table_rows
from clue_tf.runtime.functions import softmax
from clue_tf.runtime.parts import Scorer
from clue_tf.runtime.threads import one_thread, threads_for
from clue_tf.runtime.transformer import TransformerEncoder, windows_of
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Floats, Integers, Sequences
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens


class MeanOfStates(Scorer):
    """A linear layer over the encoder's vector of a text, which is usually its states' mean."""

    reads_spelling = True

    def __init__(self, part: Part, saved: SavedModel) -> None:
        self._part, self._weights, self._tokenizer = part, part.weights, saved.tokenizer
        self._pieces = piece_featurizer(part, saved.tokenizer)
        self._encoder = TransformerEncoder(part, self._pieces)
        self.featurizers = [self._pieces]
        windows, positions = self._pieces.windows, part.weights.get("encoder.positions")
        has_places = windows.room > 0 and (positions is None or windows.size <= len(positions))
        if self._pieces.size > table_rows(part.weights) or not has_places:
            raise ValueError("its tokenizer and its arrays do not match")
        inputs_of_last_layer = len(part.weights["classes.kernel"])
        if part.architecture["vector_width"] not in range(1, inputs_of_last_layer + 1):
            raise ValueError("its vectors and its last layer do not match")

    def __call__(self, tokens: Tokens) -> Floats:
        kernel, bias = self._weights["classes.kernel"], self._weights["classes.bias"]
        with threads_for(tokens):
            return self.vectors(tokens) @ kernel + bias

    def vectors(self, tokens: Tokens) -> Floats:
        return self._encoder.vectors(self._windows(tokens))

    def embeddings(self, tokens: Tokens) -> Floats:
        return self.vectors(tokens)[:, : self._part.architecture["vector_width"]]

    def word_vectors(self, words: list[str]) -> Floats:
        return word_vectors(self._pieces, self._weights, words)

    def use_cache(self) -> None:
        self._encoder.with_cache()

    def _windows(self, tokens: Tokens) -> Sequences:
        return self._pieces(tokens).inputs["pieces"]


class AlignedMean(MeanOfStates):
    """Its alignment plays no part in the scores. It shows the cluster that a word is typical of."""

    def alignments(self, text: Tokens) -> Floats | None:
        def align(window: Integers) -> list[Floats]:
            return [layer[0] for layer in self._layers(self._encoder(window))]

        clusters = len(self._weights["centroids"])
        with one_thread():
            return by_word(align, self._pieces, self._tokenizer, text, clusters)

    def _layers(self, states: Floats) -> list[Floats]:
        """Each layer's alignment of these states."""
        return [softmax(states @ self._weights["alignment.kernel"])]


class PretrainedClue(AlignedMean):
    """A text's vector is the encoder's, and after it CluE's pooled alignment."""

    def __init__(self, part: Part, saved: SavedModel) -> None:
        super().__init__(part, saved)
        self._clue_scale = part.architecture["clue_scale"]

    def vectors(self, tokens: Tokens) -> Floats:
        return self._encoder.vectors(self._windows(tokens), self._aligned)

    def _layers(self, states: Floats) -> list[Floats]:
        return self._head(states)[1]

    @cached_property
    def _head(self) -> ClueHead:
        head = ClueHead(self._part)
        with one_thread():
            head.use(self._encoder.engine.product_with, self._encoder(self._encoder.sample))
        return head

    def _aligned(self, states: Floats) -> Floats:
        outputs, _ = self._head(states)
        return self._clue_scale * self._head.activated(outputs.max(axis=1))


def piece_featurizer(part: Part, tokenizer: Tokenizer) -> PieceFeaturizer:
    description, facts = part.weights["encoder.tokenizer"], part.architecture
    return PieceFeaturizer(
        description, part.max_length, facts["prefix"], tokenizer, windows_of(facts)
    )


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
    """One text's alignments as (layers, clusters, words): the mean over each word's pieces.

    `align` gives each layer's alignments (T, clusters) for the pieces of one window (1, T).
    """
    written = tokenizer.cleaned(text.texts[0])
    spans = [span[1:] for span, _ in zip(tokenizer.spans(written), text.ids, strict=False)]
    averaging = pieces.averaging(written, spans)
    windows, _ = pieces.windows.apart(pieces(text).inputs["pieces"])
    of_windows = [align(windows.padded(np.array([row]))) for row in range(len(windows))]
    layers = [pieces.windows.without_repeats([*each]) for each in zip(*of_windows, strict=True)]
    found = [(averaging[:, : len(layer)] @ layer[: averaging.shape[1]]).T for layer in layers]
    return np.array(found, np.float32).reshape(len(layers), clusters, len(spans))
