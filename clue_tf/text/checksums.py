"""The CRC-32 of many words and of their stems, without a call to zlib for each."""

from collections.abc import Iterable
from functools import cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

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
