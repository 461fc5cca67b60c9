"""Texts as a sparse matrix of their n-grams."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from clue_tf.text.ngrams import NEARBY, PAIR, Hashes, KeyIndex, Ngrams, bucket_of, damped
from clue_tf.text.sequences import UNKNOWN, Integers
from clue_tf.text.tokens import Tokens
from clue_tf.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Counts:
    """A row for each text, and a column for each distinct hash, in ascending order."""

    matrix: csr_array  # summed emphasis
    hashes: Hashes
    kinds: Integers
    lengths: Integers

    @classmethod
    def of(cls, ngrams: Ngrams, hidden: Integers | None = None) -> Self:
        """The n-grams that hold one of the `hidden` tokens are left out."""
        hashes = np.unique(ngrams.hashes)
        columns = KeyIndex(hashes)(ngrams.hashes.ravel()).reshape(ngrams.hashes.shape)
        kinds = np.empty(len(hashes), np.int8)
        a_token = ngrams.hashes.shape[1]
        for place in reversed(range(a_token)):
            kinds[columns[:, place]] = min(place, NEARBY)
        emphasis = np.repeat(ngrams.emphasis()[:, None], a_token, axis=1)
        if hidden is not None:
            emphasis[hidden] = 0
            followers = np.setdiff1d(hidden + 1, ngrams.lengths.cumsum())
            emphasis[followers, PAIR] = 0
        bounds = a_token * np.r_[0, ngrams.lengths.cumsum()]
        matrix = csr_array(
            (emphasis.ravel(), columns.ravel(), bounds), (len(ngrams.lengths), len(hashes))
        )
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return cls(matrix, hashes, kinds, ngrams.lengths)

    @classmethod
    def of_known_words(cls, tokens: Tokens, vocabulary: Vocabulary) -> Self:
        texts = vocabulary.encode(tokens)
        known = Tokens(vocabulary.by_id(), texts.ids, texts.lengths)
        return cls.of(Ngrams.of(known), np.flatnonzero(texts.ids == UNKNOWN))

    def features(self, keys: Integers, buckets: int = 2**32) -> csr_array:
        """What a model multiplies its weights by: (texts, keys). The keys are ascending buckets.

        As in prediction, an n-gram that falls in a key's bucket counts as that key.
        """
        feature_of_column = KeyIndex(keys)(bucket_of(self.hashes, buckets))
        columns = np.flatnonzero(feature_of_column >= 0)
        merging = csr_array(
            (np.ones(len(columns), np.float32), (columns, feature_of_column[columns])),
            (len(self.hashes), len(keys)),
        )
        matrix = self.matrix @ merging
        matrix.data = damped(matrix.data, np.repeat(self.lengths, np.diff(matrix.indptr)))
        return matrix
