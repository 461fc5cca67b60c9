"""One adapter for each file format and each labelling tool. All else knows only a plain `Sheet`.

A format's adapter makes a sheet of a file or a folder. A tool's adapter then rewrites that sheet,
so it serves whichever format the export was saved in. The first that claims a source reads it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from clue_tf.datasets.adapters.adapter import Adapter, Document, FileAdapter
from clue_tf.datasets.adapters.arff import Arff
from clue_tf.datasets.adapters.argilla import Argilla
from clue_tf.datasets.adapters.arrow import Arrow, Parquet
from clue_tf.datasets.adapters.chat import Chat
from clue_tf.datasets.adapters.data_frame import DataFrame
from clue_tf.datasets.adapters.delimited import Delimited
from clue_tf.datasets.adapters.doccano import Doccano
from clue_tf.datasets.adapters.excel import Excel
from clue_tf.datasets.adapters.fasttext import FastText, marks_as_lists
from clue_tf.datasets.adapters.hugging_face import SavedToDisk
from clue_tf.datasets.adapters.json_file import JsonFile
from clue_tf.datasets.adapters.label_studio import LabelStudioRows, LabelStudioTasks
from clue_tf.datasets.adapters.mail import Mail
from clue_tf.datasets.adapters.own_output import OwnOutput, labels_unguarded
from clue_tf.datasets.adapters.parts import FolderOfParts, Parts, parts_in, sheet_of_parts
from clue_tf.datasets.adapters.prodigy import Prodigy
from clue_tf.datasets.adapters.rasa import RasaDocument, RasaFolder, RasaMarkdown
from clue_tf.datasets.adapters.spacy import SpacyDocument, SpacyRows
from clue_tf.datasets.adapters.surveys import QUALTRICS, SURVEY_MONKEY
from clue_tf.datasets.adapters.yaml_file import YamlFile
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Sheet
from clue_tf.errors import ClueError
from clue_tf.files import content_suffix

Source = TypeVar("Source")


def _read_parts(parts: Parts, request: Request) -> Sheet:
    return sheet_of_parts(parts, lambda path: _read_file(path, request))


DOCUMENTS: Sequence[Adapter[Document]] = (RasaDocument(), SpacyDocument())
# Files that hold a table and nothing else, by their names.
TABLES: Sequence[FileAdapter] = (JsonFile(DOCUMENTS), Excel(), Parquet(), Arrow())
# Files of documents, which are also read inside a folder for each class.
MESSAGES: Sequence[Adapter[Path]] = (Mail(),)
FILES: Sequence[Adapter[Path]] = (
    *(*TABLES, YamlFile(DOCUMENTS), *MESSAGES),
    *(Arff(), RasaMarkdown(), FastText()),
)
OTHER_FILES = Delimited()
FOLDERS: Sequence[Adapter[Path]] = (
    SavedToDisk(_read_parts),
    RasaFolder(),
    FolderOfParts(_read_parts),
)
TOOLS: Sequence[Adapter[Sheet]] = (
    *(LabelStudioTasks(), LabelStudioRows(), Argilla(), Prodigy(), Doccano(), SpacyRows()),
    *(Chat(), QUALTRICS, SURVEY_MONKEY, OwnOutput()),
)
_UNREAD = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".zip", ".tgz", ".tar", ".clue", ".pdf", ".docx"),
    *(".msg", ".spacy"),
)


def sheet_of(source: Any, request: Request) -> Sheet:
    """`source` is a file, a folder that `is_table_folder`, some `Parts` of one, or a DataFrame."""
    if isinstance(source, Parts):
        sheet = _read_parts(source, request)
    elif not isinstance(source, Path):
        sheet = DataFrame().read(source, request)
    elif source.is_dir() and (adapter := claimant(FOLDERS, source, request)):
        sheet = adapter.read(source, request)
    else:
        sheet = _read_file(source, request)
    if tool := claimant(TOOLS, sheet, request):
        sheet = tool.read(sheet, request)
    if not sheet.header:
        raise ClueError(f"{sheet.name} is empty.")
    return sheet


def claimant(
    adapters: Sequence[Adapter[Source]], source: Source, request: Request
) -> Adapter[Source] | None:
    return next((adapter for adapter in adapters if adapter.is_mine(source, request)), None)


def _read_file(path: Path, request: Request) -> Sheet:
    _check_is_readable(path)
    return (claimant(FILES, path, request) or OTHER_FILES).read(path, request)


def _check_is_readable(path: Path) -> None:
    if (suffix := content_suffix(path)) in _UNREAD:
        raise ClueError(f"Cannot read texts from a {suffix} file. Save {path} as CSV or xlsx.")


def is_named_as_table(path: Path) -> bool:
    """A file of any other name may still be delimited text."""
    _check_is_readable(path)
    return any(content_suffix(path) in adapter.suffixes for adapter in (*TABLES, OTHER_FILES))


def has_own_format(path: Path, request: Request) -> bool:
    """Whether a file is anything but delimited text or plain lines."""
    _check_is_readable(path)
    return claimant(FILES, path, request) is not None


def is_table_folder(folder: Path, request: Request) -> bool:
    return folder.is_dir() and claimant(FOLDERS, folder, request) is not None


def split_of_folder(folder: Path, split: str | None, request: Request) -> Path | Parts | None:
    """What `sheet_of` takes for one split of a folder that `is_table_folder`, or whose `train` is.

    A folder that is not divided is a training split. Only such a one has the split None.
    """
    if is_table_folder(folder / "train", request):
        return folder / split if split and is_table_folder(folder / split, request) else None
    if isinstance(claimant(FOLDERS, folder, request), FolderOfParts) and (
        parts := parts_in(folder)
    ):
        return parts.of_split(split)
    return folder if split in ("train", None) else None


def plain_label_cells(cells: Sequence[str], request: Request) -> Sequence[str]:
    """A column of labels without the marks that tools put into its cells."""
    return marks_as_lists(labels_unguarded(cells, request), request)
