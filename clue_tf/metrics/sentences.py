"""The scores that only some tasks and some rows have, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from clue_tf.metrics.estimates import Estimate

_OF_ORDER = {"mean_absolute_error": "The mean absolute error", "quadratic_kappa": "Quadratic kappa"}


def further_scores(scores: Mapping[str, Any]) -> Iterator[str]:
    for number, level in enumerate(scores.get("levels", ()), 1):
        accuracy = Estimate.of(level, "accuracy")
        yield f"At level {number}, the accuracy is {accuracy} on {level['rows']:,} rows."
    for key, name in _OF_ORDER.items():
        if key in scores:
            low, high = scores[f"{key}_interval"]
            yield f"{name} is {scores[key]:.3f} (95% interval {low:.2f} to {high:.2f})."
    if outside := scores.get("out_of_scope"):
        flagged = Estimate.of(outside, "recall")
        yield (
            f"Of the {outside['rows']:,} rows of no class, it flags {flagged}, which count as "
            "right. Any other row that it flags counts as wrong."
        )
