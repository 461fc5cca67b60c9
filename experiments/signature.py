"""Run `clue-tf train dbpedia` to its end, on generated rows that are served as its archive is.

    python -m experiments.signature [OPTIONS OF clue-tf train]

The archive has the real one's layout and row counts, and comes over HTTP from this machine.
"""

import csv
import os
import sys
import tarfile
import threading
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

from clue_tf.datasets.catalog import CATALOG
from clue_tf.plan.thresholds import ENGLISH_ENCODER
from clue_tf.text.vectors.token_table import token_words
from experiments.process import spent_on
from experiments.report import hardware
from experiments.synthetic import SHAPES, generated

ARCHIVE = "dbpedia_csv.tgz"
COMMAND = """
import dataclasses, sys
from clue_tf.cli import main
from clue_tf.datasets.catalog import CATALOG
CATALOG["dbpedia"] = dataclasses.replace(CATALOG["dbpedia"], archive=sys.argv[1], sha256=None)
main(sys.argv[2:])
"""


def write_archive(folder: Path) -> None:
    """The words are English, so that training takes pretrained vectors as it would in earnest."""
    shape = SHAPES["DBpedia content"]
    known = [word for word in token_words(ENGLISH_ENCODER) if word.isascii() and word.isalpha()]
    compounds = map("".join, product(known[5000:5500], repeat=2))
    spellings = list(islice(chain(known, compounds), shape.words))
    with tarfile.open(folder / ARCHIVE, "w:gz", compresslevel=1) as archive:
        for seed, (split, rows) in enumerate(CATALOG["dbpedia"].rows.items()):
            texts = sorted(generated(shape, rows, seed, 0.1, spellings), key=lambda row: row[1])
            with (path := folder / f"{split}.csv").open("w", newline="") as file:
                csv.writer(file).writerows(
                    (label + 1, " ".join(words[:3]), " ".join(words[3:])) for words, label in texts
                )
            archive.add(path, f"dbpedia_csv/{path.name}")


def main() -> None:
    os.environ.pop("CLUE_DATA", None)
    with TemporaryDirectory() as scratch:
        # Elsewhere, since a child's peak memory starts from that of its parent.
        with ProcessPoolExecutor(1) as worker:
            worker.submit(write_archive, Path(scratch)).result()
        os.environ |= {"CLUE_CACHE": f"{scratch}/cache", "no_proxy": "127.0.0.1"}
        handler = partial(SimpleHTTPRequestHandler, directory=scratch)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}/{ARCHIVE}"
            arguments = ["train", "dbpedia", "--out", f"{scratch}/run", *sys.argv[1:]]
            spent = spent_on([sys.executable, "-c", COMMAND, url, *arguments])
            server.shutdown()
    print(f"{hardware()}: {spent['command_seconds']:,.0f} s and {spent['peak_gib']:.2f} GiB")


if __name__ == "__main__":
    main()
