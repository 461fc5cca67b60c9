"""Write the fixtures of `.clue` version 2.

    python -m tests.released.write_2 tests/released/2

Files that the folder already has are left as they are.
"""

import os
import sys
from pathlib import Path
from shutil import copy, copytree
from tempfile import TemporaryDirectory

import keras

import clue_tf
from tests.helpers import write_tagged_csv, write_toy_csv
from tests.linear.test_many_classes import write_rows
from tests.released.write import SHORT, answers, write_json
from tests.tiny_encoder import write_encoder

_SUM = {"vectors": "none", "time_limit": 1e-3, "baseline": False}
_PRETRAINED = {"encoder": "tiny", "trained_layers": 1, "max_steps": 8, "baseline": False}
_SHARED_BUDGET = {"model": "clue-cae", "max_size": 6000, "cluster_table": True, "linear_path": True}
MODELS = {
    "multi-label-ngrams": ("tagged.csv", _SUM | {"max_size": 1000}),
    "pruned": ("many.csv", _SUM | {"max_size": 4000}),
    "sparse-tfidf": ("many.csv", {"model": "tfidf-linear", "max_length": 1, "weight_bits": 4}),
    "tokenizer-2": ("toy.csv", {"model": "tfidf-linear", "label_map": {"sport": "كتب"}}),
    "character-path": ("toy.csv", SHORT),
    "nearby-pairs": ("toy.csv", {"model": "compact-pruned", "vectors": "none", "max_size": 1200}),
    "own-pieces": ("toy.csv", _PRETRAINED | {"own_pieces": 9, "table_slice": 6, "weight_bits": 4}),
    "budget-network": ("toy.csv", SHORT | _SHARED_BUDGET),
}
RUNS = {"multi-label": ("tagged.csv", SHORT), "pretrained": ("toy.csv", _PRETRAINED)}
TOKENS = [[5, 3, 9, 0], [2, 7, 4, 8]]


def write(folder):
    write_toy_csv(Path("toy.csv"), 90)
    write_tagged_csv(Path("tagged.csv"), 90)
    write_rows(Path("many.csv"), 1)
    write_encoder(Path("tiny"))
    for name, (source, settings) in MODELS.items():
        if not (folder / f"{name}.clue").exists():
            copy(clue_tf.train(source, **settings) / "model.clue", folder / f"{name}.clue")
            found = answers(
                clue_tf.load(folder / f"{name}.clue"), ["w7x w90x rain and a plum", "", "raـin"]
            )
            write_json(folder / f"{name}.json", found)
    for name, (source, settings) in RUNS.items():
        if not (run := folder / "runs" / name).exists():
            copytree(clue_tf.train(source, **settings), run)
            network = keras.saving.load_model(run / "network.keras")
            found = network({"tokens": keras.ops.array(TOKENS)}).numpy().tolist()
            expected = answers(clue_tf.load(run)) | {"tokens": TOKENS, "network": found}
            write_json(run.with_suffix(".json"), expected)


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)  # so that the runs record no path of this machine
        write(target)
