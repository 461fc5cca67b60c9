"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.header import HEADER_WITHIN, Names, Record, Sheet, count_names
from clue_tf.errors import ClueError, listing
from clue_tf.files import open_bytes


def workbook_sheet(path: Path, encoding: str, names: Names) -> Sheet:
    return Sheet("Excel", _records(path, names))


def _records(path: Path, names: Names) -> Iterator[Record]:
    from openpyxl import load_workbook

    with open_bytes(path) as stream:
        try:
            with warnings.catch_warnings(action="ignore"):  # of styles, which play no part
                book = load_workbook(stream, read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            tops = {sheet.title: list(islice(_cells(sheet), HEADER_WITHIN)) for sheet in shown}
            # Beside the data there may be empty sheets, or notes.
            fit = {
                title: max((count_names(row, names) + any(row) for _, row in top), default=0)
                for title, top in tops.items()
            }
            best = [title for title in fit if fit[title] == max(fit.values()) > 0]
            if len(best) > 1:
                raise ClueError(f"{path} has data on the sheets {listing(best)}. Keep only one.")
            for title in best:
                yield from _cells(book[title])
        except (OSError, BadZipFile, KeyError, ParseError) as error:
            raise ClueError(f"Cannot read {path} as an Excel workbook: {error}.") from error


def _cells(sheet: Any) -> Iterator[Record]:
    from openpyxl.utils.escape import unescape

    def shown(cell: Any) -> str:
        if isinstance(cell.value, bool):
            return str(cell.value).upper()
        padded = (
            cell.data_type == "n" and cell.value is not None and not cell.number_format.strip("0")
        )
        text = "" if cell.value is None else unescape(as_cell(cell.value))
        return text.zfill(len(cell.number_format) if padded else 0)

    sheet.reset_dimensions()  # some programs write them wrong, which would cut the table short
    for number, row in enumerate(sheet.iter_rows(), 1):
        # A row that was only formatted is no row, but one of empty strings is.
        is_written = any(
            cell.value is not None or not getattr(cell, "has_style", True) for cell in row
        )
        yield number, [*map(shown, row)] if is_written else []
