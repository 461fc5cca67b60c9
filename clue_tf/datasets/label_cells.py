"""What a table's label cells say: one class, several, none, or nothing at all."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from clue_tf.datasets.cells import collection_in, well_formed
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import MISSING, Empty
from clue_tf.errors import ClueError, listing
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL, Label, Task
from clue_tf.tasks.partial_label import PartialLabel

log = logging.getLogger(__name__)

# As spreadsheets format the numbers 0 and 1.
_DECIMALS = ("", ".", ".0", ".00", ",0", ",00", "e+00", ".00e+00")
FLAGS = {"false": False, "true": True} | {
    digit + decimals: digit == "1" for digit in "01" for decimals in _DECIMALS
}

# What programs and spreadsheets write for a missing value. `NA` and `None` are left out, since
# they are often the names of classes.
_NO_VALUE = re.compile(
    r"nan|NaN|NaT|<NA>|null|NULL|undefined|\\N|\[object Object\]|Err:\d+"
    r"|#N/A|#NV|#(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!|#NAME\?"
)
_NO_FLAG = ("", "na", "n/a", "none", "?")
_UNQUOTED = re.compile(r"""\[([^][(){}'"]*)\]""")
_LIKELY_SEPARATORS = "|;,#"
_ANY_NUMBER = "A text can have any number of labels"

Names = tuple[str, ...]


class Labels(NamedTuple):
    """The task is that of the cells' form. Lists of one class each may yet be single labels."""

    task: Task
    each: Sequence[Label | None]  # None where the row is unlabelled
    note: str = ""  # holds if the task does
    empty: Empty = Empty.NONE_APPLIES


def is_flag(cell: str) -> bool:
    return cell.lower() in FLAGS or _is_undecided(cell)


def _is_undecided(cell: str) -> bool:
    return cell.lower() in _NO_FLAG or bool(_NO_VALUE.fullmatch(cell))


def names_in(cell: str, request: Request) -> Names:
    """The classes that one cell seems to mention."""
    value = collection_in(cell)
    if isinstance(value, list | dict):
        return _tidy(map(str, value))
    return _split(cell, request.columns.separator)


def labels_of_cells(
    source: str, column: str, cells: Sequence[str], request: Request, empty: Empty = Empty.AMBIGUOUS
) -> Labels:
    """`empty` is what an empty list means in this table."""
    asked, cells = request.columns, _without_missing_values(source, cells, request)
    if asked.multi_label is False and asked.separator:
        raise ClueError("A label separator gives several labels, and multi_label=false one.")
    if asked.multi_label is False:
        return Labels(SINGLE_LABEL, [well_formed(cell) or None for cell in cells])
    distinct = dict.fromkeys(filter(None, cells))
    lists, has_zeros = _lists(source, distinct)
    if not (lists or asked.separator):
        _check_is_not_joined(source, column, Counter(filter(None, cells)), request)
        if not asked.multi_label:
            return Labels(SINGLE_LABEL, [well_formed(cell) or None for cell in cells])
    names = {cell: _split(cell, asked.separator) for cell in distinct} | lists
    note = f"{_ANY_NUMBER}."
    if asked.separator and len(lists) < len(distinct):
        note = f"{_ANY_NUMBER}, which are split at {asked.separator!r}."
    if lists:  # then an empty list is written out too, so an empty cell is a missing value
        empty = Empty.NONE_APPLIES if has_zeros else empty
        return _of_lists([names.get(cell) for cell in cells], note, empty, request)
    blank = None if asked.empty_is_unlabelled else ()
    each = [names.get(cell, None if cell is MISSING else blank) for cell in cells]
    blanks = sum(not cell and cell is not MISSING for cell in cells)
    return Labels(MULTI_LABEL, each, note + _note_of_blanks(blanks, request))


def labels_of_answers(source: str, cells: Sequence[str], request: Request, empty: Empty) -> Labels:
    """Of the cells that an adapter wrote, each a JSON list or object."""
    decisions, found = Decisions(), dict[str, Names | None]()
    for cell in dict.fromkeys(filter(None, cells)):
        value = collection_in(cell)
        if isinstance(value, dict):
            found[cell] = decisions.label(_shares_as_decisions(source, cell, value))
        else:
            found[cell] = _tidy(value)
    return _of_lists([found.get(cell) for cell in cells], f"{_ANY_NUMBER}.", empty, request)


def _of_lists(each: list[Names | None], note: str, empty: Empty, request: Request) -> Labels:
    """A tool that writes an empty list for a text that was never opened leaves that to the user."""
    if empty is Empty.UNLABELLED:
        note += _note_of_blanks(each.count(()), request)
        if request.columns.empty_is_unlabelled:
            each = [None if label == () else label for label in each]
    return Labels(MULTI_LABEL, each, note, empty)


class Decisions:
    """Makes the labels of rows that say yes or no to classes. Equal rows share one label."""

    def __init__(self) -> None:
        self.has_denials = False
        self._known: dict[frozenset[str], frozenset[str]] = {}
        self._labels: dict[PartialLabel, PartialLabel] = {}

    def label(self, decided: Mapping[str, bool]) -> PartialLabel | None:
        """None if no class was decided."""
        if not decided:
            return None
        names, known = [name for name, has in decided.items() if has], frozenset(decided)
        self.has_denials |= len(names) < len(known)
        label = PartialLabel(names, self._known.setdefault(known, known))
        return self._labels.setdefault(label, label)


class Flags:
    """Reads a 0/1 column for each class, a row at a time, so that the cells need not be kept."""

    def __init__(self, source: str, columns: Sequence[str], request: Request) -> None:
        self._source, self._request = source, request
        self._columns, self._decisions = [*map(well_formed, columns)], Decisions()

    def read(self, cells: Sequence[str]) -> PartialLabel | None:
        decided = {}
        for name, cell in zip(self._columns, cells, strict=True):
            if (has := FLAGS.get(cell.lower())) is not None:
                decided[name] = has
            elif cell and not _is_undecided(cell):
                raise ClueError(
                    f"{self._source} must have a 0 or a 1 in each of several label columns, but "
                    f"{name!r} holds {listing([cell])}. Mend that, or name one column with "
                    "--label-column."
                )
        return self._decisions.label(decided)

    def labels(self, each: list[PartialLabel | None]) -> Labels:
        """Where zeros are written a blank is unknown, and otherwise it stands for a zero."""
        if self._decisions.has_denials:
            return Labels(MULTI_LABEL, each, f"{_ANY_NUMBER}.")
        known = frozenset(self._columns)
        filled: dict[PartialLabel | None, PartialLabel | None] = {
            label: PartialLabel(label or (), known) for label in set(each)
        }
        if self._request.columns.empty_is_unlabelled:
            filled[None] = None
        note = f"{_ANY_NUMBER}.{_note_of_blanks(each.count(None), self._request)}"
        return Labels(MULTI_LABEL, [filled[label] for label in each], note, Empty.AMBIGUOUS)


def _note_of_blanks(count: int, request: Request) -> str:
    if not count:
        return ""
    if request.columns.empty_is_unlabelled:
        return (
            f" Rows with an empty cell are unlabelled: {count:,}. Without --empty-is-unlabelled "
            "they would teach that no label applies."
        )
    return (
        f" Rows with an empty cell are taken to have no label that applies: {count:,}. If they "
        "have not been labelled yet, add --empty-is-unlabelled."
    )


def _without_missing_values(source: str, cells: Sequence[str], request: Request) -> Sequence[str]:
    kept, counts = request.kept_labels(), Counter(cells)
    gaps = {cell: n for cell, n in counts.items() if _NO_VALUE.fullmatch(cell) and cell not in kept}
    if not gaps:
        return cells
    rows = f"{sum(gaps.values()):,}"
    log.warning("%s: %s rows with %s for a label are unlabelled.", source, rows, listing(gaps))
    return [MISSING if cell in gaps else cell for cell in cells]


def _split(cell: str, separator: str | None) -> Names:
    return _tidy(cell.split(separator) if separator else [cell])


def _tidy(names: Iterable[str]) -> Names:
    return tuple(sorted({well_formed(name.strip()) for name in names} - {""}))


def _lists(source: str, cells: Iterable[str]) -> tuple[dict[str, Names | None], bool]:
    """The labels of the cells that are lists or objects, and whether they spell out each "no"."""
    items, objects, plain = dict[str, list[str]](), dict[str, dict[str, Any]](), []
    for cell in cells:
        value = collection_in(cell)
        if isinstance(value, dict) and [*map(type, value.values())] == [list]:
            [value] = value.values()  # a list under a name
        if isinstance(value, dict):
            objects[cell] = value
        elif isinstance(value, list) and all(isinstance(x, str | int | float) for x in value):
            items[cell] = [*map(str, value)]
        elif value is not None or re.match(r"""[\[{]\s*(['"\[{]|np\.)""", cell):
            raise _no_list(source, cell)
        else:
            plain.append(cell)
    has_zeros = bool(objects)
    sizes, values = {*map(len, items.values())}, {x.lower() for x in chain(*items.values())}
    if len(sizes) == 1 and max(sizes) > 1 and values <= FLAGS.keys():  # a 0 or 1 for each class
        for cell, row in items.items():
            items[cell] = [str(place) for place, flag in enumerate(row) if FLAGS[flag.lower()]]
        has_zeros = True
    found = {cell: _tidy(names) for cell, names in items.items()} | _of_objects(source, objects)
    # "[urgent]" may be a class's name, unless others such as "[a, b]" show that it is a list.
    if all(map(_UNQUOTED.fullmatch, plain)) and (found or any("," in cell for cell in plain)):
        found |= {cell: _split(cell[1:-1], ",") for cell in plain}
    return found, has_zeros


def _of_objects(source: str, objects: dict[str, dict[str, Any]]) -> dict[str, Names | None]:
    """An object has a number for each class. Where zeros are written, a missing one is unknown."""
    decisions = Decisions()
    labels = {
        cell: decisions.label(_shares_as_decisions(source, cell, shares))
        for cell, shares in objects.items()
    }
    if decisions.has_denials:
        return {**labels}
    return {cell: label and tuple(label) for cell, label in labels.items()}


def _shares_as_decisions(source: str, cell: str, shares: dict[str, Any]) -> dict[str, bool]:
    with suppress(ValueError, TypeError):
        numbers = {str(name): float(share) for name, share in shares.items() if share is not None}
        return {
            well_formed(name.strip()): number >= 0.5
            for name, number in numbers.items()
            if name.strip() and not math.isnan(number)
        }
    raise _no_list(source, cell)


def _no_list(source: str, cell: str) -> ClueError:
    return ClueError(
        f'{source} has the label {listing([cell])}, which is no whole list such as ["a", "b"]. '
        "To take each cell as one class, as it is written, add --set multi_label=false."
    )


def _check_is_not_joined(source: str, column: str, counts: Counter[str], request: Request) -> None:
    """Cells such as "a|b" are several labels if each part also starts a cell, as "b" or "b|c" does.

    That is not so of a path such as "billing|refund", nor of a name that has a comma in it.
    """
    kept = request.kept_labels()
    for mark in _LIKELY_SEPARATORS:
        joined = [cell for cell in counts if mark in cell.strip(mark) and cell not in kept]
        if not joined:
            continue
        firsts = {cell.partition(mark)[0].strip() for cell in chain(counts, kept)}
        if several := [cell for cell in joined if firsts.issuperset(_split(cell, mark))]:
            raise ClueError(
                f"{source}: cells of {column!r} such as {listing(several[:1])} seem to hold "
                f"several labels. Add --label-separator '{mark}' or, if each cell is one class, "
                "--set multi_label=false."
            )
        if mark == "|" and 2 * sum(counts[cell] for cell in joined) > counts.total():
            log.warning(
                "%s: each cell of %r, such as %s, is taken for one class. If they hold several "
                "labels, add --label-separator '|'.",
                *(source, column, listing(joined[:1])),
            )
