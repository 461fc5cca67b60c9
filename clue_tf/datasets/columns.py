"""Finding the text and label columns of a table."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from statistics import median

import regex

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.header import Nested, count_names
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
_OR_ELSE = ", or add --no-header if that row is data."
# A letter and a space, or a few letters of a script that is written without spaces.
_PROSE = regex.compile(r"\p{L}\p{M}*\p{P}* | \p{L}|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{5}")


def likely_names(request: Request) -> set[str]:
    """The names, in lower case, by which a header can be told from other rows."""
    given = [columns for columns in (request.columns, request.trained_on) if columns]
    named = (name for columns in given for name in (*columns.text, columns.label) if name)
    own = (name.casefold() for name in named if not name.isdecimal())
    return {*_TITLES, *_BODIES, *_LABELS[0], *_LABELS[1], *own}


class ColumnFinder:
    """Finds columns by name, by number from 1, or where only one reading is possible.

    `sample` returns the table's first rows, which a pipe must then wait for.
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
        if not matches and name.isdecimal() and 1 <= int(name) <= len(self._header):
            return int(name) - 1
        if len(matches) != 1:
            raise self._error(f"has {'several columns' if matches else 'no column'} named {name!r}")
        return matches[0]

    def labels(self, request: Request, taken: Sequence[int] = ()) -> list[int]:
        """The column of labels, several of one name as Jira writes, or a 0/1 one for each class."""
        if request.columns.label:
            return self._all_named(request.columns.label)
        if request.trained_on and request.trained_on.label and self._has(request.trained_on.label):
            return self._all_named(request.trained_on.label)
        texts = [self.named(name) for name in request.columns.text] or self._among(_BODIES)
        others = self._others([*texts, *taken])
        # Prodigy lists the options that were chosen under `accept`.
        for names in (*_LABELS, ("accept",) * self._has("answer")):
            if candidates := [
                index for index in self._among(names) if index not in (*texts, *taken)
            ]:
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
        if len({self._header[index] for index in candidates}) == 1:
            return candidates
        candidates = [index for index in self._among(_LABEL_LISTS) if index in others]
        if len(candidates) != 1:
            raise self._error(
                "has no obvious label column", f"Name it with --label-column{_OR_ELSE}"
            )
        return candidates

    def texts(self, request: Request, taken: Sequence[int], *, is_labelled: bool) -> list[int]:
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
        if not titles and [self._keys[index] for index in bodies] == ["description"]:
            titles = [i for i in self._among(["summary"]) if i not in taken]  # as Jira has it
        if field == "title" and len(titles) == 1:
            return titles
        if not bodies:
            bodies = self._others([*taken, *titles])
            if not is_labelled and len(self._header) > 1:  # the labels must not pass for the text
                known = {
                    *chain(*_LABELS),
                    *_LABEL_LISTS,
                    ((trained and trained.label) or "").casefold(),
                }
                numbered = self._keys[0] == "1"  # and so without names to go by
                bodies = [index for index in bodies if numbered or self._keys[index] not in known]
            if titles or len(bodies) > 1:
                bodies = [index for index in bodies if self._is_prose(index)]
        chosen = bodies if field == "body" else titles + bodies
        if not chosen or len(titles) > 1 or len(bodies) > 1:
            raise self._error("has no obvious text column", f"Name it with --text-column{_OR_ELSE}")
        if field == "title" and not (trained and trained.field == "title"):
            raise self._error("has no title column", "Name it with --text-column.")
        if is_labelled and not trained and self._others([*chosen, *taken]):
            self._check_is_fullest(chosen, taken)
        return chosen

    def verdict(self, labels: Sequence[int]) -> int | None:
        """Prodigy's column that says whether a row's label was accepted."""
        for index in {*self._among(["answer"])} - {*labels}:
            if set() < {*self._values(index)} - {""} <= {"accept", "reject", "ignore"}:
                return index
        return None

    def has_known_name(self, request: Request, fewest: int = 1) -> bool:
        return count_names(self._header, likely_names(request) | {*_IDS[1:]}) >= fewest

    def check_is_header(self, request: Request, texts: Sequence[int]) -> None:
        """Refuse a first row that may be a text, which would otherwise get no answer."""
        if self.has_known_name(request):
            return
        for index in texts:
            name, values = self._header[index], self._values(index)
            is_name = re.fullmatch(r"[\w-]+", name, re.ASCII) and self._is_prose(index)
            usual = median(map(len, values or [""]))
            if len(name.split()) > 3 or (len(name) > 0.6 * usual and not is_name):
                raise ClueError(
                    f"{self._source} starts with {listing([name])}, which may be a text or a "
                    "column's name. Add --no-header, or name that column with --text-column."
                )

    def check_is_flat(self, texts: Sequence[int]) -> None:
        for index in texts:
            if any(isinstance(row[index], Nested) for row in self._sample()):
                problem = f"has objects, not texts, under {self._header[index]!r}"
                raise self._error(problem, "Save the text under a key of its own.")

    def _all_named(self, name: str) -> list[int]:
        same = [index for index, cell in enumerate(self._header) if cell == name.strip()]
        return same or [self.named(name)]

    def _check_is_fullest(self, chosen: list[int], taken: Sequence[int]) -> None:
        """A column with a usual name may hold only notes, beside the real text."""
        rows = [*zip(*map(self._values, chosen), strict=True)]
        if 3 * (filled := sum(map(any, rows))) <= 2 * len(rows):
            for index in filter(self._is_prose, self._others([*chosen, *taken])):
                if sum(map(bool, self._values(index))) > filled:
                    fuller, usual = self._header[index], self._header[chosen[-1]]
                    problem = f"has more text in {fuller!r} than in {usual!r}"
                    raise self._error(problem, "Name the columns to read with --text-column.")

    def _values(self, column: int) -> list[str]:
        return [row[column].strip() for row in self._sample()]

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
        values = {index: {*map(str.lower, self._values(index))} for index in others}
        flags = [index for index in others if values[index] <= FLAGS.keys()]
        rivals = [index for index in others if index not in flags and self._repeats(index)]
        rivals = [index for index in rivals if has_text or not self._is_prose(index)]
        return flags if sum(values[index] != {""} for index in flags) > 1 and not rivals else []

    def _repeats(self, column: int) -> bool:
        values = [*filter(None, self._values(column))]
        return 0 < len(set(values)) <= len(values) / 2

    def _is_prose(self, column: int) -> bool:
        values = [*filter(None, self._values(column))]
        return sum(bool(_PROSE.search(value)) for value in values) > len(values) / 2

    def _error(self, problem: str, advice: str = "") -> ClueError:
        return ClueError(
            f"{self._source} {problem}. Its columns are {listing(self._header)}. {advice}".rstrip()
        )
