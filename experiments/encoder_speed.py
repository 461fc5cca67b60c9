"""Time a model's `predict` against sentence-transformers' `encode` with the same encoder.

    python -m experiments.encoder_speed RUN PYTHON

PYTHON is an interpreter that has sentence-transformers, which needs an older `tokenizers` than
ours. The two take turns on the run's test texts.
"""

import argparse
import json
import subprocess
from pathlib import Path
from timeit import timeit

import numpy as np

from clue_tf.runtime.classifier import open_model
from experiments.report import hardware, markdown_table

ROUNDS, TEXTS, BATCH_SIZES = 3, 1000, (32, 128)
PEER = """
import json, sys, timeit
from sentence_transformers import SentenceTransformer
name, length, texts = json.loads(input())
model = SentenceTransformer(name, device="cpu")
model.max_seq_length = length
for size in sys.stdin:
    print(timeit.timeit(lambda: model.encode(texts, batch_size=int(size)), number=1), flush=True)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("python")
    arguments = parser.parse_args()
    lines = (arguments.run / "test.jsonl").read_bytes().splitlines()
    texts = [json.loads(line)["text"] for line in lines[:: max(len(lines) // TEXTS, 1)]]
    saved, model = open_model(arguments.run)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([arguments.python, "-c", PEER], **pipes) as peer:

        def theirs(batch_size: int) -> float:
            print(batch_size, file=peer.stdin)
            return float(peer.stdout.readline())

        given = [saved.parts[0].architecture["encoder"], saved.parts[0].max_length, texts]
        print(json.dumps(given), file=peer.stdin)
        seconds = [
            [*map(theirs, BATCH_SIZES), timeit(lambda: model.predict(texts), number=1)]
            for _ in range(ROUNDS)
        ]
    *peers, ours = len(texts) / np.median(seconds, axis=0)
    row = {"clue_tf": f"{ours:,.0f}", "sentence-transformers": f"{max(peers):,.0f}"}
    print(f"{hardware()}; texts a second, median of {ROUNDS} rounds over {len(texts):,} texts\n")
    print(markdown_table([row | {"Ratio": f"{ours / max(peers):.2f}"}]))


if __name__ == "__main__":
    main()
