"""Ctrl-C and SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Interrupted(KeyboardInterrupt):
    """Training was stopped, and can be resumed from `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"To go on, train again with out={str(folder)!r} and resume=True.")
        self.folder = folder


@contextmanager
def on_interrupt(handler: Callable[[], None]) -> Iterator[None]:
    """Call `handler` at the first Ctrl-C or SIGTERM. A second one stops the program at once."""
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return

    def handle(*_: Any) -> None:
        for number in earlier:
            signal.signal(number, signal.default_int_handler)
        handler()

    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        for number in earlier:
            signal.signal(number, handle)
        yield
    finally:
        for number, was in earlier.items():
            signal.signal(number, signal.SIG_DFL if was is None else was)


def stop_now() -> None:
    raise KeyboardInterrupt
