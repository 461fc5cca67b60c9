"""Limits that keep a wrong file from filling the memory. docs/data.md states them."""

LONGEST_TEXT = 10_000_000  # characters
MOST_CLASSES = 5000
LARGEST_MODEL = 2**32  # bytes, unpacked
LARGEST_WORD_LIST = 2**27  # bytes, unpacked: a model's manifest, or its vocabulary
LARGEST_JSON = 500_000_000  # characters of one JSON document, which is read whole
