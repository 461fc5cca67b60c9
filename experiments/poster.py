"""Rebuild the tables and curves of Chen and Gimpel's poster, with the paper recipe.

    python -m experiments.poster imdb [--rows ROW...] [--glove FILE]
    python -m experiments.poster sizes [DATA...]
    python -m experiments.poster curves [DATA...]

Without DATA, the last two use AG News and IMDB. Finished runs are kept in `--out` and skipped.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_training_rows, short_name
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.embeddings import poster_megabytes
from clue_tf.startup import start_tensorflow
from clue_tf.text.tokens import Tokens
from clue_tf.text.vocabulary import FIRST_WORD
from experiments.poster_curves import curves
from experiments.poster_runs import CENTRE, FASTER, run
from experiments.report import keep_table, percent

BITS_A_MEGABYTE = 2**23
LSTM_UNITS = 50
# Six evaluations are an epoch and a half.
SEARCHED = FASTER | {"patience": 6}
# Width, clusters and own words. The rest of the row's size goes to the other words' pointers.
ME_SHAPES = ((4, 16, 300), (5, 50, 300), (3, 32, 500), (4, 16, 100), (4, 4, 400))
# By the whole model's megabytes. The LSTM alone takes 0.042 to 0.046 of them.
WIDTHS = {0.05: 4, 0.1: 8}
MOST_WORDS = 20_000  # more would slow every step, for words that are seen once or twice
SHORTENED = {"imdb": {"max_steps": 4600}}  # four epochs, since its steps take three times as long
SHAPED_BY = {
    "se": (),
    "ce": ("num_clusters",),
    "cae": ("num_clusters",),
    "me": ("num_clusters", "own_words"),
}
# The poster's test accuracies at 0.05 and 0.1 MB.
POSTER = {
    "ag_news": {"se": (84.8, 90.4), "ce": (89.2, 90.7), "cae": (86.3, 90.7), "me": (90.3, 91.5)},
    "dbpedia": {"se": (95.3, 98.1), "ce": (96.9, 97.9), "cae": (96.1, 98.1), "me": (97.5, 98.3)},
    "yelp_review_full": {
        "se": (59.2, 62.6), "ce": (60.3, 61.0), "cae": (61.2, 62.3), "me": (61.4, 63.4),
    },
    "yelp_review_polarity": {
        "se": (93.4, 95.5), "ce": (93.9, 94.4), "cae": (93.7, 95.3), "me": (95.2, 95.8),
    },
}  # fmt: skip


def filling(embedding: str, megabytes: float, **shape: int) -> dict:
    """`shape`, with as many words as an embedding of that size has room for."""
    width, clusters, own = shape["width"], shape.get("num_clusters", 1), shape.get("own_words", 0)
    pointer = (clusters - 1).bit_length()
    fixed, a_word = {
        "se": (0, 32 * width),
        "ce": (32 * clusters * width, pointer),
        "cae": (32 * clusters * (width - 1), pointer + 32),
        "me": (32 * (clusters + own) * width, pointer),
    }[embedding]
    ids = own + int((megabytes * BITS_A_MEGABYTE - fixed) // a_word)
    return shape | {"max_words": ids - FIRST_WORD}


def imdb_rows(glove: str) -> list[tuple[str, tuple, str, list[dict]]]:
    """Each row's name, the poster's two sizes and accuracy, and our embedding and shapes."""

    def shapes(embedding: str, megabytes: float) -> list[dict]:
        # The gap between each row's two sizes is that of an LSTM over four dimensions.
        return [filling(embedding, megabytes, width=4, num_clusters=16) | FASTER]

    mixtures = [
        filling("me", 0.009, width=width, num_clusters=clusters, own_words=own) | SEARCHED
        for width, clusters, own in ME_SHAPES
    ]
    pretrained = {"vectors": glove, "width": 50, "max_words": 50_000}
    codes = pretrained | {"num_codebooks": 16}
    return [
        ("GloVe", (85.947, None, 87.18), "se", [pretrained]),
        ("GloVe's codes", (2.305, None, 88.15), "codes", [codes]),
        ("Codes", (0.245, 0.353, 83.43), "codes", [codes | {"max_words": 15_000}]),
        ("SE", (0.092, 0.137, 86.84), "se", [{"width": 8, "max_words": 3000}]),
        ("CE", (0.004, 0.046, 85.58), "ce", shapes("ce", 0.004)),
        ("CAE", (0.016, 0.058, 86.94), "cae", shapes("cae", 0.016)),
        ("ME", (0.009, 0.051, 88.22), "me", mixtures),
    ]


def soft_accuracy(folder: Path) -> float:
    """The test accuracy with the training samples, which is what the authors' code reports."""
    start_tensorflow()
    import keras
    import tensorflow as tf

    import clue_tf.models  # noqa: F401  (registers the networks)

    keras.utils.set_random_seed(0)
    network = keras.saving.load_model(folder / "network.keras")
    sampling = tf.function(network, reduce_retracing=True)
    saved = SavedModel.read(folder / "model.clue")
    with (folder / "test.jsonl").open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    tokens = Tokens.of(saved.tokenizer(row["text"]) for row in rows)
    texts = saved.vocabulary.encode(tokens.cut(saved.max_length))
    predicted = [
        saved.labels[best]
        for batch in np.array_split(np.arange(len(rows)), -(-len(rows) // 200))
        for best in np.argmax(sampling({"tokens": texts.padded(batch)}, training=True), axis=1)
    ]
    return np.mean([row["label"] == label for row, label in zip(rows, predicted, strict=True)])


def described(shape: dict) -> str:
    names = {"max_words": "words", "width": "wide", "num_clusters": "clusters", "own_words": "own"}
    return ", ".join(f"{shape[key]:,} {name}" for key, name in names.items() if key in shape)


def megabytes_of(metrics: dict) -> tuple[float, float]:
    return poster_megabytes(SavedModel.read(metrics["folder"] / "model.clue").parts[0].weights)


def imdb(options: argparse.Namespace) -> None:
    for name, (embedding_size, size, accuracy), embedding, shapes in imdb_rows(options.glove):
        if name not in options.rows:
            continue
        runs = [run("imdb", embedding, shape, options.out) for shape in shapes]
        if len(runs) > 1:
            tried = [
                {"Shape": described(each["shape"]), "Holdout": percent([each["holdout_accuracy"]])}
                for each in runs
            ]
            keep_table(f"poster-{embedding}-shapes", tried)
        best = max(runs, key=lambda metrics: metrics["holdout_accuracy"])
        samples = embedding in ("ce", "cae", "me")
        row = {
            "Row": name,
            "Poster: MB": f"{embedding_size} / {size or '–'}",
            "Ours: MB": " / ".join(f"{each:.3f}" for each in megabytes_of(best)),
            "Poster": f"{accuracy:.2f}",
            "Ours": percent([best["test_accuracy"]]),
            "Ours, soft": percent([soft_accuracy(best["folder"])]) if samples else "",
        }
        keep_table("poster-imdb", [row])


def shape_of_size(embedding: str, megabytes: float, classes: int) -> dict:
    width = WIDTHS[megabytes]
    encoder = 4 * LSTM_UNITS * (width + LSTM_UNITS + 1) + (LSTM_UNITS + 1) * classes
    room = megabytes - 32 * encoder / BITS_A_MEGABYTE
    others = {key: CENTRE[key] for key in SHAPED_BY[embedding]}
    shape = filling(embedding, room, width=width, **others)
    return shape | {"max_words": min(shape["max_words"], MOST_WORDS)}


def size_cell(source: str, embedding: str, shape: dict, out: Path) -> str:
    if shape["max_words"] <= shape.get("own_words", 0):
        return "no room"
    ours = run(source, embedding, shape, out)
    size = f"{shape['max_words']:,} words, {megabytes_of(ours)[1]:.3f} MB"
    return f"{100 * ours['test_accuracy']:.1f} ({size})"


def sizes(options: argparse.Namespace) -> None:
    for source in options.sources:
        name = short_name(source)
        training = SEARCHED | SHORTENED.get(name, {})
        classes = len(read_training_rows(source, Request()).distinct_labels())
        for embedding in SHAPED_BY:
            row = {"Data and model": f"{name}, {embedding.upper()}"}
            theirs = POSTER.get(name, {}).get(embedding, ("–", "–"))
            for megabytes, accuracy in zip(WIDTHS, theirs, strict=True):
                shape = shape_of_size(embedding, megabytes, classes) | training
                row[f"Poster, {megabytes} MB"] = str(accuracy)
                row[f"Ours, {megabytes} MB"] = size_cell(source, embedding, shape, options.out)
            keep_table("poster-sizes", [row])


def main() -> None:
    studies = {study.__name__: study for study in (imdb, sizes, curves)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("sources", nargs="*", metavar="DATA", default=["ag_news", "imdb"])
    rows = [name for name, *_ in imdb_rows("glove")]
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument("--glove", default="glove", help="a vectors file, in place of the download")
    parser.add_argument("--out", type=Path, default=Path("runs", "poster"))
    options = parser.parse_args()
    studies[options.study](options)


if __name__ == "__main__":
    main()
