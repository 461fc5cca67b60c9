"""What the networks that read a text word by word have in common."""

import numpy as np

from clue_tf.model_file.saved_model import Part
from clue_tf.runtime.embeddings import Embeddings
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.parts import Scorer
from clue_tf.runtime.threads import threads_for
from clue_tf.text.featurizers import WordFeaturizer
from clue_tf.text.sequences import UNKNOWN, Floats, Integers
from clue_tf.text.tokens import Tokens


class InBatches(Scorer):
    """Looks words up, and runs a subclass's `_text_vectors` on batches of texts of like length."""

    tokens_at_once: int

    def __init__(self, part: Part) -> None:
        self._vocabulary, self._weights = part.vocabulary, part.weights
        self._embed = Embeddings(part.weights)
        self.featurizers = [WordFeaturizer(part.vocabulary, part.max_length)]

    def __call__(self, tokens: Tokens) -> Floats:
        kernel, bias = self._weights["classes.kernel"], self._weights["classes.bias"]
        with threads_for(tokens):
            return self.vectors(tokens) @ kernel + bias

    def vectors(self, tokens: Tokens) -> Floats:
        inputs, pieces = self.featurizers[0](tokens)
        ids = inputs["tokens"]

        def run(rows: Integers) -> Floats:
            return self._text_vectors(*self._embedded(ids.padded(rows), pieces))

        with threads_for(tokens):
            return ids.in_batches(run, self.tokens_at_once)

    def clusters(self, words: list[str]) -> list[int | None] | None:
        return self._embed.clusters(self._vocabulary.ids_of(words))

    def word_vectors(self, words: list[str]) -> Floats:
        return self._embed(self._vocabulary.ids_of(words))

    def _embedded(self, ids: Integers, pieces: list[Integers]) -> tuple[Packed, Floats, Integers]:
        """The packed texts, a vector for each distinct word, and each token's row among those.

        An id past the vocabulary's end is an unknown word, which gets the mean of its `pieces`.
        """
        texts, first_spelled = Packed(ids), len(self._vocabulary)
        words, rows = np.unique(texts.ids, return_inverse=True)
        vectors = self._embed(np.where(words < first_spelled, words, UNKNOWN))
        for row in np.flatnonzero(words >= first_spelled):
            vectors[row] = self._embed(pieces[words[row] - first_spelled]).mean(axis=0)
        return texts, vectors, rows

    def _text_vectors(self, texts: Packed, vectors: Floats, rows: Integers) -> Floats:
        """A vector for each text, from what `_embedded` returns."""
        raise NotImplementedError


def by_token(layers: list[Floats], clusters: int, tokens: int) -> Floats:
    """One text's alignments as (layers, clusters, tokens), with zeros where it was cut off."""
    found = np.zeros((len(layers), clusters, tokens), np.float32)
    for row, layer in zip(found, layers, strict=True):
        row[:, : len(layer)] = layer[:tokens].T  # an empty text is read as one token
    return found
