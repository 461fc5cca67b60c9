"""A folder for each class, with a file for each text."""

from collections.abc import Iterator
from pathlib import Path

from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.formats import is_table
from clue_tf.datasets.records import ENCODING_ADVICE
from clue_tf.errors import ClueError
from clue_tf.files import read_lines
from clue_tf.limits import LONGEST_TEXT

_UNLABELLED = ("unsup", "unlabeled", "unlabelled")
_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini")


def class_folder_split(folder: Path, split: str) -> Path | None:
    """Where the split's class folders are: in `split`, or for training in `folder` itself."""
    if (folder / "train").is_dir() and _subfolders(folder / "train"):
        return folder / split if (folder / split).is_dir() else None
    return folder if split == "train" and _subfolders(folder) else None


def read_class_folders(folder: Path, request: Request) -> Rows:
    if request.columns.text or request.columns.label:
        raise ClueError(f"{folder} has a folder for each class, and so no columns to name.")
    texts, labels, unlabelled = [], [], list[str]()
    for subfolder in _subfolders(folder):
        if subfolder.name.casefold() in _UNLABELLED:
            unlabelled += (text for _, text in texts_in(subfolder, request.encoding) if text)
            continue
        for _, text in texts_in(subfolder, request.encoding):
            texts.append(request.select_field(folder, [text]))
            labels.append(subfolder.name.strip().encode(errors="replace").decode())
    if not texts:
        raise ClueError(f"The folders in {folder} hold no files.")
    columns, layout = Columns(request.columns.field), "a folder for each class"
    return Rows(texts, labels, columns, unlabelled=unlabelled, layout=layout)


def texts_in(folder: Path, encoding: str) -> Iterator[tuple[str, str]]:
    """The path from `folder` and the content of every file below it, hidden ones aside."""
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not any(map(_is_clutter, name.parts)):
            if is_table(path):
                raise ClueError(f"Each file in {folder} is one text, but {name} is a table.")
            lines, size = [], 0
            for line in read_lines(path, encoding, advice=ENCODING_ADVICE):
                if (size := size + len(line)) > LONGEST_TEXT:
                    raise ClueError(f"{path} is over the limit of {LONGEST_TEXT:,} characters.")
                lines.append(line)
            yield name.as_posix(), "".join(lines).strip()


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_dir() and not _is_clutter(path.name))


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _CLUTTER
