"""Which format a table is in."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from clue_tf.datasets.columnar import parquet_sheet
from clue_tf.datasets.header import MISSING, Names, Record, Sheet
from clue_tf.datasets.json_rows import json_sheet
from clue_tf.datasets.records import ENCODING_ADVICE, delimited
from clue_tf.datasets.workbook import workbook_sheet
from clue_tf.errors import ClueError
from clue_tf.files import content_suffix, read_lines

FASTTEXT_LABEL = "__label__"

_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".tgz", ".tar", ".clue", ".pdf", ".docx")
_READERS: dict[str, Callable[[Path, str, Names], Sheet]] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), json_sheet),
    **dict.fromkeys((".xlsx", ".xlsm"), workbook_sheet),
    ".parquet": parquet_sheet,
}


def is_table(path: Path) -> bool:
    """By its name. A file of any other name may still be delimited text."""
    if (suffix := content_suffix(path)) in _UNREAD:
        raise ClueError(f"Cannot read texts from a {suffix} file. Save {path} as CSV or xlsx.")
    return suffix in (".csv", ".tsv", *_READERS)


def is_text(path: Path) -> bool:
    return not is_table(path) or content_suffix(path) not in _READERS


def is_fasttext(path: Path, encoding: str) -> bool:
    if not (path.is_file() and is_text(path)):
        return False
    lines = filter(str.strip, read_lines(path, encoding, advice=ENCODING_ADVICE))
    words = next(lines, "").split() or [""]
    return words[0].startswith(FASTTEXT_LABEL) or words[-1].startswith(FASTTEXT_LABEL)


def sheet_of(path: Path, encoding: str, names: Names) -> Sheet:
    """`names` are those that the header is likely to hold."""
    if not is_text(path):
        return _READERS[content_suffix(path)](path, encoding, names)
    if is_fasttext(path, encoding):
        return Sheet("fastText", _fasttext(path, encoding), is_typed=True)
    return delimited(path, encoding, names)


def _fasttext(path: Path, encoding: str) -> Iterator[Record]:
    yield 0, ["text", "label"]
    numbered = enumerate(read_lines(path, encoding, advice=ENCODING_ADVICE), 1)
    lines = ((number, line) for number, line in numbered if line.strip())
    first = [*islice(lines, 100)]
    # A name may hold a comma, but if every line's does, the comma parts it from the text.
    comma = re.compile(rf"({FASTTEXT_LABEL}[^\s,]+) ?,")
    has_commas = all(comma.search(line) for _, line in first if FASTTEXT_LABEL in line)
    for number, line in chain(first, lines):
        words = (comma.sub(r"\1 ", line) if has_commas else line).split()
        labels = [word for word in words if word.startswith(FASTTEXT_LABEL)]
        text = " ".join(word for word in words if not word.startswith(FASTTEXT_LABEL))
        names = [label.removeprefix(FASTTEXT_LABEL) for label in labels] or [MISSING]
        yield number, [text, names[0] if len(names) == 1 else json.dumps(names)]
