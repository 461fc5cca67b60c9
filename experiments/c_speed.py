"""Time the C export of a sum beside fastText's quantized model, on a data set's raw test texts.

    python -m experiments.c_speed MODEL SOURCE

Pin it to one core. fastText is trained here, and quantized to about the model's size.
"""

import argparse
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_test_rows
from clue_tf.export.exporter import export
from experiments.fasttext_speed import cleaned, quantized_fasttext
from experiments.report import hardware, markdown_table

ROUNDS, COPIES = 7, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("source")
    arguments = parser.parse_args()
    texts = [" ".join(text.split()) for text in read_test_rows(arguments.source, Request()).texts]
    texts *= COPIES
    with TemporaryDirectory() as scratch:
        export(arguments.model, "c", folder := Path(scratch, "c"))
        subprocess.run(["make", "--silent", "-C", folder, "LDFLAGS=-s"], check=True)
        peer, ready = quantized_fasttext(arguments.source, Path(scratch)), cleaned(texts)
        lines = "".join(f"{text}\n" for text in texts).encode()
        contestants = {
            "`classify`, on raw lines through a pipe": lambda: subprocess.run(
                [folder / "classify"], input=lines, capture_output=True, check=True
            ),
            "fastText, with the texts' cleaning": lambda: peer.predict(cleaned(texts)),
            "fastText, on texts that are already clean": lambda: peer.predict(ready),
        }
        seconds = np.empty((ROUNDS, len(contestants)))
        for cell in np.ndindex(seconds.shape):
            start = time.perf_counter()
            [*contestants.values()][cell[1]]()
            seconds[cell] = time.perf_counter() - start
        sizes = [path.stat().st_size for path in (folder / "classify", Path(scratch, "small"))]
    table = [
        {
            "Contestant": name,
            "Texts a second": f"{len(texts) / np.median(own):,.0f}",
            "`classify` is faster by": f"{np.median(own / seconds[:, 0]):.1f}×",
        }
        for name, own in zip(contestants, seconds.T, strict=True)
    ]
    print(f"{hardware()}; medians of {ROUNDS} rounds\n\n{markdown_table(table)}\n")
    print(f"The stripped program has {sizes[0]:,} bytes, and fastText's model {sizes[1]:,}.")


if __name__ == "__main__":
    main()
