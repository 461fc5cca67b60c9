"""Finding the text and label columns of a table."""

from collections.abc import Callable, Sequence

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.label_cells import FLAGS
from clue_tf.errors import ClueError, listing

_TITLES = ("title", "headline", "subject")
_BODIES = (
    *("text", "body", "content", "description", "review", "message", "comment"),
    *("sentence", "document", "tweet", "utterance"),
)
# The first group that matches is used, so `label` wins over a `category` beside it.
_LABELS = (("label", "labels"), ("class", "category", "target", "sentiment", "intent", "topic"))
_LABEL_LISTS = ("cats", "tags", "categories", "classes", "intents", "topics")  # a last resort
_IDS = ("", "id", "index", "unnamed: 0", "__index_level_0__")


def likely_names(request: Request) -> set[str]:
    """The names, in lower case, by which a header can be told from other rows."""
    given = [columns for columns in (request.columns, request.trained_on) if columns]
    named = (name for columns in given for name in (*columns.text, columns.label) if name)
    return {*_TITLES, *_BODIES, *_LABELS[0], *_LABELS[1], *(name.casefold() for name in named)}


class ColumnFinder:
    """Finds columns by name, in any letter case, or where only one reading is possible.

    `sample` returns the table's first rows, and is called only when the names do not decide.
    """

    def __init__(
        self, source: str, header: Sequence[str], sample: Callable[[], Sequence[Sequence[str]]]
    ) -> None:
        self._source = source
        self._header = header
        self._keys = [name.casefold() for name in header]
        self._sample = sample

    def named(self, name: str) -> int:
        exact = [index for index, cell in enumerate(self._header) if cell == name.strip()]
        matches = exact or self._among([name.strip().casefold()])
        if len(matches) != 1:
            raise self._error(f"has {'several columns' if matches else 'no column'} named {name!r}")
        return matches[0]

    def labels(self, request: Request) -> list[int]:
        """The column of labels, or else a 0/1 column for each class."""
        if request.columns.label:
            return [self.named(request.columns.label)]
        if request.trained_on and request.trained_on.label and self._has(request.trained_on.label):
            return [self.named(request.trained_on.label)]
        texts = [self.named(name) for name in request.columns.text] or self._among(_BODIES)
        others = self._others(texts)
        for names in _LABELS:
            if candidates := [index for index in self._among(names) if index not in texts]:
                break
        else:
            if flags := self._flags(others, has_text=bool(texts)):
                return flags
            candidates = others
            if len(candidates) > 1 or not texts or self._among(_TITLES):
                candidates = [index for index in candidates if self._repeats(index)]
        # A class may happen to be called "sentiment" or "topic".
        flags = self._flags(others, bool(texts)) if request.columns.multi_label else []
        if flags and {*candidates} <= {*flags}:
            return flags
        if len(candidates) != 1:
            candidates = [index for index in self._among(_LABEL_LISTS) if index in others]
        if len(candidates) != 1:
            raise self._error("has no obvious label column", "Name it with --label-column.")
        return candidates

    def texts(self, request: Request, taken: Sequence[int]) -> list[int]:
        """Return the text columns, title first."""
        if request.columns.text:
            chosen = [self.named(name) for name in request.columns.text]
            if {*taken} & {*chosen}:
                raise self._error("cannot have one column as both the text and the label")
            return chosen
        field, trained = request.columns.field, request.trained_on
        if (
            trained
            and trained.field == field
            and trained.text
            and all(map(self._has, trained.text))
        ):
            return [self.named(name) for name in trained.text]

        titles, bodies = (
            [i for i in self._among(names) if i not in taken] for names in (_TITLES, _BODIES)
        )
        if field == "title" and len(titles) == 1:
            return titles
        if not bodies:
            bodies = self._others([*taken, *titles])
            if titles or len(bodies) > 1:
                bodies = [index for index in bodies if self._is_prose(index)]
        chosen = bodies if field == "body" else titles + bodies
        if not chosen or len(titles) > 1 or len(bodies) > 1:
            raise self._error("has no obvious text column", "Name it with --text-column.")
        if field == "title" and not (trained and trained.field == "title"):
            raise self._error("has no title column", "Name it with --text-column.")
        return chosen

    def _has(self, name: str) -> bool:
        return name.casefold() in self._keys

    def _among(self, names: Sequence[str]) -> list[int]:
        return [index for index, key in enumerate(self._keys) if key in names]

    def _others(self, taken: Sequence[int]) -> list[int]:
        return [i for i, key in enumerate(self._keys) if key not in _IDS and i not in taken]

    def _flags(self, others: list[int], has_text: bool) -> list[int]:
        """The 0/1 columns, if there are several and no other column could be the label."""
        if len(others) < 2:
            return []
        values = {index: {row[index].lower() for row in self._sample()} for index in others}
        flags = [index for index in others if values[index] <= FLAGS.keys()]
        rivals = [index for index in others if index not in flags and self._repeats(index)]
        rivals = [index for index in rivals if has_text or not self._is_prose(index)]
        return flags if sum(values[index] != {""} for index in flags) > 1 and not rivals else []

    def _repeats(self, column: int) -> bool:
        values = [row[column] for row in self._sample() if row[column]]
        return 0 < len(set(values)) <= len(values) / 2

    def _is_prose(self, column: int) -> bool:
        values = [row[column] for row in self._sample()]
        return (
            sum(" " in value and value.lower() != value.upper() for value in values)
            > len(values) / 2
        )

    def _error(self, problem: str, advice: str = "") -> ClueError:
        return ClueError(
            f"{self._source} {problem}. Its first row must name the columns, and reads "
            f"{listing(self._header)}. {advice}".rstrip()
        )
