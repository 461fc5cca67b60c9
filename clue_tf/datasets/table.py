"""A user's table, of any format: what its columns hold, and which of them are its text."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import Any

import regex

from clue_tf.datasets.adapters import format_of, is_named_as_table, sheet_of
from clue_tf.datasets.cells import Nested, well_formed
from clue_tf.datasets.corpus import Request, join
from clue_tf.datasets.sheet import SAMPLE_ROWS, Row, Spilled
from clue_tf.datasets.usual_names import (
    BODIES,
    IDS,
    LABEL_LISTS,
    LABEL_SYNONYMS,
    LABELS,
    TITLES,
    count_names,
)
from clue_tf.errors import ClueError, listing
from clue_tf.files import read_lines
from clue_tf.text.features import TextWithFeatures

log = logging.getLogger(__name__)

Texts = Iterator[tuple[list[str], str]]  # each row's ids and any kept cells, and its text

OR_ELSE = ", or add --no-header if that row is data."
_CELLS_TO_JUDGE = 20
# A letter and a space, or a few letters of a script that is written without spaces.
_PROSE = regex.compile(r"\p{L}\p{M}*\p{P}* | \p{L}|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{5}")


class Table:
    """Whatever the adapters read. Columns go by their places, and rows can be read only once."""

    def __init__(self, source: Any, request: Request) -> None:
        self.request, self.sheet = request, sheet_of(source, request)
        self.name, self.names = self.sheet.name, self.sheet.header
        self.keys = [name.casefold() for name in self.names]
        self._text: list[int] = []
        self._features: dict[str, int] = {}
        self._row_number = 0

    @property
    def text_columns(self) -> tuple[str, ...]:
        return tuple(self.names[index] for index in self._text)

    @property
    def layout(self) -> str:
        return f"{self.sheet.format}, with the text in {listing(self.text_columns)}"

    def texts(self, id_columns: Sequence[str] = (), kept_columns: Sequence[str] = ()) -> Texts:
        """Each row's ids and kept cells, and its text, even if the row is blank."""
        ids, kept = ([*map(self.named, names)] for names in (id_columns, kept_columns))
        self.choose_text([] if self.request.columns.text else ids, is_labelled=False)
        if self.request.header and not self.sheet.is_typed:
            _check_is_header(self, self._text)
        return (
            ([*(row[at].strip() for at in ids), *(row[at] for at in kept)], self.text_of(row))
            for row in self.rows()
        )

    def choose_text(self, taken: list[int], *, is_labelled: bool = True) -> None:
        """Find the text among the columns that are not `taken`. This must precede `rows`."""
        self._features = {name: self.named(name) for name in self.request.columns.features}
        is_named = bool(self.request.columns.text)
        self._text = _text_columns(
            self, taken if is_named else [*taken, *self._features.values()], is_labelled
        )

    def rows(self) -> Iterator[Row]:
        """Cells past the header are joined to the last column if that is text, or else refused."""
        last = max((index for index, name in enumerate(self.names) if name), default=0)
        has_warned = False
        for row in self.sheet.rows:
            self._row_number += 1
            if isinstance(row, Spilled) and not has_warned:
                if last not in self._text:
                    raise row.error(self.names)
                log.warning(
                    "%s. Cells that spilled past the header are joined to the text.", row.problem
                )
                has_warned = True
            yield row

    def text_of(self, row: Row) -> str:
        """Of the row that `rows` has just given. It carries the row's feature columns, if any."""
        text = join([row[index].strip() for index in self._text])
        if not self._features:
            return text
        cells = {
            name: well_formed(str(row[index]).strip()) for name, index in self._features.items()
        }
        return TextWithFeatures.of(text, cells, self.place)

    @property
    def place(self) -> str:
        """The row that `rows` has just given, for a message."""
        return f"{self.name}, row {self._row_number},"

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows. Unlike `Sheet.first_rows`, this raises the error of a broken one, since
        no column should be guessed from a sample that was cut short.
        """
        rows = [*islice(self.sheet.rows, SAMPLE_ROWS)]
        self.sheet.rows = chain(tuple(rows), self.sheet.rows)
        return rows

    def sample_further(self, columns: Iterable[int]) -> None:
        """Add later rows to the sample for any of `columns` that is empty in it.

        Such a column may still hold the labels, if labelling began late in the file.
        """
        lacking = {column: _CELLS_TO_JUDGE for column in columns if not any(self.values(column))}
        if not lacking or len(self.sample) < SAMPLE_ROWS:
            return
        passed = []
        for row in self.sheet.rows:
            passed.append(row)
            filled = [column for column in lacking if row[column].strip()]
            if filled:
                self.sample.append(row)
            for column in filled:
                lacking[column] -= 1
                if not lacking[column]:
                    del lacking[column]
            if not lacking:
                break
        self.sheet.rows = chain(passed, self.sheet.rows)

    def named(self, name: str) -> int:
        """The place of a column that is given by its name, or by its number from 1."""
        if len(matches := self.matching(name)) != 1:
            raise self.error(f"has {'several columns' if matches else 'no column'} named {name!r}")
        return matches[0]

    def matching(self, name: str) -> list[int]:
        """The columns with exactly this name, or else in any letter case, or else this number."""
        exact = [index for index, cell in enumerate(self.names) if cell == name.strip()]
        matches = exact or self.among([name.strip().casefold()])
        if not matches and name.isdecimal() and 1 <= int(name) <= len(self.names):
            return [int(name) - 1]
        return matches

    def has_known_name(self, fewest: int = 1) -> bool:
        return count_names(self.names, self.request.likely_names() | {*IDS}) >= fewest

    def among(self, names: Sequence[str], but: Sequence[int] = ()) -> list[int]:
        """The columns that have one of these names, except those in `but`."""
        return [i for i, key in enumerate(self.keys) if key in names and i not in but]

    def others(self, taken: Sequence[int]) -> list[int]:
        """The columns that are not taken, and hold neither ids nor a tool's answers."""
        answers = self.sheet.answers.columns if self.sheet.answers else ()
        return [
            index
            for index, key in enumerate(self.keys)
            if key and key not in IDS and index not in taken and self.names[index] not in answers
        ]

    def values(self, column: int) -> list[str]:
        return [row[column].strip() for row in self.sample]

    def repeats(self, column: int) -> bool:
        """Whether the column's values occur twice or more on average, as classes do."""
        values = [*filter(None, self.values(column))]
        return 0 < len(set(values)) <= len(values) / 2

    def is_prose(self, column: int) -> bool:
        values = [*filter(None, self.values(column))]
        return sum(bool(_PROSE.search(value)) for value in values) > len(values) / 2

    def error(self, problem: str, advice: str = "", kind: type[ClueError] = ClueError) -> ClueError:
        columns = listing(self.names)
        return kind(f"{self.name} {problem}. Its columns are {columns}. {advice}".rstrip())


