"""Writing CSV to standard output safely."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from clue_tf.datasets.folders import files_in
from clue_tf.datasets.sources import Source, paths_of
from clue_tf.errors import ClueError
from clue_tf.files import STANDARD_INPUT, display_name
from clue_tf.spreadsheets import csv_bytes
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


def print_csv(table: Any) -> None:
    """Print a DataFrame, without its index."""
    lines = csv_bytes(table).decode()
    sys.stdout.write(printable(lines) if sys.stdout.isatty() else lines)
