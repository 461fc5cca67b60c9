"""Write the second release's pickles. Run this with that release's clue_tf.

python tests/released/write_2_pickles.py tests/released/2
"""

import json
import pickle
import sys
from pathlib import Path

import pandas as pd

import clue_tf

TEXTS = ["rain and a plum", "the goal", "unheard of", ""]


def write(folder):
    rows = pd.read_csv(folder.parent / "1" / "toy.csv")
    estimator = clue_tf.ClueClassifier(model="tfidf-linear").fit(rows["text"], rows["label"])
    models = {"estimator": estimator, "pretrained": clue_tf.load(folder / "pretrained.clue")}
    (folder / "pickles").mkdir()
    for name, model in models.items():
        expected = {"texts": TEXTS, "probabilities": model.predict_proba(TEXTS).tolist()}
        (folder / "pickles" / f"{name}.pickle").write_bytes(pickle.dumps(model))
        (folder / "pickles" / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
