"""A manifest and named arrays in one checked file."""

import math
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.files import replacing
from clue_tf.limits import LARGEST_MODEL
from clue_tf.model_file.encodings import ENCODINGS, pack_json, unpack_json

FORMAT_VERSION = 1

_MAGIC = b"CLUE"
_HEADER = struct.Struct("<4sHI")  # magic, format version, bytes of manifest
_CHECKSUM = struct.Struct("<I")


class TooNewError(ClueError):
    def __init__(self, path: Path, what: str) -> None:
        super().__init__(f"{path} uses {what}, which this clue_tf does not know. Upgrade clue_tf.")


Arrays = dict[str, tuple[str, Any]]  # each name's encoding and value


def _blocks(manifest: dict[str, Any], arrays: Arrays) -> list[bytes | memoryview]:
    index, blocks = [], []
    for name, (encoding, value) in arrays.items():
        blocks.append(ENCODINGS[encoding].encode(value))
        shape = value.shape if isinstance(value, np.ndarray) else [len(value)]
        index.append([name, encoding, shape, len(blocks[-1])])
    packed = pack_json(manifest | {"arrays": index})
    return [_HEADER.pack(_MAGIC, FORMAT_VERSION, len(packed)), packed, *blocks]


def container_size(manifest: dict[str, Any], arrays: Arrays) -> int:
    return sum(map(len, _blocks(manifest, arrays))) + _CHECKSUM.size


def write_container(path: Path, manifest: dict[str, Any], arrays: Arrays) -> None:
    """Write atomically."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        checksum = 0
        for block in _blocks(manifest, arrays):
            file.write(block)
            checksum = zlib.crc32(block, checksum)
        file.write(_CHECKSUM.pack(checksum))


def read_container(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the manifest and the decoded arrays."""
    try:
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise ClueError(f"{path} is not a .clue model file.")
        _check_size(path, path.stat().st_size)
        content = memoryview(path.read_bytes())
    except OSError as error:
        raise ClueError(f"Cannot read the model {path}: {error.strerror}.") from error

    _, version, manifest_size = _HEADER.unpack_from(content)
    if version > FORMAT_VERSION:
        raise TooNewError(path, f"format version {version}")
    if _CHECKSUM.unpack(content[-_CHECKSUM.size :]) != (zlib.crc32(content[: -_CHECKSUM.size]),):
        raise ValueError("it was cut short or altered")

    offset = _HEADER.size + manifest_size
    manifest = unpack_json(content[_HEADER.size : offset])
    _check_size(
        path, sum(4 * abs(math.prod(map(int, shape))) for _, _, shape, _ in manifest["arrays"])
    )
    arrays = {}
    for name, encoding, shape, size in manifest["arrays"]:
        if encoding not in ENCODINGS:
            raise TooNewError(path, f"the encoding {encoding!r}")
        arrays[name] = ENCODINGS[encoding].decode(content[offset : offset + size], shape)
        offset += size
    return manifest | {"format_version": version}, arrays


def _check_size(path: Path, size: int) -> None:
    if size > LARGEST_MODEL:
        raise ClueError(f"{path} would take {size:,} bytes, over the limit of {LARGEST_MODEL:,}.")
