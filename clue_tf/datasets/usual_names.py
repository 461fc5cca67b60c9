"""The names that columns usually have, in lower case."""

from clue_tf.datasets.corpus import Request

TITLES = ("title", "headline", "subject")
BODIES = (
    *("text", "body", "content", "description", "review", "message", "comment"),
    *("sentence", "document", "tweet", "utterance"),
)
LABELS = ("label", "labels")
LABEL_SYNONYMS = ("class", "category", "target", "sentiment", "intent", "topic")
LABEL_LISTS = ("cats", "tags", "categories", "classes", "intents", "topics")  # a last resort
IDS = ("id", "index", "unnamed: 0", "__index_level_0__")


def likely_names(request: Request) -> set[str]:
    """The names by which a header can be told from other rows."""
    own: set[str] = set()
    for columns in filter(None, (request.columns, request.reference)):
        named = filter(None, (*columns.text, columns.label, *columns.label_columns))
        own.update(name.casefold() for name in named if not name.isdecimal())
    return {*TITLES, *BODIES, *LABELS, *LABEL_SYNONYMS, *own}
