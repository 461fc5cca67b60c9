"""How each array of a model file is turned into bytes. A new encoding is a new entry here."""

import json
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


ENCODINGS = {
    "float32": Encoding(
        lambda array: np.ascontiguousarray(array, "<f4").data.cast("B"),
        # The copy is aligned in memory, which fast matrix products need.
        lambda data, shape: np.frombuffer(data, "<f4").reshape(shape).astype(np.float32),
    ),
    "words": Encoding(
        lambda words: zlib.compress("".join(word + "\n" for word in words).encode()),
        _decode_words,
    ),
}
