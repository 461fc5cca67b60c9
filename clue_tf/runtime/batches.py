"""Running a network that reads words in order, over texts of any length."""

import numpy as np

from clue_tf.model_file.saved_model import Part
from clue_tf.runtime.embeddings import Embeddings
from clue_tf.runtime.encoders import Encoder
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.parts import Scorer
from clue_tf.runtime.threads import threads_for
from clue_tf.text.featurizers import WordFeaturizer
from clue_tf.text.sequences import UNKNOWN, Floats, Integers
from clue_tf.text.tokens import Tokens


class InBatches(Scorer):
    """Runs `encoder` and then `_head` on texts of like length, `tokens_at_once` tokens a batch."""

    tokens_at_once: int

    def __init__(self, part: Part, encoder: Encoder) -> None:
        self._vocabulary, self._weights, self._encoder = part.vocabulary, part.weights, encoder
        self._embed = Embeddings(part.weights)
        self.featurizers = [WordFeaturizer(part.vocabulary, part.max_length)]

    def __call__(self, tokens: Tokens) -> Floats:
        kernel, bias = self._weights["classes.kernel"], self._weights["classes.bias"]
        with threads_for(tokens):
            return self.vectors(tokens) @ kernel + bias

    def _head(self, texts: Packed, states: Floats) -> tuple[Floats, list[Floats]]:
        """Token states -> text vectors, and any layers' alignments."""
        raise NotImplementedError

    def vectors(self, tokens: Tokens) -> Floats:
        inputs, pieces = self.featurizers[0](tokens)
        ids = inputs["tokens"]
        with threads_for(tokens):
            return ids.in_batches(
                lambda n: self._run(ids.padded(n), pieces)[0], self.tokens_at_once
            )

    def alignments(self, text: Tokens) -> Floats | None:
        if "centroids" not in self._weights:
            return None
        inputs, pieces = self.featurizers[0](text)
        with threads_for(text):
            _, layers = self._run(inputs["tokens"].ids[None], pieces)
        return by_token(layers, len(self._weights["centroids"]), len(text.ids))

    def clusters(self, words: list[str]) -> list[int | None] | None:
        return self._embed.clusters(self._vocabulary.encode(Tokens.of([words])).ids[: len(words)])

    def word_vectors(self, words: list[str]) -> Floats:
        return self._embed(self._vocabulary.encode(Tokens.of([words])).ids)

    def _run(self, padded: Integers, pieces: list[Integers]) -> tuple[Floats, list[Floats]]:
        def embed(ids: Integers) -> Floats:
            vectors = self._embed(np.where(ids < first_spelled, ids, UNKNOWN))
            for place in np.flatnonzero(ids >= first_spelled):
                vectors[place] = self._embed(pieces[ids[place] - first_spelled]).mean(axis=0)
            return vectors

        texts, first_spelled = Packed(padded), len(self._vocabulary)
        return self._head(texts, self._encoder(texts, embed))


def by_token(layers: list[Floats], clusters: int, tokens: int) -> Floats:
    """One text's alignments as (layers, clusters, tokens), with zeros where it was cut off."""
    found = np.zeros((len(layers), clusters, tokens), np.float32)
    for row, layer in zip(found, layers, strict=True):
        row[:, : len(layer)] = layer[:tokens].T  # an empty text is read as one token
    return found
