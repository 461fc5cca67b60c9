"""tf-idf as each text's word ids and their weights, never as a vocabulary-wide row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clue_tf.text.sequences import PADDING, Integers, Sequences
from clue_tf.text.vocabulary import FIRST_WORD

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class TfIdf:
    """Weighs a known word by count × (1 + ln((1 + texts) / (1 + texts that hold it)))."""

    idf: NDArray[np.float32]
    unit_length: bool

    @classmethod
    def fit(cls, texts: Sequences, vocabulary_size: int, *, unit_length: bool) -> Self:
        holding = np.zeros(vocabulary_size, np.int64)
        for tokens in _in_parts(texts):
            _, words, _ = _count_words(tokens, vocabulary_size)
            np.add.at(holding, words, 1)
        idf = 1 + np.log((1 + len(texts)) / (1 + holding))
        return cls(idf.astype(np.float32), unit_length)

    def mean(self, texts: Sequences) -> NDArray[np.float32]:
        """The average text's weight of each word."""
        total = np.zeros(len(self.idf))
        for tokens in _in_parts(texts):
            ids, weights = self(tokens)
            total += np.bincount(ids.ravel(), weights.ravel(), len(total))
        return (total / len(texts)).astype(np.float32)

    def __call__(self, tokens: Integers) -> tuple[Integers, NDArray[np.float32]]:
        """Return the distinct words of each row and their weights, padded like `tokens`."""
        rows, words, counts = _count_words(tokens, len(self.idf))
        columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
        ids = np.full_like(tokens, PADDING)
        weights = np.zeros(tokens.shape, np.float32)
        ids[rows, columns] = words
        weights[rows, columns] = counts * self.idf[words]
        if self.unit_length:
            weights /= np.linalg.norm(weights, axis=1, keepdims=True).clip(min=1e-12)
        return ids, weights


def _in_parts(texts: Sequences) -> Iterator[Integers]:
    rows, step = np.argsort(texts.lengths), max(1, _CELLS_AT_ONCE // int(texts.lengths.max()))
    return (texts.padded(rows[start : start + step]) for start in range(0, len(rows), step))


def _count_words(tokens: Integers, vocabulary_size: int) -> tuple[Integers, Integers, Integers]:
    """Return (row, word, count) for each known word of each row, ordered by row."""
    rows, columns = np.nonzero(tokens >= FIRST_WORD)
    pairs, counts = np.unique(rows * vocabulary_size + tokens[rows, columns], return_counts=True)
    return pairs // vocabulary_size, pairs % vocabulary_size, counts
