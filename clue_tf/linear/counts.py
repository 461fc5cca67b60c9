"""Which n-grams some texts hold, and those texts as a sparse matrix.

Both are made a part at a time, so that memory holds little more than the result.
"""

from array import array
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from clue_tf.linear.blocks import RowBlocks
from clue_tf.text.featurizers import NgramFeaturizer
from clue_tf.text.ngrams import NEARBY, PAIR, Hashes, Ngrams, ngrams_of
from clue_tf.text.sequences import Integers, slices_of
from clue_tf.text.tokens import Tokens
from clue_tf.text.vocabulary import Vocabulary

_TOKENS_AT_ONCE = 250_000
_LOW_BITS = 30  # under an n-gram's hash and its kind


class Frequencies(NamedTuple):
    hashes: Hashes  # ascending
    kinds: Integers
    texts: Integers  # that hold each


class Counts:
    """With a `vocabulary`, only the n-grams of its words are among the `frequencies`."""

    def __init__(self, tokens: Tokens, window: int = 0, vocabulary: Vocabulary | None = None):
        self._tokens, self._window, self._vocabulary = tokens, window, vocabulary

    def frequencies(self) -> Frequencies:
        return frequencies(self._tokens, self._of_known_words)

    def features(self, keys: Integers, buckets: int = 2**32) -> csr_array:
        """What a model multiplies its weights by: (texts, keys). The keys are ascending buckets."""
        return vstack([*self._matrices(keys, buckets)], "csr")

    def blocks(self, keys: Integers, buckets: int = 2**32) -> RowBlocks:
        """The same, for a corpus of any size."""
        return RowBlocks(self._matrices(keys, buckets))

    def _matrices(self, keys: Integers, buckets: int) -> Iterator[csr_array]:
        return matrices(NgramFeaturizer(keys, buckets, self._window), self._tokens)

    def _of_known_words(self, tokens: Tokens) -> list[Ngrams]:
        kinds = ngrams_of(tokens, self._window)
        if self._vocabulary is None:
            return kinds
        known = np.fromiter(map(self._vocabulary.__contains__, tokens.words), bool)[tokens.ids]
        after_known = np.roll(known, 1)
        after_known[(tokens.lengths.cumsum() - tokens.lengths)[tokens.lengths > 0]] = True
        kept = (np.flatnonzero(known & (after_known | (n < PAIR))) for n in range(len(kinds)))
        return [
            Ngrams(each.hashes[each.occurrences], at, at)
            for each, at in zip(kinds, kept, strict=True)
        ]


def _in_parts(tokens: Tokens) -> Iterator[Tokens]:
    tokens = replace(tokens, texts=[])
    return map(tokens.take, slices_of(tokens.lengths, _TOKENS_AT_ONCE))


def frequencies(corpus: Tokens, ngrams: Callable[[Tokens], list[Ngrams]]) -> Frequencies:
    """An n-gram's hash, its kind and a text or a count are one number, since those sort quickly."""
    found = array("Q")
    for part in _in_parts(corpus):
        texts = np.arange(len(part), dtype=np.uint64).repeat(part.lengths)
        packed = np.concatenate(
            [
                (hashes.astype(np.uint64) << 32 | min(kind, NEARBY) << _LOW_BITS)[occurrences]
                | texts[tokens]
                for kind, (hashes, occurrences, tokens) in enumerate(ngrams(part))
            ]
        )
        packed.sort()
        firsts = _firsts(kinds := packed[_firsts(packed)] >> _LOW_BITS)
        counts = np.diff(firsts, append=len(kinds)).astype(np.uint64)
        found.frombytes((kinds[firsts] << _LOW_BITS | counts).tobytes())
    (packed := np.asarray(found)).sort()
    low, hashes = packed.astype("<u8", copy=False).view("<u4").reshape(-1, 2).T  # without a copy
    kinds = (low[firsts := _firsts(hashes)] >> _LOW_BITS).astype(np.int8)
    low &= (1 << _LOW_BITS) - 1
    return Frequencies(
        hashes[firsts], kinds, np.add.reduceat(low, firsts, dtype=low.dtype).view("<i4")
    )


def matrices(featurizer: NgramFeaturizer, corpus: Tokens) -> Iterator[csr_array]:
    for part in _in_parts(corpus):
        texts, keys, weights = featurizer(part)
        bounds = np.searchsorted(texts, np.arange(len(part) + 1)).astype(np.int32)
        yield csr_array((weights, keys.astype(np.int32), bounds), (len(part), len(featurizer.keys)))


def _firsts(ascending: np.ndarray) -> Integers:
    is_first = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_first[1:])
    return np.flatnonzero(is_first)
