"""A score with its interval, and how it is written."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from clue_tf.metrics.intervals import share_interval


class Estimate(NamedTuple):
    """A score, or a difference between two, and its 95% interval. All are fractions."""

    value: float
    low: float
    high: float
    is_rough: bool = False  # whether the interval is only that of a share of as many rows

    @classmethod
    def of(cls, scores: Mapping[str, Any], key: str, rows: int | None = None) -> Self:
        """`scores[key]` with its interval. It rests on `rows` rows, by default `scores["rows"]`.

        Earlier releases stored no intervals. That of an accuracy follows from the number of rows,
        and for any other score it is a rough guide.
        """
        value = scores[key]
        if interval := scores.get(f"{key}_interval"):
            return cls(value, *interval)
        count = scores["rows"] if rows is None else rows
        low, high = share_interval(value * count, count)
        return cls(value, low, high, is_rough=not key.endswith("accuracy"))

    def less(self, other: Self) -> Self:
        """The difference, by Newcombe's method.

        It does not use that both scores are on the same rows, so it errs on the wide side.
        """
        difference = self.value - other.value
        below = math.hypot(self.value - self.low, other.high - other.value)
        above = math.hypot(self.high - self.value, other.value - other.low)
        is_rough = self.is_rough or other.is_rough
        return type(self)(difference, difference - below, difference + above, is_rough)

    def __str__(self) -> str:
        """Such as "83% (78-87)", for a table or a list whose heading says what the brackets are."""
        low, high = self.ends()
        about = "about " if self.is_rough else ""
        return f"{self.points()}% ({about}{low}-{high})"

    def in_full(self) -> str:
        """Such as "83% (95% interval 78 to 87)"."""
        return f"{self.points()}% ({self.interval()})"

    def interval(self, sign: str = "") -> str:
        """Such as "95% interval 78 to 87". With the `sign` "+", positive ends show it."""
        low, high = self.ends(sign)
        about = "about " if self.is_rough else ""
        return f"95% interval {about}{low} to {high}"

    def points(self, sign: str = "") -> str:
        """The value in percent. It gets more digits only where it would pass for 0 or 100."""
        percent, decimals = 100 * self.value, self._decimals()
        while decimals < 4 and round(percent, decimals) in {0, 100} - {round(percent, 4)}:
            decimals += 1
        return f"{percent:{sign}z.{decimals}f}"

    def ends(self, sign: str = "") -> tuple[str, str]:
        """The interval's ends in percent, rounded outwards."""
        return self._end(self.low, math.floor, sign), self._end(self.high, math.ceil, sign)

    def _end(self, end: float, outwards: Callable[[float], int], sign: str) -> str:
        """An end just short of 0 gets more digits, since a verdict rests on which side it is."""
        for decimals in range(self._decimals(), 4):
            shown = outwards(round(100 * end * 10**decimals, 6)) / 10**decimals
            if shown or not end:
                break
        return f"{shown:{sign}z.{decimals}f}"

    def _decimals(self) -> int:
        """How many decimals to show. The last digit is the first that the interval leaves open."""
        margin = 100 * max(self.value - self.low, self.high - self.value)
        if margin >= 1:
            return 0
        return 1 if margin >= 0.1 else 2


def cell_of_score(scores: Mapping[str, Any], key: str) -> str:
    """A score as a table shows it. One that rests on no row, as with no answers, is a dash."""
    if scores[key] is None or scores.get(f"{key}_interval") == [0, 1]:
        return "-"
    return str(Estimate.of(scores, key))
