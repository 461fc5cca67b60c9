"""`make test-light` runs this on a run folder and a released file, with little but NumPy."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import clue_tf

heavy = ("tensorflow", "keras", "pandas", "sklearn", "scipy", "pydantic")
assert not any(map(find_spec, heavy)), "This is not a light install."

run = Path(sys.argv[1])
rows = [json.loads(line) for line in (run / "test.jsonl").read_text("utf-8").splitlines()]
answers = clue_tf.load(run).predict(row["text"] for row in rows)
assert answers == [row["predicted"] for row in rows] != []

file = Path(sys.argv[2])
expected = json.loads(file.with_suffix(".json").read_text("utf-8"))
found = clue_tf.load(file).predict_proba(expected["texts"])
np.testing.assert_allclose(found, expected["probabilities"], atol=1e-4)
print(f"The light install gives the same {len(answers)} answers as the full one.")
