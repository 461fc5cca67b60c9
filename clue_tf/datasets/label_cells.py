"""What a table's label cells say: one class, several, none, or nothing at all."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple
from unicodedata import normalize

from clue_tf.datasets.cells import MISSING, collection_in, well_formed
from clue_tf.datasets.corpus import Empty, Request
from clue_tf.errors import ClueError, listing
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL, Label, Task
from clue_tf.tasks.partial_label import PartialLabel

log = logging.getLogger(__name__)

# A flag is a cell of a 0/1 column. These are the ways in which spreadsheets format one.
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
_GAP = re.compile(r"(?<=\w)[\s_-]+(?=\w)|\s+")
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_ANY_NUMBER = "A text can have any number of labels"

Names = tuple[str, ...]


class Labels(NamedTuple):
    """A column's labels. `task` follows their form, though `joining` may later find that lists of
    one class each are single labels.
    """

    task: Task
    each: Sequence[Label | None]  # None where the row is unlabelled
    note: str = ""  # for the user, if the task stays the same
    empty: Empty = Empty.NONE_APPLIES


def spelling(label: str) -> str:
    """A key that "To do.", "to_do" and "TO-DO" share. So do "1" and "1.0", but not "01"."""
    if number := _WHOLE_NUMBER.fullmatch(label):
        return number[1]
    return _GAP.sub(" ", normalize("NFKC", label).casefold().removesuffix("."))


def known_of(label: Label) -> frozenset[str]:
    """The classes that a partial label decides. For any other label, this is empty."""
    return label.known if isinstance(label, PartialLabel) else frozenset()


def is_flag(cell: str) -> bool:
    """Whether a cell could be in a 0/1 column, as a blank could."""
    return cell.lower() in FLAGS or _is_undecided(cell)


def unless_missing(cell: str) -> str:
    """Empty if the cell is what a program writes for a missing value."""
    return "" if _NO_VALUE.fullmatch(cell) else cell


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
    """Read a column of names, lists or objects. `empty` is what an empty list means in it."""
    asked, cells = request.columns, _without_missing_values(source, cells, request)
    if asked.multi_label is False and asked.separator:
        raise ClueError("A label separator gives several labels, and multi_label=false one.")
    if asked.multi_label is False or asked.level_separator or asked.ordered:
        return Labels(SINGLE_LABEL, [well_formed(cell) or None for cell in cells])
    distinct = Counter(filter(None, cells))
    lists, has_zeros = _lists(source, distinct)
    if not (lists or asked.separator):
        _check_is_not_joined(source, column, distinct, request)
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
    """Read cells that an adapter wrote, which need no guessing: each is a JSON list or object."""
    found: dict[str, Names | None] = {}
    for cell in dict.fromkeys(filter(None, cells)):
        value = collection_in(cell)
        found[cell] = _of_shares(source, cell, value) if isinstance(value, dict) else _tidy(value)
    return _of_lists([found.get(cell) for cell in cells], f"{_ANY_NUMBER}.", empty, request)


def _of_lists(each: list[Names | None], note: str, empty: Empty, request: Request) -> Labels:
    """Some tools write an empty list for a text that nobody opened. Only the user can tell."""
    if empty is Empty.UNLABELLED:
        note += _note_of_blanks(each.count(()), request)
        if request.columns.empty_is_unlabelled:
            each = [None if label == () else label for label in each]
    return Labels(MULTI_LABEL, each, note, empty)


def decided_label(decided: Mapping[str, bool]) -> PartialLabel | None:
    """The label of a row that says yes or no to some classes, or None if it decides none."""
    if not decided:
        return None
    names = [name for name, has in decided.items() if has]
    return _shared(PartialLabel(names, _shared(frozenset(decided))))


@lru_cache(maxsize=1024)
def _shared(value: Any) -> Any:
    """An equal object from an earlier call if there is one, so that equal rows share memory."""
    return value


def _has_denials(labels: Iterable[PartialLabel | None]) -> bool:
    """Whether any row says no to a class."""
    return any(label is not None and len(label) < len(label.known) for label in labels)


def label_of_flags(source: str, classes: list[str], cells: list[str]) -> PartialLabel | None:
    """Read one row of a table that has a 0/1 column for each class."""
    decided = {}
    for name, cell in zip(classes, cells, strict=True):
        if (has := FLAGS.get(cell.lower())) is not None:
            decided[name] = has
        elif cell and not _is_undecided(cell):
            raise ClueError(
                f"{source} must have a 0 or a 1 in each of several label columns, but {name!r} "
                f"holds {listing([cell])}. Mend that, or name one column with --label-column."
            )
    return decided_label(decided)


def labels_of_flags(classes: list[str], each: list[Any], request: Request) -> Labels:
    """Finish the rows of `label_of_flags`. A blank is unknown, unless the table has no zeros."""
    if _has_denials(each):
        return Labels(MULTI_LABEL, each, f"{_ANY_NUMBER}.")
    known = frozenset(classes)
    filled: dict[Any, Label | None] = {x: PartialLabel(x or (), known) for x in set(each)}
    if request.columns.empty_is_unlabelled:
        filled[None] = None
    note = f"{_ANY_NUMBER}.{_note_of_blanks(each.count(None), request)}"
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
    found: dict[str, Names | None] = {cell: _tidy(names) for cell, names in items.items()}
    decided = {cell: _of_shares(source, cell, shares) for cell, shares in objects.items()}
    # A class that an object leaves out is unknown if zeros are written, and otherwise absent.
    are_partial = _has_denials(decided.values())
    found |= {cell: x if are_partial or x is None else tuple(x) for cell, x in decided.items()}
    # "[urgent]" may be a class's name, unless others such as "[a, b]" show that it is a list.
    if all(map(_UNQUOTED.fullmatch, plain)) and (found or any("," in cell for cell in plain)):
        found |= {cell: _split(cell[1:-1], ",") for cell in plain}
    return found, has_zeros


def _of_shares(source: str, cell: str, shares: dict[str, Any]) -> PartialLabel | None:
    """The label of an object that has a number for each class. From 0.5 on, the class applies."""
    with suppress(ValueError, TypeError):
        numbers = {str(name): float(share) for name, share in shares.items() if share is not None}
        decided = {
            well_formed(name.strip()): number >= 0.5
            for name, number in numbers.items()
            if name.strip() and not math.isnan(number)
        }
        return decided_label(decided)
    raise _no_list(source, cell)


def _no_list(source: str, cell: str) -> ClueError:
    return ClueError(
        f'{source} has the label {listing([cell])}, which is no whole list such as ["a", "b"]. '
        "To take each cell as one class, as it is written, add --set multi_label=false."
    )


def _check_is_not_joined(source: str, column: str, counts: Counter[str], request: Request) -> None:
    """Refuse cells such as "a|b" if each part also starts a cell, as in "b" or "b|c".

    Those are most likely several labels. A path such as "billing|refund" passes, and so does a
    name that has a comma in it.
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
                f"{source}: each cell of {column!r}, such as {listing(joined[:1])}, is taken for "
                "one class. If they hold several labels, add --label-separator '|'."
            )
