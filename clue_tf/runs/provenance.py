"""What a run folder says of how its model was trained. The file itself says none of it."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from clue_tf.errors import ClueError
from clue_tf.files import read_json
from clue_tf.metrics import MEASURES
from clue_tf.metrics.estimates import Estimate
from clue_tf.model_file.saved_model import MODEL_FILE


def training_facts(file: Path, measure: str) -> dict[str, str]:
    """The date, rows and scores of training. Empty unless `file` is a finished run's model."""
    with suppress(ClueError, OSError, LookupError, TypeError, ValueError):
        metrics, config = (read_json(file.with_name(n)) for n in ("metrics.json", "config.json"))
        if file.name != MODEL_FILE or metrics["model_bytes"] != file.stat().st_size:
            return {}
        # The first release did not record the date.
        written = datetime.fromtimestamp(file.with_name("metrics.json").stat().st_mtime, UTC)
        date = metrics.get("finished", written.date())
        splits = [split for split in ("train", "holdout", "test") if f"{split}_rows" in metrics]
        facts = {
            "trained": f"on {date}, by clue_tf {config['versions']['clue_tf']}",
            "rows": ", ".join(f"{metrics[f'{split}_rows']:,} {split}" for split in splits),
        }
        for split in splits[1:]:
            facts[f"{split} scores"] = _scores(metrics, f"{split}_", measure)
        if file.with_name("search.json").exists():
            facts["holdout scores"] += ", which also chose the settings in a search"
        if "cross_validated" in metrics:
            facts["cross-validated scores"] = _scores(metrics["cross_validated"], "", measure)
        return facts
    return {}


def _scores(metrics: dict[str, Any], prefix: str, measure: str) -> str:
    rows = metrics[f"{prefix}rows"]
    first = Estimate.of(metrics, prefix + measure, rows)
    macro_f1 = Estimate.of(metrics, f"{prefix}macro_f1", rows)
    return f"{MEASURES[measure]} {first.in_full()}, macro F1 {macro_f1}, on {rows:,} rows"
