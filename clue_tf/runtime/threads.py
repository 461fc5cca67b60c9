"""How many threads NumPy's matrix products take.

BLAS threads wait for each other after every product. While other programs keep the cores busy,
each wait lasts a time slice, and the many small products of one text take a second.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import RLock
from typing import Any

from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens

_FEW_TOKENS = 4096


class _SharedLimit:
    """OpenBLAS has one limit for the whole process, which only the thread that set it can lift.

    So one thread at a time holds it. Another does not wait, and works under the holder's limit.
    """

    def __init__(self) -> None:
        self._lock = RLock()
        self._usual_threads = 0  # while the limit is held

    @contextmanager
    def held(self) -> Iterator[int]:
        blas = _blas()
        if blas is None or not self._lock.acquire(blocking=False):
            yield 1
            return
        try:
            if self._usual_threads:  # this thread already holds it
                yield self._usual_threads
                return
            usual = min((library.num_threads for library in blas.lib_controllers), default=1)
            with blas.limit(limits=1):
                self._usual_threads = usual
                try:
                    yield usual
                finally:
                    self._usual_threads = 0
        finally:
            self._lock.release()


_LIMIT = _SharedLimit()


def one_thread() -> AbstractContextManager[int]:
    """Limit matrix products to one thread. Gives the number of threads that this frees."""
    return _LIMIT.held()


def threads_for(tokens: Tokens) -> AbstractContextManager[object]:
    """One thread for a few texts, and as many as usual for more."""
    return one_thread() if len(tokens.ids) <= _FEW_TOKENS else nullcontext()


def on_every_core(run: Callable[[Integers], Floats], batches: list[Integers]) -> list[Floats]:
    """A batch to each core, since NumPy itself spreads only the matrix products over them."""
    with one_thread() as cores:
        if min(cores, len(batches)) <= 1:
            return [*map(run, batches)]
        with ThreadPoolExecutor(cores) as pool:
            return [*pool.map(run, batches)]


@cache
def _blas() -> Any:
    """The controller is kept, since finding the loaded libraries takes milliseconds."""
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:  # a light install may lack it
        return None
    return ThreadpoolController().select(user_api="blas")
