"""How each array of a model file is turned into bytes. A new encoding is a new entry here."""

import json
import math
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clue_tf.limits import LARGEST_WORD_LIST

# NumPy packs these widths itself, in a tenth of the time and memory of packing bit by bit.
_WHOLE_BYTES = {8: "u1", 16: "<u2"}


class Encoding(NamedTuple):
    encode: Callable[[Any], bytes | memoryview]
    decode: Callable[[memoryview, Sequence[int]], Any]


def pack_json(value: Any) -> bytes:
    return zlib.compress(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


def _inflated(data: memoryview) -> bytes:
    stream = zlib.decompressobj()
    content = stream.decompress(data, LARGEST_WORD_LIST)
    if not stream.eof:
        raise ValueError(f"a list in it is cut short, or over {LARGEST_WORD_LIST:,} bytes")
    return content


def unpack_json(data: memoryview) -> Any:
    return json.loads(_inflated(data))


def _decode_words(data: memoryview, shape: Sequence[int]) -> list[str]:
    words = _inflated(data).decode().split("\n")[:-1]
    if [len(words)] != list(shape):
        raise ValueError("a word list has the wrong length")
    return words


def packed_bits(array: Any, bits: int) -> bytes:
    """Integers of so many bits each, end to end and lowest bit first."""
    if bits in _WHOLE_BYTES:
        return np.asarray(array).astype(_WHOLE_BYTES[bits]).tobytes()
    octets = np.ascontiguousarray(array, "<u4").reshape(-1, 1).view(np.uint8)
    digits = np.unpackbits(octets, axis=1, count=bits, bitorder="little")
    return np.packbits(digits, bitorder="little").tobytes()


def _unpack(data: memoryview, shape: Sequence[int], bits: int) -> Any:
    if bits in _WHOLE_BYTES:
        return np.frombuffer(data, _WHOLE_BYTES[bits], math.prod(shape)).reshape(shape)
    digits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    digits = digits[: math.prod(shape) * bits].reshape(*shape, bits)
    return np.einsum("...b,b->...", digits, 1 << np.arange(bits, dtype=np.int32))


def _decode_integers(data: memoryview, shape: Sequence[int], bits: int) -> Any:
    return _unpack(data, shape, bits).astype(np.int32)


def to_levels(array: Any, bits: int) -> tuple[float, float, Any]:
    """Quantize to evenly spaced levels. Returns the lowest, the step and each value's level."""
    lowest, highest = (float(array.min()), float(array.max())) if array.size else (0, 0)
    step = (highest - lowest) / (2**bits - 1) or 1
    return lowest, step, np.rint((array - lowest) / step)


def rounded(array: Any, bits: int) -> Any:
    """The values that the encoding `linear{bits}` would store."""
    lowest, step, levels = to_levels(array, bits)
    return (lowest + step * levels).astype(np.float32)


def _encode_linear(array: Any, bits: int) -> bytes:
    lowest, step, levels = to_levels(array, bits)
    return np.array([lowest, step], "<f4").tobytes() + packed_bits(levels, bits)


def _encode_columns(array: Any, bits: int) -> bytes:
    lowest = array.min(axis=0)
    steps = np.maximum((array.max(axis=0) - lowest) / (2**bits - 1), 1e-20)
    levels = np.rint((array - lowest) / steps)
    return np.array([lowest, steps], "<f4").tobytes() + packed_bits(levels, bits)


def _decode_levels(data: memoryview, shape: Sequence[int], bits: int, by_column: bool) -> Any:
    """The data starts with the lowest level and the step, once or for each column."""
    ranges = np.frombuffer(data, "<f4", 2 * shape[1] if by_column else 2)
    lowest, steps = np.split(ranges, 2)
    values = _unpack(data[ranges.nbytes :], shape, bits).astype(np.float32)
    values *= steps
    values += lowest
    return values


def _encode_ascending(numbers: Any) -> bytes:
    """Elias and Fano's code: the low bits as they are, and the gaps of the rest in unary."""
    low_bits = max(int(numbers[-1]) // len(numbers), 1).bit_length() - 1
    ones = (numbers >> low_bits) + np.arange(len(numbers))
    high = np.packbits(np.bincount(ones), bitorder="little")
    return bytes([low_bits]) + packed_bits(numbers, low_bits) + high.tobytes()


def ascending_bytes(count: int, limit: int) -> int:
    """The most bytes that the encoding `ascending` takes for `count` numbers under `limit`."""
    low_bits = max(limit // count, 1).bit_length() - 1
    return 3 + (count * (low_bits + 1) + (limit >> low_bits)) // 8


def _decode_ascending(data: memoryview, shape: Sequence[int]) -> Any:
    (count,), low_bits = shape, data[0]
    high_start = 1 + math.ceil(count * low_bits / 8)
    ones = np.unpackbits(np.frombuffer(data[high_start:], np.uint8), bitorder="little").nonzero()[0]
    return (ones - np.arange(count)) << low_bits | _unpack(data[1:high_start], shape, low_bits)


def encoding_for(array: Any) -> str:
    """The smallest encoding that loses nothing."""
    return "float32" if array.dtype.kind == "f" else f"uint{max(int(array.max()), 1).bit_length()}"


ENCODINGS = {
    "bytes": Encoding(
        lambda array: np.ascontiguousarray(array, np.uint8).tobytes(),
        lambda data, shape: np.frombuffer(bytes(data), np.uint8).reshape(shape),
    ),
    "zlib": Encoding(
        lambda array: zlib.compress(array.tobytes()),
        lambda data, shape: np.frombuffer(_inflated(data), np.uint8).reshape(shape),
    ),
    "ascending": Encoding(_encode_ascending, _decode_ascending),
    "float32": Encoding(
        lambda array: np.ascontiguousarray(array, "<f4").reshape(-1).view(np.uint8).data,
        # The copy is aligned in memory, which fast matrix products need.
        lambda data, shape: np.frombuffer(data, "<f4").reshape(shape).astype(np.float32),
    ),
    "words": Encoding(
        lambda words: zlib.compress("".join(word + "\n" for word in words).encode()),
        _decode_words,
    ),
}
for bits in range(1, 32):
    ENCODINGS[f"uint{bits}"] = Encoding(
        partial(packed_bits, bits=bits), partial(_decode_integers, bits=bits)
    )
for bits in range(1, 17):
    ENCODINGS[f"linear{bits}"] = Encoding(
        partial(_encode_linear, bits=bits), partial(_decode_levels, bits=bits, by_column=False)
    )
    ENCODINGS[f"columns{bits}"] = Encoding(
        partial(_encode_columns, bits=bits), partial(_decode_levels, bits=bits, by_column=True)
    )
