"""Keeping a report within its time limit."""

import math
import time
from collections.abc import Callable


class Deadline:
    """A time limit that counts from when it is made.

    Neither a model nor t-SNE can be interrupted. So before the report starts any slow work, it
    times a small sample of that work, and starts only as much as fits in the time that is left.

    Args:
        seconds: The limit, or None for no limit.
        clock: Tells the time in seconds.
    """

    def __init__(self, seconds: float | None, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._end = clock() + (math.inf if seconds is None else seconds)

    def seconds_left(self) -> float:
        return max(self._end - self._clock(), 0)

    def seconds_for(self, work: Callable[[], object]) -> float:
        """Time `work`. Once the limit has passed, it is not run and counts as endless."""
        if not self.seconds_left():
            return math.inf
        started = self._clock()
        work()
        return self._clock() - started
