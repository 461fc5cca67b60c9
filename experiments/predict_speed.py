"""Time `clue-tf predict` and `model.predict` on a data set's test texts.

python -m experiments.predict_speed MODEL SOURCE [--field title]
"""

import argparse
from functools import partial
from tempfile import TemporaryFile
from timeit import repeat, timeit

import numpy as np

import clue_tf
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.datasets.sources import read_test_rows
from experiments.process import measure
from experiments.report import hardware, markdown_table

ROUNDS = 3


def run(model: str, texts: list[str], copies: int) -> dict[str, str]:
    lines = "".join(" ".join(text.split()) + "\n" for text in texts).encode()
    with TemporaryFile() as file:
        file.writelines([lines] * copies)
        rounds = []
        for _ in range(ROUNDS):
            file.seek(0)
            rounds.append(measure(["predict", model, "--format=jsonl"], b"}\n", file))
    first_seconds, seconds, peak_gib = np.median(rounds, axis=0)
    return {
        "Texts": f"{copies * len(texts):,}",
        "First answer": f"{first_seconds:.2f} s",
        "Texts a second, start-up included": f"{copies * len(texts) / seconds:,.0f}",
        "Peak memory": f"{1024 * peak_gib:.0f} MiB",
    }


def in_python(path: str, texts: list[str]) -> dict[str, str]:
    model = clue_tf.load(path)
    together = repeat(lambda: model.predict(texts), "gc.enable()", repeat=5 * ROUNDS, number=1)
    alone = [
        timeit(partial(model.predict, [text]), "gc.enable()", number=1) for text in texts[:1000]
    ]
    return {
        "Texts a second, in one call": f"{len(texts) / np.median(together):,.0f}",
        "One text: median": f"{1000 * np.median(alone):.2f} ms",
        "99th percentile": f"{1000 * np.percentile(alone, 99):.2f} ms",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("source")
    parser.add_argument("--field", default="both")
    arguments = parser.parse_args()
    texts = read_test_rows(arguments.source, Request(Columns(arguments.field))).texts
    table = [run(arguments.model, texts, copies) for copies in (1, 4, 16)]
    print(f"{hardware()}; medians of {ROUNDS} rounds\n\n{markdown_table(table)}")
    print(f"\n{markdown_table([in_python(arguments.model, texts)])}")


if __name__ == "__main__":
    main()
