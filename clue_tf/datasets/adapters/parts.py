"""A table that is stored as a folder of files, as Spark, Hive and the Hugging Face Hub do it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from clue_tf.datasets.cells import MISSING
from clue_tf.datasets.sheet import LazyRow, Row, Sheet, Spilled
from clue_tf.errors import ClueError, listing
from clue_tf.files import content_suffix, read_json

_SUFFIXES = (".parquet", ".arrow", ".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx")
_NO_DATA = re.compile(r"(?i)[._~].*|(readme|license)(\.\w+)?|dataset_infos?\.json|desktop\.ini")
_SPLIT = re.compile(r"(?i)(?<![a-z])(train|test|val|valid|validation|dev|eval)(?:ing)?(?![a-z])")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Parts(NamedTuple):
    """The files that make up one table."""

    folder: Path
    files: Sequence[Path]

    def of_split(self, split: str | None) -> "Parts | None":
        """A file such as test-00000.parquet names its split. The others are for training."""
        splits = [self._split_of(file) for file in self.files]
        if len(set(splits)) == 1:  # it is not divided
            return self if split in ("train", None) else None
        files = [file for file, own in zip(self.files, splits, strict=True) if own == split]
        return self._replace(files=files) if files else None

    def _split_of(self, file: Path) -> str:
        # In a folder such as topic=test, the word is a cell.
        parts = file.relative_to(self.folder).parts
        names = (part for part in parts if "=" not in part or part.startswith("split="))
        return next((found[1].lower() for found in map(_SPLIT.search, names) if found), "train")


def parts_in(folder: Path) -> Parts | None:
    """The folder's files, or None unless they are all tables of one format."""
    files: list[Path] = []
    for file in _files_below(folder):
        if content_suffix(file) not in _SUFFIXES:
            return None
        files.append(file)
    if len({*map(content_suffix, files)}) != 1:
        return None
    if (folder / "_delta_log").is_dir():
        raise ClueError(f"{folder} is a Delta table, whose files hold deleted rows too. Export it.")
    return Parts(folder, sorted(files))


def _files_below(folder: Path) -> Iterator[Path]:
    for path in folder.glob("*"):
        if _NO_DATA.fullmatch(path.name):
            continue
        is_of_table = "=" in path.name or path.name == "data" or _SPLIT.fullmatch(path.name)
        if is_of_table and path.is_dir() and not path.is_symlink():
            yield from _files_below(path)
        else:
            yield path


def is_saved_to_disk(folder: Path) -> bool:
    """Whether the `save_to_disk` of Hugging Face's `datasets` wrote this folder."""
    is_split = (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file()
    return is_split or (folder / "dataset_dict.json").is_file()


def parts_saved_to_disk(folder: Path) -> Parts:
    """Only the files that it lists count, since `map` and `filter` leave caches beside them."""
    state = folder / "state.json"
    if not state.is_file():
        splits = sorted(path.parent.name for path in folder.glob("*/state.json"))
        raise ClueError(f"{folder} has the splits {listing(splits)}. Name the folder of one.")
    listed = read_json(state, _data_files=list)["_data_files"]
    names = [each.get("filename") if isinstance(each, dict) else None for each in listed]
    if not all(isinstance(name, str) and Path(name).name == name for name in names):
        raise ClueError(f"{state} is damaged: it does not list its folder's files.")
    return Parts(folder, [folder / str(name) for name in names])


def sheet_of_parts(parts: Parts, read: Callable[[Path], Sheet]) -> Sheet:
    """The parts' rows in turn. A folder such as queue=billing gives its rows that column."""
    files = [file for file in parts.files if not file.is_file() or file.stat().st_size]
    if not files:
        raise ClueError(f"{parts.folder} is empty.")
    # Each part is opened twice, so that thousands of them need not be open at once.
    columns: dict[tuple[str, int], str] = {}
    for file in files:
        sheet = read(file)
        names = [*sheet.header, *_partition(parts.folder, file)]
        for key, name in zip(_keys(names), names, strict=True):
            columns.setdefault(key, name)

    def rows() -> Iterator[Row]:
        for file in files:
            yield from _aligned(read(file), _partition(parts.folder, file), [*columns])

    format_name = f"{sheet.format} in {len(files):,} file{'s' if len(files) > 1 else ''}"
    header = [*columns.values()]
    return replace(sheet, name=str(parts.folder), format=format_name, header=header, rows=rows())


def _keys(names: Sequence[str]) -> list[tuple[str, int]]:
    """What tells columns apart: the name in lower case, and how often it came before."""
    counts: Counter[str] = Counter()
    keys = []
    for name in map(str.casefold, names):
        keys.append((name, counts[name]))
        counts[name] += 1
    return keys


def _partition(folder: Path, file: Path) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in file.relative_to(folder).parts[:-1] if "=" in part)
    return {unquote(key): MISSING if x == _NULL_PARTITION else unquote(x) for key, x in pairs}


def _aligned(sheet: Sheet, shared: dict[str, str], keys: list[tuple[str, int]]) -> Iterator[Row]:
    """A part's rows in the columns of the whole table. `shared` has its partition's cells."""
    own = _keys([*sheet.header, *shared])
    if own == keys and not shared:
        yield from sheet.rows
        return
    places = {key: place for place, key in enumerate(own)}
    width, values = len(sheet.header), [*shared.values()]

    def cell(row: Row, index: int) -> str:
        if (place := places.get(keys[index])) is None:
            return MISSING
        return row[place] if place < width else values[place - width]

    for row in sheet.rows:
        if isinstance(row, Spilled):
            raise row.error(sheet.header)
        yield [""] * len(keys) if sheet.is_filler(row) else LazyRow(cell, row, len(keys))
