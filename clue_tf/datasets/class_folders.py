"""A folder for each class, with a file for each text."""

from collections.abc import Iterator
from pathlib import Path

from clue_tf.datasets.adapters import MESSAGES, claimant, is_named_as_table
from clue_tf.datasets.adapters.adapter import text_lines
from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.errors import ClueError
from clue_tf.limits import LONGEST_TEXT

_UNLABELLED = ("unsup", "unlabeled", "unlabelled")
_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini")


def class_folder_split(folder: Path, split: str) -> Path | None:
    """Where the split's class folders are: in `split`, or for training in `folder` itself."""
    if (folder / "train").is_dir() and _subfolders(folder / "train"):
        return folder / split if (folder / split).is_dir() else None
    return folder if split == "train" and _subfolders(folder) else None


def read_class_folders(folder: Path, request: Request) -> Rows:
    if request.columns.are_named:
        raise ClueError(f"{folder} has a folder for each class, and so no columns to name.")
    texts, labels, unlabelled = list[str](), list[str](), list[str]()
    for subfolder in _subfolders(folder):
        own = [request.select_field(folder, parts) for _, parts in texts_in(subfolder, request)]
        if subfolder.name.casefold() in _UNLABELLED:
            unlabelled += filter(None, own)
        else:
            texts += own
            labels += [well_formed(subfolder.name.strip())] * len(own)
    if not texts:
        raise ClueError(f"The folders in {folder} hold no files.")
    columns, layout = Columns(request.columns.field), "a folder for each class"
    return Rows(texts, labels, columns, unlabelled=unlabelled, layout=layout)


def files_in(folder: Path) -> Iterator[Path]:
    """Every file below it, hidden ones aside."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(map(_is_clutter, path.relative_to(folder).parts)):
            yield path


def texts_in(folder: Path, request: Request) -> Iterator[tuple[str, list[str]]]:
    """The path from `folder` of each file below it, and its text, or its title and its body."""
    for path in files_in(folder):
        name = path.relative_to(folder).as_posix()
        if is_named_as_table(path):
            raise ClueError(f"Each file in {folder} is one text, but {name} is a table.")
        if adapter := claimant(MESSAGES, path, request):
            sheet = adapter.read(path, request)
            title, body = sheet.place("subject"), sheet.place("body")
            yield from ((name, [row[title].strip(), row[body].strip()]) for row in sheet.rows)
        else:
            yield name, [_content(path, request.encoding)]


def _content(path: Path, encoding: str) -> str:
    lines, size = [], 0
    for line in text_lines(path, encoding):
        if (size := size + len(line)) > LONGEST_TEXT:
            raise ClueError(f"{path} is over the limit of {LONGEST_TEXT:,} characters.")
        lines.append(line)
    return "".join(lines).strip()


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_dir() and not _is_clutter(path.name))


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _CLUTTER
