"""fastText's lines, in which a label is a word that starts with `__label__`."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from clue_tf.datasets.cells import MISSING
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Row, Sheet, look_ahead
from clue_tf.files import content_suffix, read_lines

_MARK = "__label__"
_COMMENT = re.compile(r"\s__comment__.*")  # doccano puts its comments after the text
_WITH_COMMA = re.compile(rf"({_MARK}[^\s,]+) ?,")
_LINES_TO_TELL = 100


def is_mine(path: Path, request: Request) -> bool:
    """The first line has a label or, if the file starts with unlabelled texts, a later one."""
    if not path.is_file():
        return False
    lines = filter(str.strip, read_lines(path, request.encoding))
    first = next(lines, "")
    words = first.split() or [""]
    if words[0].startswith(_MARK) or words[-1].startswith(_MARK):
        return True
    is_table = content_suffix(path) in (".csv", ".tsv") or "\t" in first
    later, _ = look_ahead(lines, 0 if is_table else _LINES_TO_TELL)
    return any(line.lstrip().startswith(_MARK) for line in later)


def read(path: Path, request: Request) -> Sheet:
    rows = _rows(filter(str.strip, read_lines(path, request.encoding)))
    return Sheet(str(path), "fastText", ["text", "label"], rows, has_whole_text=True)


def _rows(lines: Iterator[str]) -> Iterator[Row]:
    first = [*islice(lines, _LINES_TO_TELL)]
    # A label may contain a comma. But if every line's label does, the comma is a separator.
    has_commas = all(_WITH_COMMA.search(line) for line in first if _MARK in line)
    for line in chain(first, lines):
        words = _COMMENT.sub("", _WITH_COMMA.sub(r"\1 ", line) if has_commas else line).split()
        text = " ".join(word for word in words if not word.startswith(_MARK))
        names = [word.removeprefix(_MARK) for word in words if word.startswith(_MARK)] or [MISSING]
        yield [text, names[0] if len(names) == 1 else json.dumps(names)]


def marks_as_lists(cells: Sequence[str], request: Request) -> Sequence[str]:
    """Turn a table's label cells into JSON lists, if any is like `__label__a __label__b`."""
    distinct = dict.fromkeys(filter(None, cells))
    if request.columns.multi_label is False or not any(x.count(_MARK) > 1 for x in distinct):
        return cells
    lists = {cell: json.dumps(re.split(rf",?\s*{_MARK}", cell)[1:] or [cell]) for cell in distinct}
    return [lists.get(cell, cell) for cell in cells]
