"""Writing CSV whose cells a spreadsheet shows as text, and never runs as formulas."""

import csv
import io
import json
import math
from collections.abc import Iterable
from typing import Any

from clue_tf.datasets.adapters.own_output import guarded
from clue_tf.datasets.cells import well_formed
from clue_tf.tasks.partial_label import PartialLabel


def as_text(cell: str) -> str:
    # Before Python 3.13, the writer would leave a lone carriage return unquoted.
    return guarded(well_formed(cell).replace("\r\n", "\n").replace("\r", "\n"))


def cell_of(value: object) -> str:
    """A value as text. Several labels become a JSON list, which training reads without any flag."""
    if isinstance(value, PartialLabel):  # A list would deny the classes that are left unknown.
        decided = {name: int(name in value) for name in sorted(value.known)}
        return json.dumps(decided, ensure_ascii=False)
    if isinstance(value, list | tuple):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6f}"
    return "" if value is None else str(value)


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    lines = io.StringIO()
    cells = ([as_text(cell_of(value)) for value in row] for row in rows)
    csv.writer(lines, lineterminator="\n").writerows(cells)
    return lines.getvalue()


def csv_bytes(table: Any) -> bytes:
    """A DataFrame, without its index."""
    return csv_lines([table.columns, *table.itertuples(index=False)]).encode()
