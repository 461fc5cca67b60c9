"""What a teacher adds to a corpus."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from scipy.sparse import csr_array


class SoftLabels(NamedTuple):
    texts: list[str]
    probabilities: csr_array  # (texts, classes), without the negligible ones


@dataclass(frozen=True)
class Teaching:
    labels: SoftLabels
    # Labels from the teacher that knows the holdout too. They take minutes, so they wait.
    for_final_pass: Callable[[], SoftLabels]
    may_know_holdout: bool  # whether the teacher of `labels` may have trained on it
    report: dict[str, Any]  # for metrics.json
    seconds: float = 0  # that the teacher took, and about takes again for the final pass
