"""Limits that keep a wrong file from filling the memory. docs/reference/data.md states them."""

LONGEST_TEXT = 10_000_000  # characters
MOST_CLASSES = 5000
LARGEST_MODEL = 2**32  # bytes, unpacked
LARGEST_WORD_LIST = 2**27  # bytes, unpacked: a model's manifest, or its vocabulary
LARGEST_JSON = 500_000_000  # bytes of one JSON document, which is read whole
LARGEST_YAML = 20_000_000  # bytes of a file, and characters once its aliases are expanded
DEEPEST_YAML = 100  # levels of nesting
LARGEST_MAIL = 100_000_000  # bytes of one message, with its attachments
MOST_KEYS = 100_000  # different keys among the rows of a JSON file

# Of `clue-tf serve`. docs/guide/shipping.md states them.
LARGEST_REQUEST = 2**22  # bytes
MOST_TEXTS_A_REQUEST = 1000
MOST_LABELS_LISTED = 100_000  # texts × top_k
LONGEST_EXPLAINED = 10_000  # characters
MOST_REQUESTS_WAITING, MOST_TEXTS_WAITING, MOST_EXPLANATIONS_WAITING = 256, 10_000, 16
SECONDS_FOR_A_BODY = 20
