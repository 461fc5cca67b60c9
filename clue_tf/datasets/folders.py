"""A folder as a source. It holds tables, or a folder for each class, or numbered classes.

The last is the layout of the archives of Zhang, Zhao and LeCun. There `train.csv` and `test.csv`,
gzipped or not, have no header. A row is a line number of `classes.txt`, from 1, and then its texts.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from clue_tf.datasets import adapters
from clue_tf.datasets.adapters import mail
from clue_tf.datasets.adapters.delimited import read_records
from clue_tf.datasets.catalog import CATALOG, LAYOUT, unescaped
from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.labelled_table import read_table
from clue_tf.datasets.project import Project, is_project
from clue_tf.errors import ClueError
from clue_tf.files import read_lines
from clue_tf.limits import LONGEST_TEXT

_CLASSES = "classes.txt"
_UNLABELLED = ("unsup", "unlabeled", "unlabelled")
_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini")


def read_folder(folder: Path, split: str, request: Request) -> Rows | None:
    """Read one split, or return None if the folder lacks it."""
    if not (path := _split_file(folder, split)):
        return None if _split_file(folder, "train") else read_other_layouts(folder, split, request)
    name = folder.absolute().name
    has_classes = name in CATALOG or (folder / _CLASSES).is_file()
    if has_classes or (request.header and _starts_with_number(path, request.encoding)):
        return read_numbered(path, name, request)
    return read_table(path, request)


def read_other_layouts(folder: Path, split: str | None, request: Request) -> Rows | None:
    """Read a split of tables or of class folders. Only an undivided folder has the split None."""
    if is_project(folder):
        return Project(folder).rows() if split in ("train", None) else None
    if adapters.is_table_folder(folder) or adapters.is_table_folder(folder / "train"):
        tables = adapters.split_of_folder(folder, split)
        return None if tables is None else read_table(tables, request)
    if _subfolders(folder / "train"):
        if split and (folder / split).is_dir():
            return _read_class_folders(folder / split, request)
    elif split in ("train", None) and _subfolders(folder):
        return _read_class_folders(folder, request)
    return None


def _split_file(folder: Path, split: str) -> Path | None:
    paths = (folder / f"{split}.csv", folder / f"{split}.csv.gz")
    return next((path for path in paths if path.is_file()), None)


def is_numbered(path: Path, request: Request) -> bool:
    """Whether a file's rows start with a line number of the `classes.txt` beside it."""
    if not (path.is_file() and (path.parent / _CLASSES).is_file()):
        return False
    return not adapters.format_of(path, request) and _starts_with_number(path, request.encoding)


def _starts_with_number(path: Path, encoding: str) -> bool:
    _, cells = next(read_records(path, encoding), (1, []))
    return len(cells) > 1 and cells[0].strip().isdecimal()


def read_numbered(path: Path, name: str, request: Request) -> Rows:
    """Read a file of numbered classes. If `name` is a named set's, it needs no `classes.txt`."""
    if request.columns.are_named:
        raise ClueError(f"{path} has no named columns. Choose its text with --field.")
    classes = _classes(path.parent, name, request.encoding)
    label_of = {str(number): label for number, label in enumerate(classes, 1) if label}
    texts, labels = [], []
    for number, cells in read_records(path, request.encoding):
        if not any(map(str.strip, cells)):
            continue
        label = label_of.get(cells[0].strip())
        if label is None or len(cells) < 2:
            raise ClueError(
                f"{path}, line {number}: expected a class number from 1 to {len(classes)} and "
                f"then the text, but the row starts with {cells[0][:40]!r}. For a file with a "
                "header, name the file rather than its folder."
            )
        texts.append(request.select_field(path, [cell.strip() for cell in cells[1:]]))
        labels.append(label)
    if not texts:
        raise ClueError(f"{path} is empty.")
    columns, layout = Columns(request.columns.field), "numbered classes and their texts"
    return unescaped(Rows(texts, labels, columns, classes, layout=layout), name)


def _classes(folder: Path, name: str, encoding: str) -> Sequence[str]:
    if (folder / _CLASSES).is_file():
        return [line.strip() for line in read_lines(folder / _CLASSES, encoding)]
    if name in CATALOG:
        return CATALOG[name].classes
    raise ClueError(
        f"{folder} has no {_CLASSES}. A data folder holds {LAYOUT}; for a CSV file with a header, "
        "name the file rather than its folder."
    )


def _read_class_folders(folder: Path, request: Request) -> Rows:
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
    """Every file below the folder, except hidden ones and the operating system's clutter."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(map(_is_clutter, path.relative_to(folder).parts)):
            yield path


def texts_in(folder: Path, request: Request) -> Iterator[tuple[str, list[str]]]:
    """Each file's path from `folder`, with its text or, for each mail, its subject and body."""
    for path in files_in(folder):
        name = path.relative_to(folder).as_posix()
        if adapters.is_named_as_table(path):
            raise ClueError(f"Each file in {folder} is one text, but {name} is a table.")
        if mail.is_mine(path, request):
            for _, subject, body in mail.read(path, request).rows:
                yield name, [subject.strip(), body.strip()]
        else:
            yield name, [_content(path, request.encoding)]


def _content(path: Path, encoding: str) -> str:
    lines, size = [], 0
    for line in read_lines(path, encoding):
        if (size := size + len(line)) > LONGEST_TEXT:
            raise ClueError(f"{path} is over the limit of {LONGEST_TEXT:,} characters.")
        lines.append(line)
    return "".join(lines).strip()


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_dir() and not _is_clutter(path.name))


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _CLUTTER
