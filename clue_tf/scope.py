"""Whether a text is like those that a model learned from.

One that is not has few words that the model knows, or no class that stands out from the others.
"""

import math
from typing import NamedTuple

import numpy as np

_FLAGGED_SHARE = 0.05  # of texts like the holdout's, of which up to half for their unknown words
_KNOWN_SHARES = (0.5, 0.25, 0.01)
_NO_LIMIT = -999.0


class Evidence(NamedTuple):
    """For each text."""

    known: np.ndarray  # the share of its words that the model knows
    strength: np.ndarray  # how far its highest score stands out

    def within(self, limits: tuple[float, ...]) -> np.ndarray:
        """A file without limits, as the first release wrote, asks only for one known word."""
        if not limits:
            return self.known > 0
        return (self.known >= limits[0]) & (self.strength >= limits[1])


def fit_limits(inside: Evidence, outside: Evidence | None = None) -> tuple[float, float]:
    """The least known share and strength. Any texts from `outside` move the second."""
    # Of n texts, a new one falls below the kth with the probability k / (n + 1).
    allowed = int(_FLAGGED_SHARE * (len(inside.known) + 1))
    known = next((x for x in _KNOWN_SHARES if np.sum(inside.known < x) <= allowed / 2), 0.0)
    strengths = np.sort(inside.strength[inside.known >= known])
    place = allowed - (len(inside.known) - len(strengths)) - 1
    if outside is not None:
        others = np.sort(outside.strength[outside.known >= known])
        flagged = np.searchsorted(others, strengths) / len(outside.known)
        place = int(np.argmax(flagged - np.arange(len(strengths)) / len(inside.known)))
    return known, math.floor(100 * strengths[place]) / 100 if place >= 0 else _NO_LIMIT
