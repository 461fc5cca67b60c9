"""Time `--max-size 50KiB` beside fastText: from the files to a small model, and then prediction.

    python -m experiments.fasttext_speed SOURCE

Pin it to one core. Our time is the whole command's, with its scoring.
"""

import argparse
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

import numpy as np

import clue_tf
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_test_rows, read_training_rows
from experiments.process import metrics_of
from experiments.report import hardware, markdown_table

TRAINING_ROUNDS, PREDICTION_ROUNDS = 3, 15
_MARKS = re.compile(r"[.!?,'/()]")


def cleaned(texts: list[str]) -> list[str]:
    """As fastText's tutorial does it, which is far less than our tokenizer does."""
    return [
        _MARKS.sub(lambda mark: f" {mark[0]} ", text.lower().replace("\n", " ")) for text in texts
    ]


def quantized_fasttext(source: str, folder: Path):
    import fasttext

    rows = read_training_rows(source, Request())
    rows = rows.take(np.random.default_rng(0).permutation(len(rows)))
    lines = zip(rows.targets(rows.distinct_labels()), cleaned(rows.texts), strict=True)
    (data := folder / "data").write_text("".join(f"__label__{n} {x}\n" for n, x in lines), "utf-8")
    # With under ten threads, fastText leaves part of its matrix uninitialised.
    quiet = {"input": str(data), "thread": 12, "verbose": 0}
    model = fasttext.train_supervised(dim=8, lr=0.5, wordNgrams=2, bucket=500_000, **quiet)
    model.quantize(cutoff=2000, qnorm=True, retrain=True, **quiet)
    model.save_model(str(folder / "small"))
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source")
    source = parser.parse_args().source
    with TemporaryDirectory() as scratch:
        folder, arguments, seconds = Path(scratch), f"{source} --max-size=50KiB", []
        for number in range(TRAINING_ROUNDS):
            start = time.perf_counter()
            peer = quantized_fasttext(source, folder)
            theirs = time.perf_counter() - start
            alone = metrics_of(arguments, 0, folder / f"alone{number}")
            ours = metrics_of(arguments, 0, run := folder / f"whole{number}", baseline=True)
            seconds.append([ours["command_seconds"], alone["command_seconds"], theirs])
        model, size = clue_tf.load(run), (folder / "small").stat().st_size
    whole, without, of_peer = (f"{each:.1f}" for each in np.median(seconds, axis=0))
    slower = np.median(np.divide(seconds, np.array(seconds)[:, -1:]), axis=0)
    test = read_test_rows(source, Request())
    ready = cleaned(texts := test.texts)
    contestants = (
        lambda: model.predict(texts),
        lambda: peer.predict(cleaned(texts)),
        lambda: peer.predict(ready),
    )
    times = np.array(
        [
            [timeit(x, "gc.enable()", number=1) for x in contestants]
            for _ in range(PREDICTION_ROUNDS)
        ]
    )
    own, raw, clean = (f"{len(texts) / each:,.0f}" for each in np.median(times, axis=0))
    _, of_raw, of_clean = np.median(times / times[:, :1], axis=0)
    answers = [int(label.removeprefix("__label__")) for (label,) in peer.predict(ready)[0]]
    rows = [
        ("Seconds to train", whole, of_peer, f"{slower[0]:.1f}×"),
        ("The same, without our baseline", without, of_peer, f"{slower[1]:.1f}×"),
        ("Raw texts a second", own, raw, f"{of_raw:.2f}×"),
        ("The same, if fastText's are already clean", own, clean, f"{of_clean:.2f}×"),
        (
            "Test accuracy",
            f"{ours['test_accuracy']:.2%}",
            f"{np.mean(answers == test.targets(model.labels)):.2%}",
            "",
        ),
        ("Bytes", f"{ours['model_bytes']:,}", f"{size:,}", ""),
    ]
    header = ("", "clue_tf", "fastText", "Ratio")
    print(f"{hardware()}\n\n{markdown_table([dict(zip(header, x, strict=True)) for x in rows])}")


if __name__ == "__main__":
    main()
