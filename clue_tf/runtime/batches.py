"""Running a network that reads words in order, over texts of any length."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.embeddings import Embeddings
from clue_tf.runtime.family import Family
from clue_tf.runtime.functions import Floats
from clue_tf.text.sequences import UNKNOWN, Integers, Sequences
from clue_tf.text.vocabulary import CONTINUATION


class InBatches(Family):
    """Gives the network texts of like length, `tokens_at_once` tokens at a time."""

    def __init__(self, network_type: type[Any], saved: SavedModel) -> None:
        self._vocabulary, self._weights = saved.vocabulary, saved.weights
        self._length = saved.architecture.get("network_length", saved.max_length)
        self._embed = Embeddings(saved.weights)
        self._network = network_type(saved.architecture, saved.weights)
        self._has_pieces = any(word.startswith(CONTINUATION) for word in saved.vocabulary.words)

    def __call__(self, tokenized: list[list[str]]) -> Floats:
        kernel, bias = self._weights["classes.kernel"], self._weights["classes.bias"]
        return self.vectors(tokenized) @ kernel + bias

    def known(self, words: list[str]) -> list[bool]:
        return [word in self._vocabulary for word in words]

    def vectors(self, tokenized: list[list[str]]) -> Floats:
        texts, embed = self._encoded(tokenized)
        longest_first = np.argsort(-texts.lengths, kind="stable")
        batch_of = texts.lengths[longest_first].cumsum() // self._network.tokens_at_once
        vectors = np.empty((len(texts), len(self._weights["classes.kernel"])), np.float32)
        for rows in np.split(longest_first, np.flatnonzero(np.diff(batch_of)) + 1):
            vectors[rows], _ = self._network(texts.padded(rows), embed)
        return vectors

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

    def _encoded(
        self, tokenized: list[list[str]]
    ) -> tuple[Sequences, Callable[[Integers], Floats]]:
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
