"""The CSV that `predict`, `suggest` and `audit` write, read back after somebody has edited it.

A cell that a spreadsheet would run as a formula is written with a leading apostrophe. Some
spreadsheets remove one leading apostrophe of any cell, and others keep it. So a text's own leading
apostrophes are doubled, and the text comes back the same either way.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from clue_tf.datasets.adapters.adapter import Adapter, with_cells
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import MISSING, Answers, Empty, Sheet
from clue_tf.datasets.usual_names import LABELS

_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?!\d+(\.\d+)?\s*\Z)|[\t\r]\s*\S")
# The columns beside `text` by which such a file is known.
_SIGNS = (("suggested",), ("probability", "note"), ("probabilities", "note"))


def guarded(cell: str) -> str:
    rest = cell.lstrip("'")
    own = len(cell) - len(rest)
    guard = 1 if _FORMULA.match(rest) else 0
    return "'" * (2 * own + guard) + rest


def unguarded(cell: str) -> str:
    if not cell.startswith("'"):
        return cell
    rest = cell.lstrip("'")
    written = len(cell) - len(rest)
    own = written // 2 if _FORMULA.match(rest) else (written + 1) // 2
    return "'" * own + rest


class OwnOutput(Adapter[Sheet]):
    def is_mine(self, source: Sheet, request: Request) -> bool:
        """Only a spreadsheet's formats, since JSON Lines and DataFrames have no guards."""
        return not source.is_typed and any(source.has("text", *names) for names in _SIGNS)

    def read(self, source: Sheet, request: Request) -> Sheet:
        sheet = with_cells(source, range(len(source.header)), unguarded)
        labels = [source.place(name) for name in LABELS if source.has(name)][:1]
        if not labels:
            return replace(sheet, has_whole_text=True)
        # We write [] where no label applies, so an empty cell is one that nobody has filled in.
        sheet = with_cells(sheet, labels, lambda cell: cell or MISSING)
        answers = Answers([source.header[labels[0]]], are_json=False, empty=Empty.NONE_APPLIES)
        return replace(sheet, has_whole_text=True, answers=answers)


def labels_unguarded(cells: Sequence[str], request: Request) -> Sequence[str]:
    """For labels that were copied out of such a file into any other."""
    kept = request.kept_labels()
    names = {
        cell: cell[1:].strip()
        for cell in set(cells)
        if cell.startswith("'") and _FORMULA.match(cell[1:]) and cell not in kept
    }
    return [names.get(cell, cell) for cell in cells] if names else cells
