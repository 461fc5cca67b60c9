"""The CSV that `predict`, `suggest`, `audit` and `discover` write, read back after any edits.

A cell that a spreadsheet would run as a formula is written with a leading apostrophe. Some
spreadsheets remove one leading apostrophe of any cell, and others keep it. So a text's own leading
apostrophes are doubled, and the text comes back the same either way.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from clue_tf.datasets.cells import MISSING
from clue_tf.datasets.corpus import Empty, Request
from clue_tf.datasets.sheet import Answers, Sheet
from clue_tf.datasets.usual_names import LABELS

_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?!\d+(\.\d+)?\s*\Z)|[\t\r]\s*\S")
# The columns beside `text` by which such a file is known.
_OF_GROUPS = ("group", "name", "probability")
_SIGNS = (("suggested",), ("probability", "note"), ("probabilities", "note"), _OF_GROUPS)


def guarded(cell: str) -> str:
    """The cell as we write it, so that a spreadsheet does not run it."""
    rest = cell.lstrip("'")
    own = len(cell) - len(rest)
    guard = 1 if _FORMULA.match(rest) else 0
    return "'" * (2 * own + guard) + rest


def unguarded(cell: str) -> str:
    """Undo `guarded`, whether or not a spreadsheet has removed one apostrophe since."""
    if not cell.startswith("'"):
        return cell
    rest = cell.lstrip("'")
    written = len(cell) - len(rest)
    own = written // 2 if _FORMULA.match(rest) else (written + 1) // 2
    return "'" * own + rest


def read(sheet: Sheet, request: Request) -> Sheet | None:
    if not any(sheet.has("text", *names) for names in _SIGNS):
        return None
    # `audit` lists every row, with a score. `suggest` lists only those that it chose.
    is_chosen = sheet.has("suggested") and not sheet.has("score")
    sheet = replace(sheet, is_fair_sample=not (is_chosen or sheet.has(*_OF_GROUPS)))
    if sheet.has(*_OF_GROUPS) and not any(map(sheet.has, LABELS)):
        sheet = replace(sheet, answers=Answers([]))  # a group's name is no label, unless asked for
    if sheet.is_typed:  # we add no apostrophes to JSON Lines or DataFrames
        return None if sheet.is_fair_sample else sheet
    sheet = replace(sheet.with_cells(range(len(sheet.header)), unguarded), has_whole_text=True)
    labels = [sheet.place(name) for name in LABELS if sheet.has(name)][:1]
    if not labels:
        return sheet
    # We write [] where no label applies, so an empty cell is one that nobody has filled in.
    answers = Answers([sheet.header[labels[0]]], are_json=False, empty=Empty.NONE_APPLIES)
    return replace(sheet.with_cells(labels, lambda cell: cell or MISSING), answers=answers)


def labels_unguarded(cells: Sequence[str], request: Request) -> Sequence[str]:
    """Remove the apostrophe from labels that were copied out of our CSV into another file."""
    kept = request.kept_labels()
    names = {
        cell: cell[1:].strip()
        for cell in set(cells)
        if cell.startswith("'") and _FORMULA.match(cell[1:]) and cell not in kept
    }
    return [names.get(cell, cell) for cell in cells] if names else cells
