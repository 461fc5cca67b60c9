"""Which n-grams some texts hold, which of those a model keeps, and the texts as a sparse matrix.

The texts are read a part at a time, so that memory holds little more than the result.
"""

import logging
from array import array
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from clue_tf.linear.blocks import RowBlocks
from clue_tf.preparation.examples import Examples
from clue_tf.text.featurizers import NgramFeaturizer
from clue_tf.text.ngrams import NEARBY, PAIR, Hashes, Ngrams, ngrams_of, places_in_texts
from clue_tf.text.sequences import Floats, Integers, slices_of
from clue_tf.text.tokens import Tokens
from clue_tf.text.vocabulary import Vocabulary, words_in_many_texts

log = logging.getLogger(__name__)

_TOKENS_AT_ONCE = 250_000
_LOW_BITS = 30  # what is left of 64 bits beside an n-gram's hash and its kind


class Frequencies(NamedTuple):
    hashes: Hashes  # ascending
    kinds: Integers
    texts: Integers  # how many texts hold each n-gram


class Counts:
    """The words, stems and pairs of some texts, as `ngrams_of` finds them with this `window`.

    With a `vocabulary`, only the n-grams of its words are among the `frequencies`.
    """

    def __init__(self, tokens: Tokens, window: int = 0, vocabulary: Vocabulary | None = None):
        self._tokens, self._window, self._vocabulary = tokens, window, vocabulary

    def frequencies(self) -> Frequencies:
        return frequencies(self._tokens, self._of_known_words)

    def features(self, keys: Integers, buckets: int = 2**32) -> csr_array:
        """What a model multiplies its weights by: (texts, keys). The keys are ascending buckets."""
        return vstack([*self._matrices(keys, buckets)], "csr")

    def blocks(self, keys: Integers, buckets: int = 2**32) -> RowBlocks:
        """The same as `features`, for a corpus that may not fit in memory."""
        return RowBlocks(self._matrices(keys, buckets))

    def _matrices(self, keys: Integers, buckets: int) -> Iterator[csr_array]:
        return matrices(NgramFeaturizer(keys, buckets, self._window), self._tokens)

    def _of_known_words(self, tokens: Tokens) -> list[Ngrams]:
        kinds = ngrams_of(tokens, self._window)
        if self._vocabulary is None:
            return kinds
        known = np.fromiter(map(self._vocabulary.__contains__, tokens.words), bool)[tokens.ids]
        after_known = np.roll(known, 1)
        after_known[places_in_texts(tokens.lengths) == 0] = True
        kept = []
        for kind, ngrams in enumerate(kinds):
            places = np.flatnonzero(known if kind < PAIR else known & after_known)
            kept.append(Ngrams(ngrams.hashes[ngrams.occurrences], places, places))
        return kept


def _in_parts(tokens: Tokens) -> Iterator[Tokens]:
    tokens = replace(tokens, texts=[])
    return map(tokens.take, slices_of(tokens.lengths, _TOKENS_AT_ONCE))


def frequencies(corpus: Tokens, ngrams: Callable[[Tokens], list[Ngrams]]) -> Frequencies:
    """How many texts hold each n-gram.

    Plain numbers sort quickly, so an n-gram's hash and its kind are packed into one. Its low bits
    hold the number of a text, and once a part's repeats are merged, a count of texts.
    """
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
        in_texts = packed[_firsts(packed)] >> _LOW_BITS  # an n-gram once for each text with it
        firsts = _firsts(in_texts)
        counts = np.diff(firsts, append=len(in_texts)).astype(np.uint64)
        found.frombytes((in_texts[firsts] << _LOW_BITS | counts).tobytes())
    packed = np.asarray(found)
    packed.sort()
    low, hashes = packed.astype("<u8", copy=False).view("<u4").reshape(-1, 2).T  # without a copy
    firsts = _firsts(hashes)
    kinds = (low[firsts] >> _LOW_BITS).astype(np.int8)
    low &= (1 << _LOW_BITS) - 1
    totals = np.add.reduceat(low, firsts, dtype=low.dtype).view("<i4")
    return Frequencies(hashes[firsts], kinds, totals)


def matrices(featurizer: NgramFeaturizer, corpus: Tokens) -> Iterator[csr_array]:
    """The (texts, keys) features of each part of the corpus."""
    for part in _in_parts(corpus):
        texts, keys, weights = featurizer(part)
        bounds = np.searchsorted(texts, np.arange(len(part) + 1)).astype(np.int32)
        yield csr_array((weights, keys.astype(np.int32), bounds), (len(part), len(featurizer.keys)))


def _firsts(ascending: np.ndarray) -> Integers:
    """The place at which each distinct value starts."""
    is_first = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_first[1:])
    return np.flatnonzero(is_first)


def idf_of(texts: np.ndarray, total: int) -> Floats:
    """The smoothed inverse document frequency of n-grams that are in `texts` of `total` texts."""
    return 1 + np.log((1 + total) / (1 + texts), dtype=np.float32)


def commonest(texts: Integers, most: int, examples: Examples) -> Integers:
    """The ascending places of the `most` n-grams that are in the most `texts`.

    It warns if that leaves out n-grams that may matter.
    """
    order = np.argsort(-texts, kind="stable")
    # An n-gram in a third of a usual class's texts may be all that tells that class apart.
    telling = max(np.median(examples.indicators.sum(axis=0)) / 3, 3)
    if lost := int(np.sum(texts[order[most:]] >= telling)):
        log.warning(
            "With %s classes a linear model has room for %s n-grams. It leaves out %s that are "
            "each in %d or more texts, which may cost accuracy. --model compact-pruned has no "
            "such cap with many classes.",
            *(f"{len(examples.classes):,}", f"{most:,}", f"{lost:,}", np.ceil(telling)),
        )
    return np.sort(order[:most])


def without_rare_numbers(tokens: Tokens) -> Tokens:
    """The texts without the numbers, such as phone numbers, that only one of them has.

    A model that stores whole hashes would give such a number away to whoever tries all numbers, or
    follows the hashes of its runs of digits. One row teaches little about it in any case.
    """
    numbers = {x for x in tokens.words if x.replace(".", "").replace(",", "").isdecimal()}
    rare = numbers - words_in_many_texts(tokens, fewest=2) if numbers else set()
    if not rare or len(rare) == len(tokens.words):  # a model needs at least one word
        return tokens
    return tokens.replaced(Tokens.of([] if word in rare else [word] for word in tokens.words))
