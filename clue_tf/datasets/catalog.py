"""The named data sets: where each is published, what a whole copy holds, and downloading it."""

import csv
import shutil
import tarfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from clue_tf.datasets.adapters.delimited import read_records
from clue_tf.datasets.corpus import Rows
from clue_tf.downloads import cached_download
from clue_tf.files import read_lines

LAYOUT = "train.csv, test.csv and classes.txt"

_ZHANG = "https://s3.amazonaws.com/fast-ai-nlp/{}_csv.tgz"
_TEXT_GCN = (
    "https://raw.githubusercontent.com/yao8839836/text_gcn/"
    "962223652e9bb164ac2d83cd09fc7b8845ce860b/data/R8/{}.txt"
)
_STARS = ("1 star", "2 star", "3 star", "4 star", "5 star")
_LINE_BREAK = {"\\n": "\n"}


@dataclass(frozen=True)
class NamedSet:
    """A data set that comes from TFDS, from an archive, or from a text file for each split."""

    about: str
    rows: dict[str, int]  # of each official split
    classes: tuple[str, ...]
    tfds: str | None = None
    archive: str | None = None
    sha256: str | None = None  # without one, the download is checked by its row counts
    split_files: str | None = None  # a "label, tab, text" file for each split
    split_sha256: dict[str, str] = field(default_factory=dict)
    escapes: dict[str, str] = field(default_factory=dict)  # as published, and what each means


CATALOG = {
    "ag_news": NamedSet(
        "News titles and descriptions by topic",
        {"train": 120_000, "test": 7_600},
        ("World", "Sports", "Business", "Sci/Tech"),
        tfds="ag_news_subset",
        archive=_ZHANG.format("ag_news"),
        sha256="9a8c300eabb45750237fcc669f61cb8a3448f3ef6f6098e1ce340e444f6872be",
        escapes={"\\": " "},
    ),
    "dbpedia": NamedSet(
        "Wikipedia titles and abstracts by kind of subject",
        {"train": 560_000, "test": 70_000},
        (
            "Company", "EducationalInstitution", "Artist", "Athlete", "OfficeHolder",
            "MeanOfTransportation", "Building", "NaturalPlace", "Village", "Animal", "Plant",
            "Album", "Film", "WrittenWork",
        ),
        archive=_ZHANG.format("dbpedia"),
        sha256="42db5221ddedddb673a4cabcc5f3a7d869714c878bcfe4ba94b29d14aa38e417",
    ),
    "yahoo_answers": NamedSet(
        "Questions and best answers by topic",
        {"train": 1_400_000, "test": 60_000},
        (
            "Society & Culture", "Science & Mathematics", "Health", "Education & Reference",
            "Computers & Internet", "Sports", "Business & Finance", "Entertainment & Music",
            "Family & Relationships", "Politics & Government",
        ),
        archive=_ZHANG.format("yahoo_answers"),
        sha256="2d4277855faf8b35259009425fa8f7fe1888b5644b47165508942d000f4c96ae",
        escapes=_LINE_BREAK,
    ),
    "amazon_review_full": NamedSet(
        "Product review titles and texts by stars",
        {"train": 3_000_000, "test": 650_000},
        _STARS,
        archive=_ZHANG.format("amazon_review_full"),
        escapes=_LINE_BREAK,
    ),
    "yelp_review_full": NamedSet(
        "Business reviews by stars",
        {"train": 650_000, "test": 50_000},
        _STARS,
        archive=_ZHANG.format("yelp_review_full"),
        sha256="56006b0a17a370f1e366504b1f2c3e3754e4a3dda17d3e718a885c552869a559",
        escapes=_LINE_BREAK | {'\\"': '"'},
    ),
    "yelp_review_polarity": NamedSet(
        "Business reviews by sentiment",
        {"train": 560_000, "test": 38_000},
        ("negative", "positive"),
        tfds="yelp_polarity_reviews",
        archive=_ZHANG.format("yelp_review_polarity"),
        sha256="528f22e286cad085948acbc3bea7e58188416546b0e364d0ae4ca0ce666abe35",
        # TFDS leaves the CSV's doubled quotes in the text.
        escapes=_LINE_BREAK | {'\\""': '"', '\\"': '"'},
    ),
    "imdb": NamedSet(
        "Film reviews by sentiment",
        {"train": 25_000, "test": 25_000},
        ("neg", "pos"),
        tfds="imdb_reviews",
    ),
    "r8": NamedSet(
        "Reuters newswire by topic",
        {"train": 5_485, "test": 2_189},
        ("acq", "crude", "earn", "grain", "interest", "money-fx", "ship", "trade"),
        split_files=_TEXT_GCN,
        split_sha256={
            "train": "3ed60c905aaa95b96c3fc4afb6d14ad2e20106c59c5b9dda950dcb3075eecfbe",
            "test": "2ba368c42e6808bc3dc68b8f7879eb07a2810ed137f0b304e2213b689677e561",
        },
    ),
    "sample": NamedSet(
        "Model-written and model-labelled short texts for a first run; not a benchmark",
        {"train": 840, "test": 180},
        ("cooking", "health", "money", "sports", "technology", "travel"),
    ),
}  # fmt: skip


def unescaped(rows: Rows, name: str) -> Rows:
    """Undo, in place, the backslash escapes that the published files of a named set have."""
    escapes = CATALOG[name].escapes if name in CATALOG else {}
    for escape, meaning in escapes.items():
        for index, text in enumerate(rows.texts):
            rows.texts[index] = text.replace(escape, meaning)
    return rows


def by_hand(name: str) -> str:
    """The advice to give when a set cannot be downloaded."""
    return (
        f"To supply the data by hand, put {LAYOUT} in a folder named {name}, and set CLUE_DATA "
        "to the folder above it (docs/reference/data.md has the layout)."
    )


def fetch_split(name: str, named: NamedSet, split: str) -> Path:
    """Return the cached CSV file of one split, with numbered classes. Download it if need be."""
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
