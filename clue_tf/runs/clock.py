"""How much of `time_limit` is left."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from clue_tf.config import Config

_NEGLIGIBLE_SECONDS = 2


class Clock:
    """The limit counts from when the clock is made. It runs out at `end` in any case."""

    def __init__(self, end: float = math.inf) -> None:
        self._started, self._end = time.monotonic(), end

    def left(self, config: Config) -> float:
        end = min(self._end, self._started + (config.time_limit or math.inf))
        return max(end - time.monotonic(), 0)

    def allows(self, seconds: float, config: Config) -> bool:
        """Leaving out very short work would gain nothing."""
        return seconds <= max(self.left(config), _NEGLIGIBLE_SECONDS)

    def part(self, share: float, config: Config) -> "Clock":
        return Clock(time.monotonic() + share * self.left(config))

    @contextmanager
    def shortened(self, share: float, config: Config) -> Iterator[None]:
        whole, self._end = self._end, self.part(share, config)._end
        try:
            yield
        finally:
            self._end = whole
