"""Whether a run's model has trained on some texts."""

import json
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from clue_tf.datasets.splits import digests
from clue_tf.model_file.saved_model import MODEL_FILE, model_path


def rows_trained_on(model: Path, texts: list[str]) -> int:
    """0 where the file is not in its run folder, or an earlier release wrote that."""
    file = model_path(model)
    with (
        suppress(OSError, ValueError, LookupError, BadZipFile),
        np.load(file.with_name("split.npz")) as split,
    ):
        if file.name == MODEL_FILE:
            seen = [split["train_texts"]]
            if json.loads(file.with_name("metrics.json").read_bytes())["final_pass"]:
                seen.append(split["holdout_texts"])
            return int(np.isin(digests(texts), np.concatenate(seen)).sum())
    return 0
