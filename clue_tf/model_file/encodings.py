"""How each array of a model file is turned into bytes. A new encoding is a new entry here."""

import json
import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Encoding(NamedTuple):
    encode: Callable[[Any], bytes | memoryview]
    decode: Callable[[memoryview, Sequence[int]], Any]


def pack_json(value: Any) -> bytes:
    return zlib.compress(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


def unpack_json(data: memoryview) -> Any:
    return json.loads(zlib.decompress(data))


def _decode_words(data: memoryview, shape: Sequence[int]) -> list[str]:
    words = zlib.decompress(data).decode().split("\n")[:-1]
    if [len(words)] != list(shape):
        raise ValueError("a word list has the wrong length")
    return words


def _packed_integers(bits: int) -> Encoding:
    places = np.arange(bits, dtype=np.int32)

    def encode(array: Any) -> bytes:
        digits = (array.reshape(-1, 1) >> places) & 1
        return np.packbits(digits, bitorder="little").tobytes()

    def decode(data: memoryview, shape: Sequence[int]) -> Any:
        digits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
        return digits[: math.prod(shape) * bits].reshape(*shape, bits) @ (1 << places)

    return Encoding(encode, decode)


def encoding_for(array: Any) -> str:
    """The smallest encoding that loses nothing."""
    return "float32" if array.dtype.kind == "f" else f"uint{max(int(array.max()), 1).bit_length()}"


ENCODINGS = {
    **{f"uint{bits}": _packed_integers(bits) for bits in range(1, 32)},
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
