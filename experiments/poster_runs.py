"""One run of a compact model with the poster's recipe, for its tables and its curves."""

import shlex
from pathlib import Path

from clue_tf.datasets.sources import short_name
from experiments.process import metrics_of, set_flags

FASTER = {"learning_rate": 0.003, "pointer_rate_factor": 10}
CENTRE = {"max_words": 3000, "num_clusters": 32, "width": 8, "own_words": 100}  # the recipe's


def run(source: str, embedding: str, shape: dict, out: Path) -> dict:
    named = (f"{key}={value}" for key, value in shape.items() if key != "vectors")
    folder = out / short_name(source) / ",".join([embedding, *named])
    arguments = [source, "--recipe=paper", f"--model=compact-{embedding}", *set_flags(shape)]
    return metrics_of(shlex.join(arguments), 0, folder) | {"folder": folder, "shape": shape}
