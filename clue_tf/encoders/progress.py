"""Showing how far an encoder has got: a bar on a terminal, and otherwise a line now and then."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Give a function that any thread may call with the amount of work that it has just done."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield _Lines(description, total).advance
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


class _Lines:
    def __init__(self, description: str, total: float) -> None:
        self._description = description
        self._total = total
        self._done = 0.0
        self._started = self._last_line = time.monotonic()
        self._lock = Lock()

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done += amount
            now = time.monotonic()
            if now - self._last_line < SECONDS_BETWEEN_LINES or self._done >= self._total:
                return
            self._last_line = now
            share = self._done / self._total
            left = (now - self._started) * (1 - share) / share
            log.info("%s: %d%% done, about %d s left", self._description, 100 * share, left)
