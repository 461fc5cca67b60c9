"""A folder laid out like the archives of Zhang, Zhao and LeCun.

`train.csv` and `test.csv`, gzipped or not, have no header. A row is a 1-based line number of
`classes.txt`, then the text fields.
"""

from collections.abc import Sequence
from pathlib import Path

from clue_tf.datasets.adapters import has_own_format
from clue_tf.datasets.adapters.adapter import text_lines
from clue_tf.datasets.adapters.delimited import read_records
from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.errors import ClueError

CLASSES = "classes.txt"
LAYOUT = f"train.csv, test.csv and {CLASSES}"


def split_file(folder: Path, split: str) -> Path | None:
    paths = (folder / f"{split}.csv", folder / f"{split}.csv.gz")
    return next((path for path in paths if path.is_file()), None)


def is_split_file(path: Path, request: Request) -> bool:
    """Whether `path` is a file of such a folder, rather than a table with a header."""
    beside_classes = path.is_file() and (path.parent / CLASSES).is_file()
    return (
        beside_classes and not has_own_format(path, request) and is_numbered(path, request.encoding)
    )


def is_numbered(path: Path, encoding: str) -> bool:
    _, cells = next(read_records(path, encoding), (1, []))
    return len(cells) > 1 and cells[0].strip().isdecimal()


def read_split_file(path: Path, request: Request, default_classes: Sequence[str] = ()) -> Rows:
    """Read one file. `default_classes` serve where the folder has no classes.txt."""
    if request.columns.are_named:
        raise ClueError(f"{path} has no named columns. Choose its text with --field.")
    classes = _classes(path.parent, request.encoding, default_classes)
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
    return Rows(
        texts,
        labels,
        Columns(request.columns.field),
        classes,
        layout="numbered classes and their texts",
    )


def _classes(folder: Path, encoding: str, default: Sequence[str]) -> Sequence[str]:
    if (folder / CLASSES).is_file():
        return [line.strip() for line in text_lines(folder / CLASSES, encoding)]
    if default:
        return default
    raise ClueError(
        f"{folder} has no {CLASSES}. A data folder holds {LAYOUT}; for a CSV file with a header, "
        "name the file rather than its folder."
    )