def table_or_lines(
    source: Any, request: Request, id_columns: Sequence[str] = (), kept_columns: Sequence[str] = ()
) -> tuple[str, Texts]:
    """Read a table, or a file with a text a line. Return its layout in words, and its texts."""
    is_named = id_columns or kept_columns or request.columns.text or request.columns.features
    if is_named or not isinstance(source, Path) or is_table(source, request):
        table = Table(source, request)
        texts = table.texts(id_columns, kept_columns)
        return table.layout, texts
    lines = read_lines(source, request.encoding)
    return "a text a line", (([], line.rstrip("\r\n")) for line in lines)


def is_table(path: Path, request: Request) -> bool:
    if path.is_dir() or is_named_as_table(path) or format_of(path, request):
        return True
    if not (request.header and path.is_file()):
        return False
    # Excel saves a table as .txt. One known name after a comma could still be a sentence.
    line, names = next(read_lines(path, request.encoding), ""), request.likely_names()
    fewest = {"\t": 1, ",": 2, ";": 2}
    return any(
        mark in line and count_names(line.split(mark), names) >= count
        for mark, count in fewest.items()
    )


def _text_columns(table: Table, taken: Sequence[int], is_labelled: bool) -> list[int]:
    """Those that the user names, else the model's, else the usual ones. The title comes first."""
    request, trained = table.request, table.request.reference
    if request.columns.text:
        chosen = [table.named(name) for name in request.columns.text]
        if {*taken} & {*chosen}:
            raise table.error("cannot have one column as both the text and the label")
        return chosen
    wanted = trained.text if trained and trained.field == request.columns.field else ()
    if wanted and table.sheet.has(*wanted):
        chosen = [table.named(name) for name in wanted]
    else:
        chosen = _usual_texts(table, taken, is_labelled)
        if wanted and request.trained_on:
            _check_stand_in(table, wanted, chosen, taken)
        if is_labelled and not (request.trained_on or table.sheet.has_whole_text):
            _check_is_fullest(table, chosen, taken)
    if table.sheet.is_typed:
        _check_is_flat(table, chosen)
    return chosen


