"""The names that columns usually have, in lower case."""

from collections.abc import Collection, Iterable

Names = Collection[str]

TITLES = ("title", "headline", "subject")
BODIES = (
    "text", "body", "content", "description", "review", "message", "comment", "sentence",
    "document", "tweet", "utterance",
)  # fmt: skip
LABELS = ("label", "labels")
LABEL_SYNONYMS = ("class", "category", "target", "sentiment", "intent", "topic")
LABEL_LISTS = ("cats", "tags", "categories", "classes", "intents", "topics")  # a last resort
IDS = ("id", "index", "unnamed: 0", "__index_level_0__")


def count_names(cells: Iterable[str], names: Names) -> int:
    """How many of `names` are among the cells, in any letter case and perhaps in quotes."""
    return len({cell.strip().strip('"').casefold() for cell in cells}.intersection(names))
