"""Time `clue-tf predict` on a data set's test texts, once and many times over.

python -m experiments.predict_speed MODEL SOURCE [--field title]
"""

import argparse
from tempfile import TemporaryFile

import numpy as np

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("source")
    parser.add_argument("--field", default="both")
    arguments = parser.parse_args()
    texts = read_test_rows(arguments.source, Request(Columns(arguments.field))).texts
    table = [run(arguments.model, texts, copies) for copies in (1, 4, 16)]
    print(f"{hardware()}; medians of {ROUNDS} rounds\n\n{markdown_table(table)}")


if __name__ == "__main__":
    main()
