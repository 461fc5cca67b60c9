"""The clock that tells each stage how much of `time_limit` is left."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

_NEGLIGIBLE_SECONDS = 2
_SECONDS_PROBED = 0.1


class Clock:
    def __init__(self, end: float = math.inf) -> None:
        """`end` is a time of `time.monotonic`."""
        self._end = end

    @classmethod
    def of(cls, time_limit: float | None, started: float | None = None) -> "Clock":
        """The limit counts from now, or from an earlier time of `time.monotonic`."""
        return cls((started or time.monotonic()) + (time_limit or math.inf))

    @property
    def is_limited(self) -> bool:
        return not math.isinf(self._end)

    def left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    def allows(self, seconds: float) -> bool:
        """Whether work that takes so long on an idle machine ends in time.

        Very short work is always allowed, since leaving it out would gain nothing.
        """
        return seconds <= _NEGLIGIBLE_SECONDS or seconds * self.slowdown() <= self.left()

    def slowdown(self) -> float:
        """How many times as long work takes just now, because other programs share the cores."""
        if not self.is_limited:
            return 1
        started, used = time.perf_counter(), time.thread_time()
        while time.thread_time() - used < _SECONDS_PROBED:
            pass
        return (time.perf_counter() - started) / _SECONDS_PROBED

    def part(self, share: float) -> "Clock":
        """A clock that runs out after this share of the time that is left."""
        return Clock(time.monotonic() + share * self.left())

    @contextmanager
    def reserving(self, seconds: float) -> Iterator[None]:
        """Within the block, the clock runs out early enough for so much work to follow."""
        end = self._end
        if self.is_limited:
            self._end -= seconds * self.slowdown()
        try:
            yield
        finally:
            self._end = end
