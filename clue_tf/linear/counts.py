"""Which n-grams some texts hold, and those texts as a sparse matrix.

Both are made a part at a time, so that memory holds little more than the result.
"""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from clue_tf.text.featurizers import NgramFeaturizer
from clue_tf.text.ngrams import NEARBY, PAIR, Hashes, Ngrams, ngrams_of
from clue_tf.text.sequences import Integers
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
        self._parts, self._window, self._vocabulary = in_parts(tokens), window, vocabulary

    def frequencies(self) -> Frequencies:
        return frequencies(self._parts, self._of_known_words)

    def features(self, keys: Integers, buckets: int = 2**32) -> csr_array:
        """What a model multiplies its weights by: (texts, keys). The keys are ascending buckets."""
        return feature_matrix(NgramFeaturizer(keys, buckets, self._window), self._parts)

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


def in_parts(tokens: Tokens) -> list[Tokens]:
    tokens = replace(tokens, texts=[])
    cuts = np.flatnonzero(np.diff(tokens.lengths.cumsum() // _TOKENS_AT_ONCE)) + 1
    return [tokens.take(slice(*ends)) for ends in pairwise([0, *cuts, len(tokens)])]


def frequencies(parts: Iterable[Tokens], ngrams: Callable[[Tokens], list[Ngrams]]) -> Frequencies:
    """An n-gram's hash, its kind and a text or a count are one number, since those sort quickly."""
    found = array("Q")
    for part in parts:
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
    firsts, low = _firsts(hashes := (packed >> 32).astype(np.uint32)), packed.astype(np.uint32)
    texts = np.add.reduceat(low & (1 << _LOW_BITS) - 1, firsts, dtype=np.int32)
    return Frequencies(hashes[firsts], (low[firsts] >> _LOW_BITS).astype(np.int8), texts)


def feature_matrix(featurizer: NgramFeaturizer, parts: Iterable[Tokens]) -> csr_array:
    values, places, sizes = array("f"), array("i"), [np.zeros(1, int)]
    for part in parts:
        texts, keys, weights = featurizer(part)
        values.frombytes(weights.tobytes())
        places.frombytes(keys.astype(np.int32).tobytes())
        sizes.append(np.bincount(texts, minlength=len(part)))
    bounds = np.concatenate(sizes).cumsum(dtype=np.int32)
    shape = len(bounds) - 1, len(featurizer.keys)
    return csr_array((np.asarray(values), np.asarray(places), bounds), shape)


def _firsts(ascending: np.ndarray) -> Integers:
    is_first = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_first[1:])
    return np.flatnonzero(is_first)
