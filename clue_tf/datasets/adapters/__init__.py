"""One adapter for each file format and each labelling tool. All else knows only a plain `Sheet`.

A format's adapter makes a sheet of a file. A tool's adapter then rewrites that sheet, so it serves
whichever format the export was saved in. The first adapter that claims a source reads it.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from clue_tf.datasets.adapters import (
    arff,
    arrow,
    delimited,
    documents,
    excel,
    fasttext,
    mail,
    own_output,
    parts,
    questionnaires,
    rasa,
    tools,
    yaml_file,
)
from clue_tf.datasets.columnar import is_frame, sheet_of_frame
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Sheet
from clue_tf.errors import ClueError
from clue_tf.files import content_suffix


class Format(NamedTuple):
    """A file format, which is known by a file's suffix or by a look at its content."""

    read: Callable[[Path, Request], Sheet]
    suffixes: tuple[str, ...] = ()
    is_mine: Callable[[Path, Request], bool] | None = None  # must not use up a pipe


# These files hold a table and nothing else.
TABLES = (
    Format(documents.read_json, (".jsonl", ".ndjson", ".json")),
    Format(excel.read, (".xlsx", ".xlsm")),
    Format(arrow.read, (".parquet", ".arrow", ".feather")),
)
# A file that has none of these formats is read as delimited text.
FORMATS = (
    *TABLES,
    Format(documents.read_yaml, yaml_file.SUFFIXES),
    Format(mail.read, is_mine=mail.is_mine),
    Format(arff.read, (".arff",), arff.is_mine),
    Format(rasa.read_markdown, is_mine=rasa.is_markdown),
    Format(fasttext.read, is_mine=fasttext.is_mine),
)
# Each returns None, and uses up no row, if the sheet does not have that tool's shape.
TOOLS: Sequence[Callable[[Sheet, Request], Sheet | None]] = (
    questionnaires.label_studio_tasks,
    questionnaires.label_studio_rows,
    questionnaires.argilla,
    tools.prodigy,
    tools.doccano,
    tools.spacy,
    tools.chat,
    tools.qualtrics,
    tools.survey_monkey,
    own_output.read,
)
_UNREADABLE = (
    ".xls", ".xlsb", ".ods", ".numbers", ".zip", ".tgz", ".tar", ".clue", ".pdf", ".docx", ".msg",
    ".spacy",
)  # fmt: skip


def sheet_of(source: Any, request: Request) -> Sheet:
    """Read a file, a folder that `is_table_folder`, some `Parts` of one, or rows in memory."""
    sheet = _as_stored(source, request)
    sheet = next(filter(None, (tool(sheet, request) for tool in TOOLS)), sheet)
    if not sheet.header:
        raise ClueError(f"{sheet.name} is empty.")
    return sheet


def _as_stored(source: Any, request: Request) -> Sheet:
    if is_frame(source):
        return sheet_of_frame(source)
    if isinstance(source, list):
        return Sheet.of_objects("The list", "rows", lambda: source, has_exact_names=True)
    if isinstance(source, Path) and source.is_dir():
        if parts.is_saved_to_disk(source):
            source = parts.parts_saved_to_disk(source)
        elif rasa.is_project(source):
            return rasa.read_project(source, request)
        else:
            source = parts.parts_in(source) or source
    if isinstance(source, parts.Parts):
        return parts.sheet_of_parts(source, lambda path: _read_file(path, request))
    return _read_file(source, request)


def _read_file(path: Path, request: Request) -> Sheet:
    found = format_of(path, request)
    return found.read(path, request) if found else delimited.read(path, request)


def format_of(path: Path, request: Request) -> Format | None:
    """The file's format, or None if it is delimited text or plain lines."""
    suffix = _readable_suffix(path)
    for each in FORMATS:
        if suffix in each.suffixes or (each.is_mine and each.is_mine(path, request)):
            return each
    return None


def is_named_as_table(path: Path) -> bool:
    """Whether the suffix is a table's. A file of any other name may still be delimited text."""
    suffix = _readable_suffix(path)
    return suffix in (".csv", ".tsv") or any(suffix in each.suffixes for each in TABLES)


def _readable_suffix(path: Path) -> str:
    if (suffix := content_suffix(path)) in _UNREADABLE:
        raise ClueError(f"Cannot read texts from a {suffix} file. Save {path} as CSV or xlsx.")
    return suffix


def is_table_folder(folder: Path) -> bool:
    """Whether a folder holds one table, rather than a text in each file."""
    return folder.is_dir() and (_is_of_a_tool(folder) or parts.parts_in(folder) is not None)


def _is_of_a_tool(folder: Path) -> bool:
    return parts.is_saved_to_disk(folder) or rasa.is_project(folder)


def split_of_folder(folder: Path, split: str | None) -> Path | parts.Parts | None:
    """What `sheet_of` takes for one split of a folder that `is_table_folder`, or whose `train` is.

    A folder that is not divided is a training split. Only such a folder has the split None.
    """
    if is_table_folder(folder / "train"):
        return folder / split if split and is_table_folder(folder / split) else None
    if not _is_of_a_tool(folder) and (files := parts.parts_in(folder)):
        return files.of_split(split)
    return folder if split in ("train", None) else None


def plain_label_cells(cells: Sequence[str], request: Request) -> Sequence[str]:
    """A column of labels without the marks that tools put into its cells."""
    return fasttext.marks_as_lists(own_output.labels_unguarded(cells, request), request)
