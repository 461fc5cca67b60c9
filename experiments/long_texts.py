"""Does a text's point count as much at its end as at its start?

    python -m experiments.long_texts [--effort E]

Each text of the sample gets 300 words of filler, either after it or before it. A model is trained
and tested on each form.
"""

import argparse
import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import clue_tf
from experiments.report import markdown_table

SAMPLE = Path(clue_tf.__file__).with_name("datasets") / "sample"
FILLER_WORDS = 300
FILLER = [
    "I hope that this finds you well.",
    "Sorry that it took me so long to write.",
    "There is not much else to say about it.",
    "As I said before, I am in no hurry.",
    "Thank you for taking the time to read this.",
    "Perhaps you have heard all of this already.",
    "Let me know what you think when you can.",
    "Anyway, that is how things stand for now.",
]


def with_filler(split: str, point_first: bool) -> pd.DataFrame:
    rows, rng = pd.read_csv(SAMPLE / f"{split}.csv"), random.Random(split)

    def padded(text: str) -> str:
        filler = " ".join(" ".join(rng.choices(FILLER, k=FILLER_WORDS)).split()[:FILLER_WORDS])
        return f"{text} {filler}" if point_first else f"{filler} {text}"

    texts = rows.drop(columns="label").agg(" ".join, axis=1)
    return pd.DataFrame({"text": texts.map(padded), "label": rows["label"]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--effort", default="normal")
    effort, table = parser.parse_args().effort, []
    for place, point_first in (("First", True), ("Last", False)):
        train, test = (with_filler(split, point_first) for split in ("train", "test"))
        with TemporaryDirectory() as run:
            clue_tf.train(train, test=test, out=run, effort=effort, baseline=False)
            accuracy = json.loads(Path(run, "metrics.json").read_text())["test_accuracy"]
        table.append({"The point": place, "Test accuracy": f"{100 * accuracy:.1f}"})
    print(markdown_table(table))


if __name__ == "__main__":
    main()