def _usual_texts(table: Table, taken: Sequence[int], is_labelled: bool) -> list[int]:
    """A title and a body with usual names or, failing that, the only column that could be one."""
    field, trained = table.request.columns.field, table.request.reference
    titles, bodies = table.among(TITLES, but=taken), table.among(BODIES, but=taken)
    if not titles and [table.keys[index] for index in bodies] == ["description"]:
        titles = table.among(["summary"], but=taken)  # as in Jira
    if field == "title" and len(titles) == 1:
        return titles
    if not bodies:
        bodies = table.others([*taken, *titles])
        has_names = table.keys[0] != "1"  # without a header, the columns are numbered
        if not is_labelled and len(table.names) > 1 and has_names:
            bodies = [index for index in bodies if index not in _likely_labels(table)]
        if titles or len(bodies) > 1:
            bodies = [index for index in bodies if table.is_prose(index)]
    chosen = bodies if field == "body" else titles + bodies
    if not chosen or len(titles) > 1 or len(bodies) > 1:
        raise table.error("has no obvious text column", f"Name it with --text-column{OR_ELSE}")
    if field == "title" and not (trained and trained.field == "title"):
        raise table.error("has no title column", "Name it with --text-column.")
    return chosen


def _likely_labels(table: Table) -> list[int]:
    trained = table.request.reference
    own = [trained.label.casefold()] if trained and trained.label else []
    return table.among([*LABELS, *LABEL_SYNONYMS, *LABEL_LISTS, *own])


def _check_stand_in(
    table: Table, wanted: Sequence[str], chosen: list[int], taken: Sequence[int]
) -> None:
    """A model must not be given only a part of the text that it was trained on, or another text.

    Columns of other names may stand in for its own, if they are as many and there is no choice.
    """
    if table.sheet.has_whole_text:
        return
    missing = [name for name in wanted if not table.sheet.has(name)]
    stand_ins = [index for index in chosen if table.keys[index] not in map(str.casefold, wanted)]
    is_title = [name.casefold() in TITLES for name in missing]
    are_alike = is_title == [table.keys[index] in TITLES for index in stand_ins]
    if len(chosen) == len(wanted) and are_alike and not table.sheet.has_exact_names:
        rivals = table.others([*chosen, *taken, *_likely_labels(table)])
        if not any(table.is_prose(index) and not table.repeats(index) for index in rivals):
            return
    advice = "Add that, or name the columns to read with --text-column."
    if table.sheet.has_exact_names:
        advice = "Add that, or rename a column."
    raise table.error(f"lacks {listing(missing)}, which the model was trained on", advice)


def _check_is_fullest(table: Table, chosen: list[int], taken: Sequence[int]) -> None:
    """Refuse a column that is often empty beside a fuller one. It may hold only notes."""
    if not (others := table.others([*chosen, *taken])):
        return
    rows = [*zip(*map(table.values, chosen), strict=True)]
    filled = sum(map(any, rows))
    if 3 * filled > 2 * len(rows):
        return
    for index in filter(table.is_prose, others):
        if sum(map(bool, table.values(index))) > filled:
            problem = f"has more text in {table.names[index]!r} than in {table.names[chosen[-1]]!r}"
            raise table.error(problem, "Name the columns to read with --text-column.")


def _check_is_flat(table: Table, texts: Sequence[int]) -> None:
    for index in texts:
        if any(isinstance(row[index], Nested) for row in table.sample):
            problem = f"has objects, not texts, under {table.names[index]!r}"
            raise table.error(problem, "Save the text under a key of its own.")


def _check_is_header(table: Table, texts: Sequence[int]) -> None:
    """Refuse a first row that may be a text, which would otherwise get no answer."""
    if table.has_known_name():
        return
    for index in texts:
        name, values = table.names[index], table.values(index)
        is_name = re.fullmatch(r"[\w-]+", name, re.ASCII) and table.is_prose(index)
        usual = median(map(len, values or [""]))
        if len(name.split()) > 3 or (len(name) > 0.6 * usual and not is_name):
            raise ClueError(
                f"{table.name} starts with {listing([name])}, which may be a text or a "
                "column's name. Add --no-header, or name that column with --text-column."
            )
