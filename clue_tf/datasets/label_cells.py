"""What a table's label cells say: one class, several, none, or nothing at all."""

import ast
import json
import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.formats import FASTTEXT_LABEL
from clue_tf.datasets.header import MISSING
from clue_tf.errors import ClueError, listing
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL, Label, Task

log = logging.getLogger(__name__)

FLAGS = {
    "0": False,
    "0.": False,
    "0.0": False,
    "false": False,
    "1": True,
    "1.": True,
    "1.0": True,
    "true": True,
    "": False,
}

_ITEM = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|-?\d++(?:\.\d*+)?"""
# As Python and NumPy print them. NumPy leaves out the commas, which Python would take for one name.
_PRINTED = re.compile(rf"(?:\[|[({{](?=['\"]))\s*+(?:(?:{_ITEM})\s*+,?\s*+)*+[\])}}]|\(\)|set\(\)")
_UNQUOTED = re.compile(r"""\[([^][(){}'"]*)\]""")
_EXCEL_ERRORS = {
    "#N/A",
    "#REF!",
    "#VALUE!",
    "#NAME?",
    "#DIV/0!",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#CALC!",
}
_LIKELY_SEPARATORS = "|;,#"  # doccano joins with the last

Names = tuple[str, ...]


class Labels(NamedTuple):
    task: Task
    each: list[Label | None]  # None where the row is unlabelled
    note: str = ""


def labels_of_cells(source: str, column: str, cells: Sequence[str], request: Request) -> Labels:
    if errors := Counter(cell for cell in cells if cell in _EXCEL_ERRORS):
        count = f"{errors.total():,}"
        log.warning(
            "%s: %s rows with %s for a label are unlabelled.", source, count, listing(errors)
        )
        cells = [MISSING if cell in errors else cell for cell in cells]
    asked, distinct = request.columns, dict.fromkeys(filter(None, cells))
    if asked.multi_label is False and asked.separator:
        raise ClueError("A label separator gives several labels, and multi_label=false one.")
    lists = {} if asked.multi_label is False else _lists(source, distinct)
    if not (lists or asked.separator or asked.multi_label):
        _warn_of_separator(source, column, cells)
        return Labels(SINGLE_LABEL, [cell or None for cell in cells])
    names = {cell: _split(cell, asked.separator) for cell in distinct} | lists
    split = asked.separator and len(lists) < len(distinct)
    how = f", which are split at {asked.separator!r}" if split else ""
    # Where lists are written out, so is an empty one, and then an empty cell is a missing value.
    empty = None if lists or asked.empty_is_unlabelled else ()
    if not (lists or asked.separator):
        _warn_of_separator(source, column, cells)
    each = [names.get(cell, None if cell is MISSING else empty) for cell in cells]
    blanks = 0 if lists else sum(not cell and cell is not MISSING for cell in cells)
    return _of_task(source, each, request, how, blanks)


class Flags:
    """Reads a 0/1 column for each class, a row at a time, so that only the ones are kept."""

    def __init__(self, source: str, columns: Sequence[str]) -> None:
        self._source, self._columns, self._has_zeros = source, columns, False

    def read(self, cells: Sequence[str]) -> Names | None:
        """None if every cell is empty."""
        filled = {
            name: cell.lower() for name, cell in zip(self._columns, cells, strict=True) if cell
        }
        if wrong := [name for name, cell in filled.items() if cell not in FLAGS]:
            raise ClueError(
                f"{self._source} seems to have a 0/1 column for each label, but {wrong[0]!r} holds "
                f"{listing([filled[wrong[0]]])}. Mend that, or name one column with --label-column."
            )
        names = [name for name, cell in filled.items() if FLAGS[cell]]
        self._has_zeros |= len(names) < len(filled)
        return _tidy(names) if filled else None

    def labels(self, each: list[Names | None], request: Request) -> Labels:
        """Where zeros are written, a row without any is unlabelled. Otherwise it may be either."""
        blanks = 0 if self._has_zeros else each.count(None)
        if blanks and not request.columns.empty_is_unlabelled:
            each = [names or () for names in each]
        return _of_task(self._source, each, request, "", blanks)


def _of_task(
    source: str, each: list[Names | None], request: Request, how: str, blanks: int
) -> Labels:
    asked = request.columns
    others = [names for names in each if names is not None and len(names) != 1]
    if not (others or asked.multi_label or (asked.separator and not request.trained_on)):
        return Labels(SINGLE_LABEL, [names and names[0] for names in each])
    if not asked.multi_label and (request.trained_on or asked.multi_label is False):
        raise ClueError(
            f"A row of {source} has {len(others[0])} labels, but the model gives exactly one to "
            "each text. Train with --multi-label."
        )
    note = f"A text can have any number of labels{how}."
    if blanks and asked.empty_is_unlabelled:
        note += f" Rows with an empty cell are unlabelled: {blanks:,}."
        note += " Without --empty-is-unlabelled they would teach that no label applies."
    elif blanks:
        note += f" Rows with an empty cell are taken to have no label that applies: {blanks:,}."
        note += " If they have not been labelled yet, add --empty-is-unlabelled."
    return Labels(MULTI_LABEL, each, note)


def _split(cell: str, separator: str | None) -> Names:
    return _tidy(cell.split(separator) if separator else [cell])


def _tidy(names: Sequence[str]) -> Names:
    return tuple(sorted({name.strip().encode(errors="replace").decode() for name in names} - {""}))


def _lists(source: str, cells: dict[str, None]) -> dict[str, Names]:
    """The cells that are lists or objects, and their names."""
    if any(cell.count(FASTTEXT_LABEL) > 1 for cell in cells):
        return {cell: _tidy(re.split(rf",?\s*{FASTTEXT_LABEL}", cell)) for cell in cells}
    items = {cell: names for cell in cells if (names := _listed(source, cell)) is not None}
    sizes, values = {*map(len, items.values())}, {x.lower() for x in chain(*items.values())}
    if len(sizes) == 1 and max(sizes) > 1 and values <= FLAGS.keys():  # a 0 or 1 for each class
        items = {
            c: [str(n) for n, x in enumerate(row) if FLAGS[x.lower()]] for c, row in items.items()
        }
    found = {cell: _tidy(names) for cell, names in items.items()}
    # "[urgent]" may be a class's name, unless others such as "[a, b]" show that it is a list.
    plain = {cell: _UNQUOTED.fullmatch(cell) for cell in cells if cell not in found}
    if all(plain.values()) and (found or any("," in cell for cell in plain)):
        found |= {cell: _split(cell[1:-1], ",") for cell in plain}
    return found


def _listed(source: str, cell: str) -> list[str] | None:
    if cell[0] not in "[({" and cell != "set()":
        return None
    value = _parsed(cell)
    if isinstance(value, dict) and [*value] == ["choices"]:  # Label Studio's
        value = value["choices"]
    with suppress(ValueError, TypeError):
        if isinstance(value, dict):  # spaCy's `cats`
            return [str(name) for name, share in value.items() if float(share or 0) >= 0.5]
    if isinstance(value, list) and all(isinstance(each, str | int | float) for each in value):
        return [str(each) for each in value]
    if value is not None or re.match(r"""[\[{]\s*(['"\[{]|np\.)""", cell):
        raise ClueError(
            f'{source} has the label {listing([cell])}, which is no whole list such as ["a", "b"]. '
            "To take each cell as one class, as it is written, add --set multi_label=false."
        )
    return None


def _parsed(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(cell, parse_int=str, parse_float=str)  # numbers as written
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if _PRINTED.fullmatch(cell):
            items = re.findall(_ITEM, cell)
            return [ast.literal_eval(item) if item[0] in "'\"" else item for item in items]
        if cell.startswith("{'"):
            return ast.literal_eval(cell)
    return None


def _warn_of_separator(source: str, column: str, cells: Sequence[str]) -> None:
    """A class's name may hold such a mark, but then its parts are seldom in other classes too."""
    counts = Counter(cells)
    for mark in _LIKELY_SEPARATORS:
        joined = [cell for cell in counts if mark in cell.strip(mark)]
        parts = Counter(part for cell in counts for part in _split(cell, mark)) if joined else {}
        shared = any(parts[part] > 1 for cell in joined for part in _split(cell, mark))
        rows = sum(counts[cell] for cell in joined)
        if shared or (mark == "|" and 2 * rows > len(cells)):
            log.warning(
                "%s: %s cells of %r, such as %s, are each taken for one class. If they hold "
                "several labels, add --label-separator '%s'.",
                *(source, f"{rows:,}", column, listing(joined[:1]), mark),
            )
            return
