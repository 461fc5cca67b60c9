"""Telling whether two texts are the same, apart from their case and spacing."""

from hashlib import blake2b

import numpy as np

from clue_tf.text.sequences import Integers
from clue_tf.text.tokenizer import normalise


def digests(texts: list[str], salt: int = 0) -> Integers:
    """A 64-bit hash of each text. Stored runs and models hold these, so they must not change."""
    return np.fromiter((_digest(text, salt) for text in texts), np.uint64, len(texts))


def _digest(text: str, salt: int) -> int:
    canonical = " ".join(normalise(text).split()).encode(errors="replace")
    return int.from_bytes(blake2b(canonical, digest_size=8, salt=salt.to_bytes(8)).digest())
