"""Tables on standard output."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from clue_tf.metrics import MEASURES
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


def print_scores(split: str, measure: str, scores: Any) -> None:
    rows = [
        [
            label,
            *(f"{value:.3f}" for value in (of["precision"], of["recall"], of["f1"])),
            f"{of['rows']:,}",
        ]
        for label, of in scores["classes"].items()
    ]
    print_table(["class", "precision", "recall", "F1", "rows"], rows, range(1, 5))
    name = f"{split} {MEASURES[measure]}".strip()
    ranks = (k for k in (1, 5) if f"precision_at_{k}" in scores)
    at_ranks = "".join(f"precision at {k} {scores[f'precision_at_{k}']:.3f}, " for k in ranks)
    print(
        f"\n{name[0].upper()}{name[1:]} {scores[measure]:.2%}, "
        f"macro F1 {scores['macro_f1']:.3f}, {at_ranks}"
        f"calibration error {scores['calibration_error']:.3f}, on {scores['rows']:,} rows"
    )
