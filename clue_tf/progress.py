"""Showing how far some work has got: a bar on a terminal, and otherwise a line now and then."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Give a function that any thread may call with the amount of work that it has just done.

    The `total` is None if it is not known.
    """
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield _in_lines(description, total)
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


def _in_lines(description: str, total: float | None) -> Callable[[float], None]:
    done, lock = 0.0, Lock()
    started = last_line = time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, last_line
        with lock:
            done += amount
            now = time.monotonic()
            if now - last_line < SECONDS_BETWEEN_LINES:
                return
            last_line = now
            if total is None:
                log.info("%s: %s done", description, f"{done:,.0f}")
            elif 0 < (share := done / total) < 1:
                left = (now - started) * (1 - share) / share
                log.info("%s: %d%% done, about %d s left", description, 100 * share, left)

    return advance
