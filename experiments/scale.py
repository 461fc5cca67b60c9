"""Measure the wait for the first step, and peak memory, on generated corpora of growing size.

    python -m experiments.scale [--shape NAME] [--largest] [OPTIONS OF clue-tf train]

Each run takes 50 steps, and then does all the rest: the linear path, the baseline and the files.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.process import measure
from experiments.report import hardware, markdown_table
from experiments.synthetic import SHAPES, Shape, write_corpus

CORPORA = {
    "DBpedia content": (SHAPES["DBpedia content"], [140_000, 280_000, 560_000]),
    "Amazon titles": (Shape(47_638, 5, 20, 5), [750_000, 1_500_000, 3_000_000]),
}
OPTIONS = ["--vectors=sentence-transformers/all-MiniLM-L6-v2", "--set=max_words=none"]


def run(name: str, shape: Shape, rows: int, options: list[str]) -> dict[str, str]:
    with TemporaryDirectory() as folder:
        # Elsewhere, since a child's peak memory starts from that of its parent.
        with ProcessPoolExecutor(1) as worker:
            corpus = worker.submit(write_corpus, Path(folder, "corpus.csv"), shape, rows).result()
        arguments = ["train", corpus, "--out", folder, "--set=max_steps=50", *OPTIONS, *options]
        measured = measure(arguments, first=b"loss")
    return {
        "Shape": name,
        "Rows": f"{rows:,}",
        "First step": f"{measured.first_seconds:.0f} s",
        "To the end": f"{measured.seconds:.0f} s",
        "Peak memory": f"{measured.peak_gib:.2f} GiB",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shape", choices=CORPORA)
    parser.add_argument("--largest", action="store_true")
    arguments, options = parser.parse_known_args()
    table = [
        run(name, shape, rows, options)
        for name, (shape, sizes) in CORPORA.items()
        for rows in (sizes[-1:] if arguments.largest else sizes)
        if arguments.shape in (None, name)
    ]
    print(f"{hardware()}\n\n{markdown_table(table)}")


if __name__ == "__main__":
    main()
