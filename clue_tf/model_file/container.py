"""The bytes of a `.clue` file: a header, a JSON manifest, named arrays and a checksum."""

import math
import struct
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.limits import LARGEST_MODEL
from clue_tf.model_file.encodings import ENCODINGS, pack_json, unpack_json

FORMAT_VERSION = 3

_MAGIC = b"CLUE"
_HEADER = struct.Struct("<4sHI")  # magic, format version, bytes of manifest
_CHECKSUM = struct.Struct("<I")


class StoredArray(NamedTuple):
    encoding: str  # a key of `ENCODINGS`
    value: Any  # an array, or a list of words
    size: int = 0  # its bytes in the file, once that has been read


Arrays = dict[str, StoredArray]


class TooNewError(Exception):
    """The file uses something from a later release. The message says what."""


def pack(manifest: dict[str, Any], arrays: Arrays) -> bytes:
    index, blocks = [], []
    for name, (encoding, value, _) in arrays.items():
        blocks.append(ENCODINGS[encoding].encode(value))
        shape = value.shape if isinstance(value, np.ndarray) else [len(value)]
        index.append([name, encoding, shape, len(blocks[-1])])
    packed = pack_json(manifest | {"arrays": index})
    body = b"".join([_HEADER.pack(_MAGIC, FORMAT_VERSION, len(packed)), packed, *blocks])
    return body + _CHECKSUM.pack(zlib.crc32(body))


def read_bytes(path: Path) -> bytes:
    """Refuse a file of another kind, or a huge one, before reading all of it."""
    try:
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise ClueError(f"{path} is not a .clue model file.")
        if path.stat().st_size > LARGEST_MODEL:
            raise ClueError(f"{path} is over the limit of {LARGEST_MODEL:,} bytes.")
        return path.read_bytes()
    except OSError as error:
        raise ClueError(f"Cannot read the model {path}: {error.strerror}.") from error


def unpack(packed: bytes) -> tuple[int, dict[str, Any], Arrays]:
    """Return the format version, the manifest and the decoded arrays."""
    content = memoryview(packed)
    magic, version, manifest_size = _HEADER.unpack_from(content)
    if magic == _MAGIC and version > FORMAT_VERSION:
        raise TooNewError(f"format version {version}")
    if _CHECKSUM.unpack(content[-_CHECKSUM.size :]) != (zlib.crc32(content[: -_CHECKSUM.size]),):
        raise ValueError("it was cut short or altered")

    offset = _HEADER.size + manifest_size
    manifest = unpack_json(content[_HEADER.size : offset])
    _check_shapes([shape for _, _, shape, _ in manifest["arrays"]])
    arrays = {}
    for name, encoding, shape, size in manifest["arrays"]:
        if encoding not in ENCODINGS:
            raise TooNewError(f"the encoding {encoding!r}")
        value = ENCODINGS[encoding].decode(content[offset : offset + size], shape)
        arrays[name] = StoredArray(encoding, value, size)
        offset += size
    return version, manifest, arrays


def _check_shapes(shapes: list[list[int]]) -> None:
    for shape in shapes:
        if len(shape) > 4 or not all(type(n) is int and 0 <= n <= LARGEST_MODEL for n in shape):
            raise ValueError("an array has an impossible shape")
    # A side of length 0 counts as 1, because the other sides of an empty array can still decide
    # how much memory prediction takes.
    if sum(4 * math.prod(filter(None, shape)) for shape in shapes) > LARGEST_MODEL:
        raise ValueError(f"its arrays would be over the limit of {LARGEST_MODEL:,} bytes")
