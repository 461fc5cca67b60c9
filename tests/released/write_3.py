"""Write the fixtures of the third release.

    python -m tests.released.write_3 tests/released/3

Files that the folder already has are left as they are.
"""

import os
import sys
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

import clue_tf
from tests.helpers import hard_rows, toy_rows, write_csv
from tests.released.write import SHORT, answers, write_json

MODELS = {
    "hashed-words": ("rare.csv", SHORT | {"linear_path": False}),
    "class-confidence": ("skewed.csv", {"model": "tfidf-linear"}),
}
TEXTS = ["rain and a plum", "r7x", "r8x r9x goal", "r30x unheard of", ""]
SKEWED_TEXTS = [text for text, _ in hard_rows({"usual": 10, "fraud": 30}, seed=1, telling=0.4)]


def write(folder):
    folder.mkdir(exist_ok=True)
    with_rare_words = [(f"{text} r{n}x", label) for n, (text, label) in enumerate(toy_rows(90))]
    write_csv(Path("rare.csv"), [("text", "label"), *with_rare_words])
    skewed = hard_rows({"usual": 280, "fraud": 20}, telling=0.4)
    write_csv(Path("skewed.csv"), [("text", "label"), *skewed])
    for name, (source, settings) in MODELS.items():
        if not (file := folder / f"{name}.clue").exists():
            copy(clue_tf.train(source, **settings) / "model.clue", file)
            model, texts = clue_tf.load(file), TEXTS + SKEWED_TEXTS
            decided = {"predicted": model.predict(texts), "in_scope": model.in_scope(texts)}
            write_json(file.with_suffix(".json"), answers(model, texts) | decided)


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)  # so that the runs record no path of this machine
        write(target)
