"""A run's mistakes, as the report's script takes them."""

import logging
import math
import time
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from clue_tf.runs.finished import FinishedRun
from clue_tf.runtime.classifier import word_scores

log = logging.getLogger(__name__)

# Together these keep the page under 10 MB.
_LONGEST_TEXT = 2000  # characters
_MOST_BYTES = 6_000_000


def mistakes(run: FinishedRun, seconds: float | None) -> list[dict[str, Any]]:
    """The surest first. Those that there is time for have `tokens` and their `scores`."""
    wrong = run.decisions[~run.decisions["right"]].sort_values(
        "sure", ascending=False, kind="stable"
    )
    log.info("Scoring the words of %s mistakes", f"{len(wrong):,}")
    model, deadline = run.opened[1], time.monotonic() + (seconds or math.inf)
    explicable = set(model.labels if model._family.reads_new_texts else ())
    listed, size = [], 0
    for row in wrong.drop(columns=["right", "place"]).to_dict("records"):
        mistake: dict[str, Any] = {str(key): value for key, value in row.items()}
        if len(row["text"]) > _LONGEST_TEXT:
            mistake["text"] = row["text"][:_LONGEST_TEXT] + " […]"
        # Word scores take most of the bytes, and must leave room to list the other mistakes.
        if time.monotonic() < deadline and size < _MOST_BYTES / 2 and row["about"] in explicable:
            tokens, scores = word_scores(model, row["text"], row["about"])
            mistake |= {"tokens": tokens, "scores": scores.astype(float).round(2).tolist()}
        if (size := size + len(as_json(mistake).encode())) > _MOST_BYTES:
            break
        listed.append(mistake)
    return listed


def as_json(value: Any) -> str:
    """JSON that is safe inside a script element."""
    return htmlsafe_json_dumps(value, separators=(",", ":"), ensure_ascii=False)
