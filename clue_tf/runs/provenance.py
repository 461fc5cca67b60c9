"""What a run folder says of how its model was trained. The file itself says none of it."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from clue_tf.errors import ClueError
from clue_tf.files import read_json
from clue_tf.metrics import MEASURES
from clue_tf.model_file.saved_model import MODEL_FILE


def training_facts(file: Path, measure: str) -> dict[str, str]:
    """Empty unless `file` is the model of a finished run."""
    with suppress(ClueError, OSError, LookupError, TypeError, ValueError):
        metrics, config = (read_json(file.with_name(n)) for n in ("metrics.json", "config.json"))
        if file.name != MODEL_FILE or metrics["model_bytes"] != file.stat().st_size:
            return {}
        # The first release did not record the date.
        written = datetime.fromtimestamp(file.with_name("metrics.json").stat().st_mtime, UTC)
        date = metrics.get("finished", written.date())
        splits = [split for split in ("train", "holdout", "test") if f"{split}_rows" in metrics]
        return {
            "trained": f"on {date}, by clue_tf {config['versions']['clue_tf']}",
            "rows": ", ".join(f"{metrics[f'{split}_rows']:,} {split}" for split in splits),
        } | {
            f"{split} scores": f"{MEASURES[measure]} {metrics[f'{split}_{measure}']:.2%}, "
            f"macro F1 {metrics[f'{split}_macro_f1']:.3f}"
            for split in splits[1:]
        }
    return {}
