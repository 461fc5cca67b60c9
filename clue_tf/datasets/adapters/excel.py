"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice, repeat
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from clue_tf.datasets.adapters.records import HEADER_WITHIN, Record, header_names, sheet_of_records
from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Sheet
from clue_tf.datasets.usual_names import Names, count_names
from clue_tf.errors import ClueError, listing
from clue_tf.files import open_bytes

# For each row, the merged ranges that start in it: their column, from 0, and their last row.
_Merged = dict[int, list[tuple[int, int]]]

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>]")
_TO_BE_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")


def read(path: Path, request: Request) -> Sheet:
    return sheet_of_records(str(path), "Excel", _records(path, header_names(request)), request)


def _records(path: Path, names: Names) -> Iterator[Record]:
    from openpyxl import load_workbook

    with open_bytes(path) as stream:

        @cache
        def book(*, with_formulas: bool) -> Any:
            with warnings.catch_warnings(action="ignore"):  # its warnings are about styles
                return load_workbook(stream, read_only=True, data_only=not with_formulas)

        try:
            if (sheet := _sheet_with_data(path, book(with_formulas=False), names)) is None:
                return
            merged, has_formulas = _layout(sheet)
            formulas = book(with_formulas=True)[sheet.title] if has_formulas else None
            is_calculated = not has_formulas or _is_calculated(stream)
            yield from _filled_down(_cells(sheet, formulas, is_calculated), merged)
        except (OSError, BadZipFile, KeyError, ParseError) as error:
            raise ClueError(f"Cannot read {path} as an Excel workbook: {error}.") from error


def _sheet_with_data(path: Path, book: Any, names: Names) -> Any:
    """The visible sheet with the likeliest header. Others may be empty, or hold notes."""
    fit = {}
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            top = [row for _, row in islice(_cells(sheet), HEADER_WITHIN)]
            fit[sheet.title] = max((count_names(row, names) + any(row) for row in top), default=0)
    best = [title for title in fit if fit[title] == max(fit.values()) > 0]
    if len(best) > 1:
        raise ClueError(f"{path} has data on the sheets {listing(best)}. Keep only one.")
    return book[best[0]] if best else None


def _layout(sheet: Any) -> tuple[_Merged, bool]:
    """The merged ranges by their first rows, and whether the sheet has any formula.

    openpyxl gives the ranges only if it loads every cell, at some fifty times the file's size.
    """
    from openpyxl.utils import range_boundaries

    ranges, has_formulas, tail = set[bytes](), False, b""
    with sheet._get_source() as xml:
        for block in iter(partial(xml.read, 2**20), b""):
            text, tail = tail + block, block[-100:]  # a tag may lie across two blocks
            ranges.update(_MERGED.findall(text))
            has_formulas = has_formulas or bool(_FORMULA.search(text))
    merged: _Merged = {}
    for each in ranges:
        left, top, _, bottom = range_boundaries(each.decode())
        if left and top and bottom:
            merged.setdefault(top, []).append((left - 1, bottom))
    return merged, has_formulas


def _is_calculated(stream: Any) -> bool:
    """Whether formulas' saved values are real. XlsxWriter saves zeros, for Excel to recalculate."""
    with ZipFile(stream) as archive, suppress(KeyError), archive.open("xl/workbook.xml") as xml:
        return not _TO_BE_CALCULATED.search(xml.read(2**24))
    return True


def _filled_down(records: Iterator[Record], merged: _Merged) -> Iterator[Record]:
    """Copy a merged range's value into each of its rows, unless that row is blank."""
    current: list[tuple[int, int, str]] = []  # the column, last row and value of each open range
    for number, own in records:
        current = [(column, last, value) for column, last, value in current if last >= number]
        cells = [*own]
        if any(cells):
            for column, _, value in current:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = value
        starting = merged.get(number, ())
        current += [(at, last, cells[at]) for at, last in starting if at < len(cells)]
        yield number, cells


def _cells(sheet: Any, formulas: Any = None, is_calculated: bool = True) -> Iterator[Record]:
    """The sheet's records. `formulas` is the same sheet, with formulas in place of values."""
    for each in filter(None, (sheet, formulas)):
        each.reset_dimensions()  # some programs write them wrong, which would cut the table short
    typed_rows = formulas.iter_rows() if formulas else repeat(())
    for number, (row, typed) in enumerate(zip(sheet.iter_rows(), typed_rows, strict=False), 1):
        # A row that was only formatted is no row, but one of empty strings is.
        is_written = any(
            cell.value is not None or not getattr(cell, "has_style", True) for cell in row
        )
        cells = [*map(_shown, row)]
        # Libraries write any text that starts with = as a formula, which then has no value.
        for place, (cell, formula) in enumerate(zip(row, typed, strict=False)):
            has_value = cell.data_type != "n" or cell.value or (cell.value == 0 and is_calculated)
            if formula.data_type == "f" and isinstance(formula.value, str) and not has_value:
                cells[place], is_written = _shown(formula), True
        yield number, cells if is_written else []


def _shown(cell: Any) -> str:
    """The cell as Excel shows it, as far as that matters for a text or a label."""
    from openpyxl.utils.escape import unescape

    if cell.value is None:
        return ""
    if isinstance(cell.value, bool):
        return str(cell.value).upper()
    text = unescape(as_cell(cell.value))
    has_leading_zeros = cell.data_type == "n" and not cell.number_format.strip("0")
    return text.zfill(len(cell.number_format)) if has_leading_zeros else text
