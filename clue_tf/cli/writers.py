"""Predictions and tables on standard output, as CSV or JSON Lines."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable
from typing import Any

from clue_tf.files import json_line
from clue_tf.runtime.answers import Answer, OneLabel
from clue_tf.terminal import printable

_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?!\d+(\.\d+)?\Z)|[\t\r]")


Rows = Iterable[tuple[list[str], Answer]]  # each with its ids


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula, and a terminal from obeying it."""
    cell = "'" + cell if _FORMULA.match(cell) else cell
    # Before Python 3.13, the writer would leave a lone carriage return unquoted.
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return printable(cell) if sys.stdout.isatty() else cell


def cell_of(value: object) -> str:
    """Several labels become a JSON list, which training reads without any flag."""
    if isinstance(value, list | tuple):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6f}"
    return "" if value is None else str(value)


def print_csv(table: Any) -> None:
    """A DataFrame, without its index."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(table.columns)
    writer.writerows([_as_text(cell_of(x)) for x in row] for row in table.itertuples(index=False))


class CsvWriter:
    def __init__(self, layout: OneLabel, ids: list[str], top_k: int) -> None:
        self._layout, self._writer = layout, csv.writer(sys.stdout, lineterminator="\n")
        self._writer.writerow([*ids, "text", *layout.header(top_k), "note"])

    def write(self, rows: Rows) -> None:
        for ids, answer in rows:
            cells = (*ids, answer.text, *self._layout.cells(answer), answer.note)
            self._writer.writerow(map(_as_text, cells))


class JsonLinesWriter:
    def __init__(self, layout: OneLabel, ids: list[str]) -> None:
        self._layout, self._ids = layout, ids

    def write(self, rows: Rows) -> None:
        for ids, answer in rows:
            named: dict[str, object] = dict(zip(self._ids, ids, strict=False))
            sys.stdout.write(json_line(named | self._layout.record(answer)))
