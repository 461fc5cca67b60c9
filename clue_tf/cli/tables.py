"""Tables and scores on standard output."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from clue_tf.metrics import MEASURES
from clue_tf.metrics.estimates import Estimate, cell_of_score
from clue_tf.terminal import printable


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers: range) -> None:
    """Print rows as plain text. The columns in `numbers` are aligned to the right."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False, show_header=any(header))
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index in numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else 1000
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as capture:
        console.print(table)
    # Rich pads each line to the longest, which would wrap in a pager.
    print(re.sub(r"(?m) +$", "", capture.get()), end="")


def print_classes(classes: Mapping[str, Any]) -> None:
    """Print each class's precision, recall and F1, with their intervals."""
    rows = []
    for label, scores in classes.items():
        cells = [cell_of_score(scores, key) for key in ("precision", "recall", "f1")]
        rows.append([label, *cells, f"{scores['rows']:,}"])
    print_table(["class", "precision", "recall", "F1", "rows"], rows, range(1, 5))


def headline(split: str, measure: str, scores: Any) -> str:
    """Such as "Test accuracy 83% (95% interval 78 to 87) on 300 rows". `split` may be empty."""
    name = f"{split} {MEASURES[measure]}".strip()
    estimate = Estimate.of(scores, measure)
    return f"{name[0].upper()}{name[1:]} {estimate.in_full()} on {scores['rows']:,} rows"
