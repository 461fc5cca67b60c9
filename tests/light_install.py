"""`make test-light` runs this on a run folder, with only NumPy, regex and clue_tf installed."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import clue_tf

heavy = ("tensorflow", "keras", "pandas", "sklearn", "scipy", "pydantic")
assert not any(map(find_spec, heavy)), "This is not a light install."

run = Path(sys.argv[1])
rows = [json.loads(line) for line in (run / "test.jsonl").read_text("utf-8").splitlines()]
answers = clue_tf.load(run).predict(row["text"] for row in rows)
assert answers == [row["predicted"] for row in rows] != []
print(f"The light install gives the same {len(answers)} answers as the full one.")
