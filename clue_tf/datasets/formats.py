"""Tables that are not delimited text, as records whose first is the header."""

import json
import math
import warnings
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from clue_tf.datasets.header import HEADER_WITHIN, MISSING, Names, Record, count_names
from clue_tf.datasets.records import ENCODING_ADVICE, read_records
from clue_tf.errors import ClueError, listing
from clue_tf.files import read_lines

FASTTEXT_LABEL = "__label__"

_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".tgz", ".clue", ".pdf", ".docx")
_ROWS_FOR_KEYS = 1000


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_table(path: Path) -> bool:
    """By its name. A file of any other name may still be delimited text."""
    if suffix(path) in _UNREAD:
        raise ClueError(
            f"Cannot read texts from a {suffix(path)} file. Save {path} as CSV or xlsx."
        )
    return suffix(path) in (".csv", ".tsv", *_READERS)


def is_fasttext(path: Path, encoding: str) -> bool:
    if not path.is_file() or suffix(path) in _READERS:
        return False
    lines = filter(str.strip, read_lines(path, encoding, advice=ENCODING_ADVICE))
    words = next(lines, "").split() or [""]
    return words[0].startswith(FASTTEXT_LABEL) or words[-1].startswith(FASTTEXT_LABEL)


def table_records(path: Path, encoding: str, names: Names) -> Iterator[Record]:
    """`names` are those that the header is likely to hold."""
    if is_table(path) and suffix(path) in _READERS:
        return _READERS[suffix(path)](path, encoding, names)
    if is_fasttext(path, encoding):
        return _fasttext(path, encoding)
    return read_records(path, encoding, names=names)


def _fasttext(path: Path, encoding: str) -> Iterator[Record]:
    yield 0, ["text", "label"]
    for number, line in enumerate(read_lines(path, encoding, advice=ENCODING_ADVICE), 1):
        words = line.split()
        labels = [word for word in words if word.startswith(FASTTEXT_LABEL)]
        text = " ".join(word for word in words if word not in labels)
        names = [label.removeprefix(FASTTEXT_LABEL) for label in labels] or [MISSING]
        yield number, [text, names[0] if len(names) == 1 else json.dumps(names)]


def _json_lines(path: Path, encoding: str, names: Names) -> Iterator[Record]:
    def objects() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(read_lines(path, encoding, advice=ENCODING_ADVICE), 1):
            if line := line.strip():
                try:
                    row = json.loads(line, parse_int=str, parse_float=str)  # numbers as written
                    yield number, {key.strip(): value for key, value in row.items()}
                except (ValueError, AttributeError, RecursionError) as error:
                    raise ClueError(
                        f"{path}, line {number}, is not one whole JSON object. JSON Lines has "
                        'one on each line, such as {"text": "…", "label": "…"}.'
                    ) from error

    rows = objects()
    first = list(islice(rows, _ROWS_FOR_KEYS))
    spelled = {key.casefold(): key for _, row in first for key in row}
    yield 0, list(spelled.values())
    for number, row in chain(first, rows):
        folded = {key.casefold(): value for key, value in row.items()}
        yield number, [_as_text(folded.get(key)) for key in spelled]


def _parquet(path: Path, encoding: str, names: Names) -> Iterator[Record]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with path.open("rb") as stream, ParquetFile(stream) as file:
            yield 0, file.schema_arrow.names
            batches = (batch.to_pydict().values() for batch in file.iter_batches(4096))
            rows = chain.from_iterable(zip(*columns, strict=True) for columns in batches)
            for number, row in enumerate(rows, 1):
                yield number, list(map(_as_text, row))
    except (OSError, pyarrow.ArrowException) as error:
        raise ClueError(f"Cannot read {path} as Parquet: {error}") from error


def _workbook(path: Path, encoding: str, names: Names) -> Iterator[Record]:
    from openpyxl import load_workbook

    try:
        with path.open("rb") as stream:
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
        text = "" if cell.value is None else unescape(_as_text(cell.value))
        return text.zfill(len(cell.number_format) if padded else 0)

    sheet.reset_dimensions()  # some programs write them wrong, which would cut the table short
    return enumerate((list(map(shown, row)) for row in sheet.iter_rows()), 1)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can hold half a surrogate pair
    if isinstance(value, float):
        return MISSING if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    return (
        MISSING
        if value is None
        else value.decode(errors="replace")
        if isinstance(value, bytes)
        else str(value)
    )


_READERS: dict[str, Callable[[Path, str, Names], Iterator[Record]]] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _json_lines),
    **dict.fromkeys((".xlsx", ".xlsm"), _workbook),
    ".parquet": _parquet,
}
