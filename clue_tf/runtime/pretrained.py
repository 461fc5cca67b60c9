"""CluE over a pretrained encoder."""

from collections.abc import Callable

import numpy as np

from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.runtime.clue import ClueNetwork
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.threads import on_every_core, one_thread
from clue_tf.runtime.transformer import TransformerEncoder, piece_vectors
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens


class PretrainedClue(ClueNetwork):
    """A text's vector is the unit mean of its states, and after it CluE's pooled alignment."""

    tokens_at_once = 1024
    reads_spelling = True

    def __init__(self, saved: SavedModel) -> None:
        super().__init__(saved, TransformerEncoder(saved.architecture, saved.weights))
        self._saved, self._pieces = saved, piece_featurizer(saved)
        self.featurizers = [self._pieces]
        rows = saved.weights.get("encoder.table", saved.weights.get("encoder.table.pointers", ()))
        positions = saved.weights["encoder.positions"]
        if self._pieces.size > len(rows) or not 3 <= saved.network_length <= len(positions):
            raise ValueError("its tokenizer and its arrays do not match")

    def vectors(self, tokens: Tokens) -> Floats:
        pieces = self._pieces(tokens).inputs["pieces"]
        # Deleting a word that the encoder does not reach, as `explain` does, gives the same pieces.
        texts = [each.tobytes() for each in np.split(pieces.ids, pieces.starts[1:])]
        first = {text: row for row, text in reversed([*enumerate(texts)])}
        rows, copies = np.unique([first[text] for text in texts], return_inverse=True)
        ids = pieces[rows]
        vectors = ids.in_batches(
            lambda n: self._run(ids.padded(n), [])[0], self.tokens_at_once, on_every_core
        )
        return vectors[copies]

    def alignments(self, text: Tokens) -> Floats | None:
        def align(pieces: Integers) -> list[Floats]:
            return self._run(pieces, [])[1]

        clusters = len(self._weights["centroids"])
        with one_thread():
            return by_word(align, self._pieces, self._saved.tokenizer, text, clusters)

    def clusters(self, words: list[str]) -> None:
        return None

    def word_vectors(self, words: list[str]) -> Floats:
        return word_vectors(self._pieces, self._weights, words)

    def _head(self, texts: Packed, states: Floats) -> tuple[Floats, list[Floats]]:
        mean = texts.pool(states, np.add)
        mean /= np.linalg.norm(mean, axis=1, keepdims=True) + 1e-12
        pooled, alignments = super()._head(texts, states)
        return np.hstack([mean, self._saved.architecture["clue_scale"] * pooled]), alignments


def piece_featurizer(saved: SavedModel) -> PieceFeaturizer:
    tokenizer, prefix = saved.weights["encoder.tokenizer"], saved.architecture["prefix"]
    return PieceFeaturizer(tokenizer, saved.network_length, prefix, saved.tokenizer)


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
