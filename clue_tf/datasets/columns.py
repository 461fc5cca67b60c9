"""A table's columns, as the finders of its text and of its labels see them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, islice

import regex

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.header import count_names
from clue_tf.datasets.sheet import SAMPLE_ROWS, Row, Sheet
from clue_tf.datasets.usual_names import IDS, likely_names
from clue_tf.errors import ClueError, listing

OR_ELSE = ", or add --no-header if that row is data."
_CELLS_TO_JUDGE = 20
# A letter and a space, or a few letters of a script that is written without spaces.
_PROSE = regex.compile(r"\p{L}\p{M}*\p{P}* | \p{L}|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{5}")


class Header:
    """A sheet's columns, by their names and by their first cells."""

    def __init__(self, sheet: Sheet, request: Request) -> None:
        self.sheet, self.request, self.names = sheet, request, sheet.header
        self.keys = [name.casefold() for name in sheet.header]

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows, which a pipe must then wait for."""
        rows = [*islice(self.sheet.rows, SAMPLE_ROWS)]
        self.sheet.rows = chain(tuple(rows), self.sheet.rows)
        return rows

    def sample_further(self, columns: Iterable[int]) -> None:
        """Add rows that fill those columns which are empty so far, as if labelling began late."""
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
        exact = [index for index, cell in enumerate(self.names) if cell == name.strip()]
        matches = exact or self.among([name.strip().casefold()])
        if not matches and name.isdecimal() and 1 <= int(name) <= len(self.names):
            return [int(name) - 1]
        return matches

    def has(self, name: str) -> bool:
        return name.casefold() in self.keys

    def has_known_name(self, fewest: int = 1) -> bool:
        return count_names(self.names, likely_names(self.request) | {*IDS}) >= fewest

    def among(self, names: Sequence[str], but: Sequence[int] = ()) -> list[int]:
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
        values = [*filter(None, self.values(column))]
        return 0 < len(set(values)) <= len(values) / 2

    def is_prose(self, column: int) -> bool:
        values = [*filter(None, self.values(column))]
        return sum(bool(_PROSE.search(value)) for value in values) > len(values) / 2

    def error(self, problem: str, advice: str = "", kind: type[ClueError] = ClueError) -> ClueError:
        columns = listing(self.names)
        return kind(f"{self.sheet.name} {problem}. Its columns are {columns}. {advice}".rstrip())
