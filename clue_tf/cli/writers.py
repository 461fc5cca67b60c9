"""Predictions on standard output, as CSV or JSON Lines."""

import csv
import re
import sys
from collections.abc import Iterable

from clue_tf.files import json_line
from clue_tf.runtime.answers import Answer, OneLabel
from clue_tf.terminal import printable

_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?!\d+(\.\d+)?\Z)|[\t\r]")


Rows = Iterable[tuple[list[str], Answer]]  # each with its ids


class CsvWriter:
    def __init__(self, layout: OneLabel, ids: list[str], top_k: int) -> None:
        self._layout, self._writer = layout, csv.writer(sys.stdout, lineterminator="\n")
        self._to_terminal = sys.stdout.isatty()
        self._writer.writerow([*ids, "text", *layout.header(top_k), "note"])

    def write(self, rows: Rows) -> None:
        for ids, answer in rows:
            cells = (*ids, answer.text, *self._layout.cells(answer), answer.note)
            self._writer.writerow(map(self._as_text, cells))

    def _as_text(self, cell: str) -> str:
        """Keep a spreadsheet from running a cell as a formula, and a terminal from obeying it."""
        cell = "'" + cell if _FORMULA.match(cell) else cell
        # Before Python 3.13, the writer would leave a lone carriage return unquoted.
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
        return printable(cell) if self._to_terminal else cell


class JsonLinesWriter:
    def __init__(self, layout: OneLabel, ids: list[str]) -> None:
        self._layout, self._ids = layout, ids

    def write(self, rows: Rows) -> None:
        for ids, answer in rows:
            named: dict[str, object] = dict(zip(self._ids, ids, strict=False))
            sys.stdout.write(json_line(named | self._layout.record(answer)))
