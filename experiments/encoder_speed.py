"""Time a whole model beside the bare int8 encoder in ONNX Runtime, and compare it with float32.

    python -m experiments.encoder_speed RUN...

Each run must have a test split. The first is timed, and must have the default English encoder. The
peer is the int8 file of Xenova/all-MiniLM-L6-v2. It is given texts that are already split into
pieces and sorted by length, at its best batch size. The two take turns.
"""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path
from timeit import timeit

import numpy as np
import onnxruntime
from threadpoolctl import threadpool_limits

import clue_tf
from clue_tf.runtime.classifier import Classifier
from clue_tf.text.hub_files import hub_file
from experiments.report import keep_table, markdown_table

ROUNDS, TEXTS, SINGLE_TEXTS, BATCH_SIZES = 5, 1000, 200, (1, 8, 32)
PEER = "Xenova/all-MiniLM-L6-v2"


def peer_for(
    model: Classifier, texts: list[str], threads: int, batch_size: int
) -> Callable[[], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads that spin after the peer's turn would take a core from ours.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(hub_file(PEER, "onnx/model_quantized.onnx"), options)
    texts = sorted(texts, key=lambda text: model.encode([text])["pieces"].size)
    batches = []
    for start in range(0, len(texts), batch_size):
        pieces = model.encode(texts[start : start + batch_size])["pieces"].astype(np.int64)
        ids, mask = (pieces - 1).clip(min=0), pieces.clip(max=1)
        batches.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
    return lambda: [session.run(None, batch) for batch in batches]


def speeds(model: Classifier, texts: list[str], threads: int) -> dict[str, str]:
    few = texts[:: max(len(texts) // SINGLE_TEXTS, 1)]
    turns = [
        lambda: model.predict(texts),
        lambda: [model.predict([text]) for text in few],
        peer_for(model, few, threads, 1),
        *(peer_for(model, texts, threads, size) for size in BATCH_SIZES),
    ]
    with threadpool_limits(threads):
        rounds = [[timeit(turn, number=1) for turn in turns] for _ in range(ROUNDS)]
    many, single, peers_single, *peers_many = np.median(rounds, axis=0)
    return {
        "Threads": str(threads),
        "Texts a second": f"{len(texts) / many:,.0f}",
        "Times the peer's": f"{min(peers_many) / many:.2f}",
        "One text, ms": f"{1000 * single / len(few):.1f}",
        "Times the peer's time": f"{single / peers_single:.2f}",
    }


def agreement(run: Path, rows: list[dict]) -> dict[str, str]:
    texts, labels = [row["text"] for row in rows], np.array([row["label"] for row in rows])
    fast, exact = (np.array(clue_tf.load(run, int8=each).predict(texts)) for each in (True, False))
    return {
        "Test rows": f"{len(rows):,}",
        "Same label as float32": f"{100 * np.mean(fast == exact):.1f}",
        "Accuracy in int8": f"{100 * np.mean(fast == labels):.1f}",
        "In float32": f"{100 * np.mean(exact == labels):.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=Path, nargs="+")
    timed, compared, runs = [], [], parser.parse_args().runs
    for run in runs:
        rows = [*map(json.loads, (run / "test.jsonl").read_bytes().splitlines())]
        texts = [row["text"] for row in rows[:: max(len(rows) // TEXTS, 1)]]
        for threads in sorted({1, os.cpu_count()}) if run == runs[0] else ():
            timed.append(speeds(clue_tf.load(run), texts, threads))
        compared.append({"Run": run.name} | agreement(run, rows))
    keep_table("encoder-speed", timed)
    print(markdown_table(compared))


if __name__ == "__main__":
    main()
