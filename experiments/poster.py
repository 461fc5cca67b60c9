"""Rebuild the tables and curves of Chen and Gimpel's poster, with the paper recipe.

    python -m experiments.poster imdb [--glove FILE]
    python -m experiments.poster sizes [DATA...]
    python -m experiments.poster curves [DATA...]

Without DATA, the last two use those of the poster's data sets that are in CLUE_DATA. The poster
does not give its rows' shapes, so each row tries a few of its size and the holdout picks one.
Finished runs are kept in `--out` and skipped.
"""

import argparse
import json
import shlex
from pathlib import Path

import numpy as np

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import local_copy, read_training_rows, short_name
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.embeddings import poster_megabytes
from clue_tf.startup import start_tensorflow
from clue_tf.text.tokens import Tokens
from clue_tf.text.vocabulary import FIRST_WORD
from experiments.process import metrics_of
from experiments.report import hardware, keep_table, markdown_table

BITS_A_MEGABYTE = 2**23
LSTM_UNITS = 50
FASTER = {"learning_rate": 0.003, "pointer_rate_factor": 10}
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

    def shapes(embedding: str, megabytes: float, **others: int) -> list[dict]:
        # The gap between each row's two sizes is that of an LSTM over four dimensions.
        return [filling(embedding, megabytes, width=4, num_clusters=16, **others) | FASTER]

    pretrained = {"vectors": glove, "width": 50, "max_words": 50_000}
    codes = pretrained | {"num_codebooks": 16}
    return [
        ("GloVe", (85.947, None, 87.18), "se", [pretrained]),
        ("GloVe's codes", (2.305, None, 88.15), "codes", [codes]),
        ("Codes", (0.245, 0.353, 83.43), "codes", [codes | {"max_words": 15_000}]),
        ("SE", (0.092, 0.137, 86.84), "se", [{"width": 8, "max_words": 3000}]),
        ("CE", (0.004, 0.046, 85.58), "ce", shapes("ce", 0.004)),
        ("CAE", (0.016, 0.058, 86.94), "cae", shapes("cae", 0.016)),
        ("ME", (0.009, 0.051, 88.22), "me", shapes("me", 0.009, own_words=300)),
    ]


def run(source: str, embedding: str, shape: dict, out: Path) -> dict:
    settings = [f"{key}={value}" for key, value in shape.items()]
    name = ",".join([embedding, *(each for each in settings if not each.startswith("vectors="))])
    folder = out / short_name(source) / name
    arguments = [source, "--recipe=paper", f"--model=compact-{embedding}"]
    arguments += [f"--set={setting}" for setting in settings]
    return metrics_of(shlex.join(arguments), 0, folder) | {"folder": folder}


def best_run(source: str, embedding: str, shapes: list[dict], out: Path) -> dict:
    runs = [run(source, embedding, shape, out) for shape in shapes]
    return max(runs, key=lambda metrics: metrics["holdout_accuracy"])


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


def imdb(glove: str, out: Path) -> list[dict[str, str]]:
    table = []
    for name, (embedding_size, size, accuracy), embedding, shapes in imdb_rows(glove):
        best = best_run("imdb", embedding, shapes, out)
        ours = poster_megabytes(SavedModel.read(best["folder"] / "model.clue").weights)
        samples = embedding in ("ce", "cae", "me")
        table.append(
            {
                "Row": name,
                "Poster: MB": f"{embedding_size} / {size or '–'}",
                "Ours: MB": f"{ours[0]:.3f} / {ours[1]:.3f}",
                "Poster": f"{accuracy:.2f}",
                "Ours": f"{100 * best['test_accuracy']:.2f}",
                "Ours, soft": f"{100 * soft_accuracy(best['folder']):.2f}" if samples else "",
            }
        )
    return table


def shapes_of_size(embedding: str, megabytes: float, classes: int) -> list[dict]:
    others = {"se": {}, "me": {"num_clusters": 32, "own_words": 100}}
    shapes = []
    for width in (4, 8):
        encoder = 4 * LSTM_UNITS * (width + LSTM_UNITS + 1) + (LSTM_UNITS + 1) * classes
        room = megabytes - 32 * encoder / BITS_A_MEGABYTE
        shape = filling(embedding, room, width=width, **others.get(embedding, {"num_clusters": 32}))
        if shape["max_words"] > shape.get("own_words", 0):
            shapes.append(shape | FASTER)
    return shapes


def sizes(sources: list[str], out: Path) -> list[dict[str, str]]:
    table = []
    for source in sources:
        classes = len(read_training_rows(source, Request()).distinct_labels())
        for embedding in ("se", "ce", "cae", "me"):
            row = {"Data": short_name(source), "Model": embedding.upper()}
            theirs = POSTER.get(row["Data"], {}).get(embedding, ("–", "–"))
            for megabytes, accuracy in zip((0.05, 0.1), theirs, strict=True):
                ours = "no room"
                if shapes := shapes_of_size(embedding, megabytes, classes):
                    best = best_run(source, embedding, shapes, out)
                    ours = f"{100 * best['test_accuracy']:.1f} from {best['train_rows']:,} rows"
                row |= {f"Poster, {megabytes} MB": str(accuracy), f"Ours, {megabytes} MB": ours}
            table.append(row)
    return table


def curves(sources: list[str], out: Path) -> list[dict[str, str]]:
    """Holdout accuracy as one setting moves from the recipe's shape. Also draws curves.png."""
    from matplotlib.figure import Figure

    sweeps = {
        "max_words": ((1000, 3000, 10_000, 40_000), ("se", "ce", "cae", "me")),
        "num_clusters": ((4, 16, 50, 100), ("ce", "cae", "me")),
        "width": ((2, 4, 8, 16), ("se",)),
        "own_words": ((100, 500, 1000, 2000), ("me",)),
    }
    figure, table = Figure(figsize=(14, 3.2 * len(sources)), layout="constrained"), []
    grid = figure.subplots(len(sources), len(sweeps), sharey="row", squeeze=False)
    for source, row_of_axes in zip(sources, grid, strict=True):
        for axes, (key, (values, embeddings)) in zip(row_of_axes, sweeps.items(), strict=True):
            for embedding in embeddings:
                runs = [run(source, embedding, {key: value} | FASTER, out) for value in values]
                scores = [100 * metrics["holdout_accuracy"] for metrics in runs]
                axes.plot(values, scores, marker="o", label=embedding.upper())
                points = (f"{x:,}: {y:.1f}" for x, y in zip(values, scores, strict=True))
                row = {"Data": short_name(source), "Model": embedding.upper(), "Setting": key}
                table.append(row | {"Holdout": "; ".join(points)})
            axes.set(xscale="log", xlabel=key, ylabel="Holdout accuracy, %")
            axes.legend(title=short_name(source))
    figure.savefig(out / "curves.png")
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["imdb", "sizes", "curves"])
    parser.add_argument("sources", nargs="*", metavar="DATA")
    parser.add_argument("--glove", default="glove", help="a vectors file, in place of the download")
    parser.add_argument("--out", type=Path, default=Path("runs", "poster"))
    arguments = parser.parse_args()
    if arguments.study == "imdb":
        keep_table("poster-imdb", imdb(arguments.glove, arguments.out))
    elif sources := arguments.sources or [name for name in POSTER if local_copy(name)]:
        table = (sizes if arguments.study == "sizes" else curves)(sources, arguments.out)
        print(f"{hardware()}; seed 0\n\n{markdown_table(table)}")
    else:
        parser.error("CLUE_DATA holds none of the poster's data sets. Name the data to use.")


if __name__ == "__main__":
    main()
