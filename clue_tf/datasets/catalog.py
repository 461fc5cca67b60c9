"""The named data sets: where each is published, and what a whole copy holds."""

from dataclasses import dataclass, field

_ZHANG = "https://s3.amazonaws.com/fast-ai-nlp/{}_csv.tgz"
_TEXT_GCN = (
    "https://raw.githubusercontent.com/yao8839836/text_gcn/"
    "962223652e9bb164ac2d83cd09fc7b8845ce860b/data/R8/{}.txt"
)
_STARS = ("1 star", "2 star", "3 star", "4 star", "5 star")
_LINE_BREAK = {"\\n": "\n"}


@dataclass(frozen=True)
class NamedSet:
    about: str
    rows: dict[str, int]  # of each official split
    classes: tuple[str, ...]
    tfds: str | None = None
    archive: str | None = None
    sha256: str | None = None  # without one, the download is checked by its row counts
    split_files: str | None = None  # a "label, tab, text" file for each split
    split_sha256: dict[str, str] = field(default_factory=dict)
    escapes: dict[str, str] = field(default_factory=dict)


def _rows(train: int, test: int) -> dict[str, int]:
    return {"train": train, "test": test}


CATALOG = {
    "ag_news": NamedSet(
        "News titles and descriptions by topic",
        _rows(120_000, 7_600),
        ("World", "Sports", "Business", "Sci/Tech"),
        tfds="ag_news_subset",
        archive=_ZHANG.format("ag_news"),
        sha256="9a8c300eabb45750237fcc669f61cb8a3448f3ef6f6098e1ce340e444f6872be",
        escapes={"\\": " "},
    ),
    "dbpedia": NamedSet(
        "Wikipedia titles and abstracts by kind of subject",
        _rows(560_000, 70_000),
        (
            *("Company", "EducationalInstitution", "Artist", "Athlete", "OfficeHolder"),
            *("MeanOfTransportation", "Building", "NaturalPlace", "Village", "Animal"),
            *("Plant", "Album", "Film", "WrittenWork"),
        ),
        archive=_ZHANG.format("dbpedia"),
        sha256="42db5221ddedddb673a4cabcc5f3a7d869714c878bcfe4ba94b29d14aa38e417",
    ),
    "yahoo_answers": NamedSet(
        "Questions and best answers by topic",
        _rows(1_400_000, 60_000),
        (
            *("Society & Culture", "Science & Mathematics", "Health", "Education & Reference"),
            *("Computers & Internet", "Sports", "Business & Finance", "Entertainment & Music"),
            *("Family & Relationships", "Politics & Government"),
        ),
        archive=_ZHANG.format("yahoo_answers"),
        sha256="2d4277855faf8b35259009425fa8f7fe1888b5644b47165508942d000f4c96ae",
        escapes=_LINE_BREAK,
    ),
    "amazon_review_full": NamedSet(
        "Product review titles and texts by stars",
        _rows(3_000_000, 650_000),
        _STARS,
        archive=_ZHANG.format("amazon_review_full"),
        escapes=_LINE_BREAK,
    ),
    "yelp_review_full": NamedSet(
        "Business reviews by stars",
        _rows(650_000, 50_000),
        _STARS,
        archive=_ZHANG.format("yelp_review_full"),
        sha256="56006b0a17a370f1e366504b1f2c3e3754e4a3dda17d3e718a885c552869a559",
        escapes=_LINE_BREAK | {'\\"': '"'},
    ),
    "yelp_review_polarity": NamedSet(
        "Business reviews by sentiment",
        _rows(560_000, 38_000),
        ("negative", "positive"),
        tfds="yelp_polarity_reviews",
        archive=_ZHANG.format("yelp_review_polarity"),
        sha256="528f22e286cad085948acbc3bea7e58188416546b0e364d0ae4ca0ce666abe35",
        # TFDS leaves the CSV's doubled quotes in the text.
        escapes=_LINE_BREAK | {'\\""': '"', '\\"': '"'},
    ),
    "imdb": NamedSet(
        "Film reviews by sentiment", _rows(25_000, 25_000), ("neg", "pos"), tfds="imdb_reviews"
    ),
    "r8": NamedSet(
        "Reuters newswire by topic",
        _rows(5_485, 2_189),
        ("acq", "crude", "earn", "grain", "interest", "money-fx", "ship", "trade"),
        split_files=_TEXT_GCN,
        split_sha256={
            "train": "3ed60c905aaa95b96c3fc4afb6d14ad2e20106c59c5b9dda950dcb3075eecfbe",
            "test": "2ba368c42e6808bc3dc68b8f7879eb07a2810ed137f0b304e2213b689677e561",
        },
    ),
    "sample": NamedSet(
        "Model-written and model-labelled short texts for a first run; not a benchmark",
        _rows(840, 180),
        ("cooking", "health", "money", "sports", "technology", "travel"),
    ),
}
