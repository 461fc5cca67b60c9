"""Writing CSV to standard output safely."""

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
from clue_tf.files import STANDARD_INPUT, display_name
from clue_tf.tasks.partial_label import PartialLabel
from clue_tf.terminal import printable


def check_output_is_no_input(source: Source) -> None:
    """Refuse to append output to its own input, which would be read again without end."""
    try:
        output = os.fstat(sys.stdout.fileno())
    except OSError:  # Standard output is not a file.
        return
    if not stat.S_ISREG(output.st_mode):
        return
    for part in map(Path, paths_of(source)):
        for path in files_in(part) if part.is_dir() else [part]:
            with suppress(OSError):  # Reading the file later will say what is wrong.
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
    """A value as text. Several labels become a JSON list, which training reads without any flag."""
    if isinstance(value, PartialLabel):  # A list would deny the classes that are left unknown.
        decided = {name: int(name in value) for name in sorted(value.known)}
        return json.dumps(decided, ensure_ascii=False)
    if isinstance(value, list | tuple):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6f}"
    return "" if value is None else str(value)


def print_csv_rows(rows: Iterable[Iterable[str]]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(_as_text, row) for row in rows)


def print_csv(table: Any) -> None:
    """Print a DataFrame, without its index."""
    print_csv_rows([table.columns])
    print_csv_rows(map(cell_of, row) for row in table.itertuples(index=False))
