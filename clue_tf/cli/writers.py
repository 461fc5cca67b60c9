"""Predictions and tables on standard output, as CSV or JSON Lines."""

import csv
import json
import math
import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from clue_tf.datasets.adapters.own_output import guarded
from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.folders import files_in
from clue_tf.datasets.sources import Source, paths_of
from clue_tf.errors import ClueError
from clue_tf.files import STANDARD_INPUT, display_name, json_line
from clue_tf.runtime.answers import Answer, OneLabel
from clue_tf.tasks.partial_label import PartialLabel
from clue_tf.terminal import printable

Rows = Iterable[tuple[list[str], Answer]]  # each with its ids


def check_output_is_no_input(source: Source) -> None:
    """Output that is appended to its own input spoils that file, and is read again without end."""
    try:
        output = os.fstat(sys.stdout.fileno())
    except OSError:  # it is no file at all
        return
    if not stat.S_ISREG(output.st_mode):
        return
    for part in map(Path, paths_of(source)):
        for path in files_in(part) if part.is_dir() else [part]:
            with suppress(OSError):  # reading it will say what is wrong
                own = os.fstat(sys.stdin.fileno()) if path == STANDARD_INPUT else path.stat()
                if os.path.samestat(own, output):
                    raise ClueError(
                        f"The output goes to {display_name(path)}, which is also read. Send it "
                        "to another file."
                    )


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula, and a terminal from obeying it."""
    # Before Python 3.13, the writer would leave a lone carriage return unquoted.
    cell = guarded(well_formed(cell).replace("\r\n", "\n").replace("\r", "\n"))
    return printable(cell) if sys.stdout.isatty() else cell


def cell_of(value: object) -> str:
    """Several labels become a JSON list, which training reads without any flag."""
    if isinstance(value, PartialLabel):  # a list would deny the classes that it leaves unknown
        decided = {name: int(name in value) for name in sorted(value.known)}
        return json.dumps(decided, ensure_ascii=False)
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
