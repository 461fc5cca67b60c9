"""Cutting many texts at once at their spaces and marks, without a Python object for each word."""

from string import ascii_letters, digits, punctuation

import numpy as np

from clue_tf.text.sequences import Integers, Sequences
from clue_tf.text.tokens import Tokens

_SPACE, _MARK, _POINT, _LETTER, _DIGIT = range(5)
# A link's token has angle brackets, so they count as letters, as do the bytes outside ASCII.
_MEMBERS = {_LETTER: ascii_letters + "<>", _DIGIT: digits, _POINT: ".,", _MARK: punctuation}
_KINDS = bytes(
    next((kind for kind, members in _MEMBERS.items() if chr(byte) in members), _SPACE)
    for byte in range(128)
) + bytes([_LETTER] * 128)
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([256**size - 1 for size in range(9)], np.uint64)


def chunks_of(texts: list[str]) -> Tokens:
    """Cut texts into chunks. No token spans two, and in ASCII nearly every chunk is one token."""
    # Once glibc has freed a block this large, it reuses the memory of the arrays below. Otherwise
    # it returns each to the system, and the page faults take a quarter of a small model's time.
    np.empty(30 << 20, np.uint8)
    encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
    data = b" ".join([b"", *encoded, bytes(16)])
    kinds = np.frombuffer(data.translate(_KINDS), np.uint8)
    in_word, shown = kinds >= _LETTER, kinds > _SPACE
    # A point may be part of a number, in any script, unless a space or a mark is next to it.
    in_word[1:-1] |= (kinds[1:-1] == _POINT) & in_word[:-2] & in_word[2:]
    apart = ~(in_word[:-1] & in_word[1:])
    starts, ends = (np.flatnonzero(apart & side) + 1 for side in (shown[1:], shown[:-1]))

    firsts = _first_occurrences(data, starts, ends)
    is_first = firsts == np.arange(len(firsts))
    # Each distinct chunk is taken with the byte after it, which becomes a space to split at.
    chunks = Sequences(np.frombuffer(data, np.uint8), starts, ends + 1 - starts)
    distinct = chunks[np.flatnonzero(is_first)]
    spelled = distinct.end_to_end()
    spelled[distinct.lengths.cumsum() - 1] = ord(" ")
    text_ends = (np.fromiter(map(len, encoded), np.intp, len(texts)) + 1).cumsum()
    return Tokens(
        spelled.tobytes().decode(errors="surrogatepass").split(" ")[:-1],
        (is_first.cumsum(dtype=np.int32) - 1).take(firsts),
        np.diff(np.searchsorted(starts, text_ends), prepend=0),
    )


def _first_occurrences(data: bytes, starts: Integers, ends: Integers) -> Integers:
    """For each chunk, the number of the first one that is equal to it."""
    sizes, bits = ends - starts, len(starts).bit_length()
    # A chunk of under sixteen bytes fits in two 64-bit numbers, which index a hash table.
    eight_bytes = np.ndarray(len(data) - 7, "<u8", data, strides=1)
    head, tail = eight_bytes[starts] & _MASKS.take(sizes, mode="clip"), np.zeros(len(sizes), "u8")
    long = np.flatnonzero(sizes > 8)
    tail[long] = eight_bytes[starts[long] + 8] & _MASKS.take(sizes[long] - 8, mode="clip")
    slots = ((head + tail * _SCRAMBLER) * _SCRAMBLER >> np.uint64(64 - bits)).view(np.int64)
    table = np.full(1 << bits, len(starts))
    np.minimum.at(table, slots, np.arange(len(starts)))
    firsts = table.take(slots)

    # Longer ones, and the few whose slot another has taken, go through a dictionary.
    others = np.flatnonzero(
        (head.take(firsts) != head) | (tail.take(firsts) != tail) | (sizes >= 16)
    )
    spans = zip(starts[others].tolist(), ends[others].tolist(), strict=True)
    seen: dict[bytes, int] = {}
    firsts[others] = [*map(seen.setdefault, [data[a:b] for a, b in spans], others.tolist())]
    return firsts
