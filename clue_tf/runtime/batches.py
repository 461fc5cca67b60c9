"""Running a network that reads words in order, over texts of any length."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.embeddings import Embeddings
from clue_tf.runtime.family import Family
from clue_tf.runtime.functions import Floats
from clue_tf.text.sequences import UNKNOWN, Integers, Sequences
from clue_tf.text.vocabulary import CONTINUATION

Embed = Callable[[Integers], Floats]


class InBatches(Family):
    """Gives `_network` texts of like length, `tokens_at_once` tokens at a time."""

    tokens_at_once: int

    def __init__(self, saved: SavedModel) -> None:
        self._vocabulary, self._weights = saved.vocabulary, saved.weights
        self._length = saved.network_length
        self._embed = Embeddings(saved.weights)
        self._has_pieces = any(word.startswith(CONTINUATION) for word in saved.vocabulary.words)

    def __call__(self, tokenized: list[list[str]]) -> Floats:
        kernel, bias = self._weights["classes.kernel"], self._weights["classes.bias"]
        return self.vectors(tokenized) @ kernel + bias

    def _network(self, tokens: Integers, embed: Embed) -> tuple[Floats, list[Floats]]:
        """Padded word ids, longest text first -> text vectors, and any layers' alignments."""
        raise NotImplementedError

    def known(self, words: list[str]) -> list[bool]:
        return [word in self._vocabulary for word in words]

    def vectors(self, tokenized: list[list[str]]) -> Floats:
        texts, embed = self._encoded(tokenized)
        return texts.in_batches(
            lambda rows: self._network(texts.padded(rows), embed)[0], self.tokens_at_once
        )

    def alignments(self, tokens: list[str]) -> Floats | None:
        if "centroids" not in self._weights:
            return None
        text, embed = self._encoded([tokens])
        _, layers = self._network(text.ids[None], embed)
        found = np.zeros((len(layers), len(self._weights["centroids"]), len(tokens)), np.float32)
        for row, layer in zip(found, layers, strict=True):
            row[:, : len(layer)] = layer[: len(tokens)].T  # an empty text is read as one token
        return found

    def clusters(self, words: list[str]) -> list[int | None] | None:
        return self._embed.clusters(self._vocabulary.encode([words], len(words)).ids[: len(words)])

    def _encoded(self, tokenized: list[list[str]]) -> tuple[Sequences, Embed]:
        """The texts' ids, and the function that gives those ids' vectors."""
        spelled = self._spelled(tokenized) if self._has_pieces else {}
        pieces, first_spelled = list(spelled.values()), len(self._vocabulary)

        def embed(ids: Integers) -> Floats:
            vectors = self._embed(np.where(ids < first_spelled, ids, UNKNOWN))
            for place in np.flatnonzero(ids >= first_spelled):
                vectors[place] = self._embed(pieces[ids[place] - first_spelled]).mean(axis=0)
            return vectors

        return self._vocabulary.encode(tokenized, self._length, list(spelled)), embed

    def _spelled(self, tokenized: list[list[str]]) -> dict[str, Integers]:
        """The unknown words that known pieces spell, and those pieces' ids."""
        words = dict.fromkeys(chain.from_iterable(tokens[: self._length] for tokens in tokenized))
        unknown = (word for word in words if word not in self._vocabulary)
        return {word: np.array(ids) for word in unknown if (ids := self._vocabulary.pieces(word))}
