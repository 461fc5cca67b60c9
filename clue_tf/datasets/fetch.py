"""Downloading a named data set into the cache, in the layout of `folder`."""

import csv
import shutil
import tarfile
from functools import partial
from pathlib import Path, PurePosixPath

from clue_tf.datasets.adapters.delimited import read_records
from clue_tf.datasets.catalog import NamedSet
from clue_tf.datasets.folder import LAYOUT
from clue_tf.downloads import cached_download
from clue_tf.files import read_lines


def by_hand(name: str) -> str:
    return (
        f"To supply the data by hand, put {LAYOUT} in a folder named {name}, and set CLUE_DATA "
        "to the folder above it (docs/reference/data.md has the layout)."
    )


def fetch_split(name: str, named: NamedSet, split: str) -> Path:
    """Return the cached CSV file of one split."""
    if named.archive:
        unpack = partial(_unpack_archive, named)
        folder = cached_download(name, named.archive, named.sha256, unpack, by_hand(name))
    else:
        assert named.split_files
        unpack = partial(_convert_split_file, named, split)
        url, sha256 = named.split_files.format(split), named.split_sha256.get(split)
        folder = cached_download(f"{name}-{split}", url, sha256, unpack, by_hand(name))
    return folder / f"{split}.csv"


def _unpack_archive(named: NamedSet, download: Path, folder: Path) -> None:
    wanted = {f"{split}.csv" for split in named.rows}
    with tarfile.open(download, "r:gz") as archive:
        for member in archive:
            # Only the base name is used, so no member can land outside the folder.
            name = PurePosixPath(member.name).name
            if name in wanted and member.isfile() and (content := archive.extractfile(member)):
                with (folder / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
    for split in named.rows:
        _check_rows(named, split, folder)


def _convert_split_file(named: NamedSet, split: str, download: Path, folder: Path) -> None:
    with (folder / f"{split}.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for line in filter(str.strip, read_lines(download)):
            label, _, text = line.partition("\t")
            if label not in named.classes:
                raise ValueError("it is not a list of labelled texts")
            writer.writerow([named.classes.index(label) + 1, text.strip()])
    _check_rows(named, split, folder)


def _check_rows(named: NamedSet, split: str, folder: Path) -> None:
    path = folder / f"{split}.csv"
    records = read_records(path, "utf-8") if path.exists() else ()
    rows = sum(bool(cells) for _, cells in records)
    if rows != named.rows[split]:
        raise ValueError(f"it has {rows:,} {split} rows, not {named.rows[split]:,}")
