"""Words, their stems and word pairs as hashes, so that a model need not spell them.

Model files depend on every number here. docs/reference/file-format.md specifies them.
"""

from array import array
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from clue_tf.text.sequences import Integers, Sequences
from clue_tf.text.tokens import Tokens

Checksums = NDArray[np.uint32]

_FEWEST_IN_BULK = 300  # words
_MOST_BYTES = 32  # of a word that the tables cover


def checksums(words: Iterable[str]) -> Checksums:
    return np.fromiter(map(crc32, map(str.encode, words)), np.uint32)


def word_checksums(words: list[str], letters: int) -> tuple[Checksums, Checksums]:
    """The CRC-32 of each word in UTF-8, and of its first `letters` characters and a space."""
    if len(words) < _FEWEST_IN_BULK:
        return _one_by_one(words, letters)
    sizes = np.fromiter(map(len, words), np.intp, len(words))
    ends = sizes.cumsum()
    codes = np.frombuffer("".join(words).encode("ascii", "replace") + bytes(letters), np.uint8)
    starts = ends - sizes
    terms, of_zeros = _tables()
    # CRC-32 is linear. A word's checksum is that of as many zero bytes, XORed with a term for each
    # byte that depends only on its value and its distance from the end.
    distances = (ends.repeat(sizes) - np.arange(1, ends[-1] + 1)) << 8
    running = np.zeros(ends[-1] + 1, np.uint32)
    np.bitwise_xor.accumulate(
        terms.take(distances | codes[: ends[-1]], mode="clip"), out=running[1:]
    )
    whole = running.take(starts) ^ running.take(ends) ^ of_zeros.take(sizes, mode="clip")
    kept = np.minimum(sizes, letters)
    stems = of_zeros.take(kept + 1) ^ terms[ord(" ")]
    for place in range(letters):
        # Past the end of a short word, term 0 is used, which is zero.
        index = ((kept - place) << 8) | codes.take(starts + place)
        stems ^= terms.take(np.where(place < kept, index, 0))
    others = np.flatnonzero((sizes > _MOST_BYTES) | ~np.fromiter(map(str.isascii, words), bool))
    whole[others], stems[others] = _one_by_one([words[n] for n in others.tolist()], letters)
    return whole, stems


def _one_by_one(words: list[str], letters: int) -> tuple[Checksums, Checksums]:
    return checksums(words), checksums([word[:letters] + " " for word in words])


@cache
def _tables() -> tuple[Checksums, Checksums]:
    """The term for each distance and byte, and the checksum of each number of zero bytes."""
    of_zeros = np.array([crc32(bytes(size)) for size in range(_MOST_BYTES + 1)], np.uint32)
    alone = [[crc32(bytes([b]) + bytes(n)) for b in range(256)] for n in range(_MOST_BYTES)]
    return (np.array(alone, np.uint32) ^ of_zeros[1:, None]).ravel(), of_zeros


Hashes = NDArray[np.uint32]

WORD, STEM, PAIR, NEARBY = range(4)

STEM_LETTERS = 4
LONGEST_WORD = 40
LONGEST_RUN = 5
MULTIPLIER = 0x9E3779B1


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
    words, stems = map(_scrambled, word_checksums(tokens.words, STEM_LETTERS))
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
    each = [_runs(word[:LONGEST_WORD]) for word in words]
    hashes = _scrambled(np.frombuffer(b"".join(each), np.uint32))
    return Sequences.of(hashes, np.array([len(runs) // 4 for runs in each], np.intp))


@lru_cache(maxsize=1 << 16)
def _runs(word: str) -> bytes:
    word = f" {word} "
    sizes = range(1, LONGEST_RUN + 1)
    runs = (word[at : at + size] for size in sizes for at in range(len(word) - size + 1))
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
    return (values ^ (values >> 15)) * np.uint32(MULTIPLIER)
