"""Words, their stems and word pairs as hashes, so that a model need not spell them.

Model files depend on every number here. docs/reference/file-format.md specifies them.
"""

from array import array
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from clue_tf.text.checksums import checksums, word_checksums
from clue_tf.text.sequences import Integers, Sequences
from clue_tf.text.tokens import Tokens

Hashes = NDArray[np.uint32]

WORD, STEM, PAIR, NEARBY = range(4)

_STEM_LETTERS = 4
_LONGEST_WORD = 40


class Ngrams(NamedTuple):
    """The n-grams of one kind. Those within a word are listed once for each distinct word."""

    hashes: Integers
    occurrences: Integers | slice = slice(None)  # each occurrence's place in `hashes`
    tokens: Integers | slice = slice(None)  # each one's token, unless every token has one


def ngrams_of(tokens: Tokens, window: int = 0) -> list[Ngrams]:
    """Each token has three n-grams: its word, its stem, and the pair it ends.

    With a `window`, its stem also pairs with each of that many stems before it, in either order.
    """
    ids, lengths = tokens.ids.astype(np.intp), tokens.lengths
    words, stems = map(_scrambled, word_checksums(tokens.words, _STEM_LETTERS))
    starts = (lengths.cumsum() - lengths)[lengths > 0]

    def before(hashes: Hashes) -> Hashes:
        """The hash at the token before each, or 0 at the start of a text."""
        earlier = np.roll(hashes, 1)
        earlier[starts] = 0
        return earlier

    own = words.take(ids)
    kinds = [Ngrams(words, ids), Ngrams(stems, ids), Ngrams(_scrambled(3 * before(own) + own))]
    earlier = own = stems.take(ids)
    for _ in range(window):
        earlier = before(earlier)
        kinds.append(Ngrams(_scrambled(earlier + own)))
    return kinds


def places_in_texts(lengths: Integers) -> Integers:
    """Each token's place in its text, counted from 0."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def word_hashes(words: Iterable[str]) -> Hashes:
    return _scrambled(checksums(words))


def character_hashes(words: list[str]) -> Sequences:
    """For each word, its runs of one to five characters, with a space on either side of it."""
    each = [_runs(word[:_LONGEST_WORD]) for word in words]
    hashes = _scrambled(np.frombuffer(b"".join(each), np.uint32))
    return Sequences.of(hashes, np.array([len(runs) // 4 for runs in each], np.intp))


@lru_cache(maxsize=1 << 16)
def _runs(word: str) -> bytes:
    word = f" {word} "
    runs = (word[at : at + size] for size in range(1, 6) for at in range(len(word) - size + 1))
    return array("I", map(crc32, map(str.encode, runs))).tobytes()


def bucket_of(hashes: Integers, buckets: int) -> Integers:
    """Scale 32-bit hashes down to `buckets` values, which keeps their order."""
    return (hashes * np.uint64(buckets) >> np.uint64(32)).view(np.int64)


class KeyIndex:
    """Finds numbers among ascending, evenly spread keys, several times faster than bisection."""

    def __init__(self, keys: Integers) -> None:
        self._keys = np.r_[keys.astype(np.int64), 2**62]  # the sentinel stops every scan
        highest = int(keys[-1])
        self._shift = (highest // (16 * len(keys))).bit_length()
        # Each slot points to the first key in it or after it, and one more slot past them all.
        gaps = np.diff(np.r_[-1, self._keys[:-1] >> self._shift, (highest >> self._shift) + 1])
        self._first_of_slot = np.repeat(np.arange(len(gaps), dtype=np.int32), gaps)

    def __call__(self, wanted: Integers) -> Integers:
        """Each number's place among the keys, or -1."""
        places = self._first_of_slot.take(wanted >> self._shift, mode="clip")
        found = self._keys.take(places)
        behind = np.flatnonzero(found < wanted)
        while len(behind):
            places[behind] += 1
            found[behind] = self._keys[places[behind]]
            behind = behind[found[behind] < wanted[behind]]
        return np.where(found == wanted, places, -1)


def _scrambled(values: Hashes) -> Hashes:
    """CRC-32 is linear, so without this, similar words would collide in whole families."""
    return (values ^ (values >> 15)) * np.uint32(0x9E3779B1)
