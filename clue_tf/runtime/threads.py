"""How many threads NumPy's matrix products take.

BLAS threads wait for each other after every product. While other programs keep the cores busy,
each wait lasts a time slice, and the many small products of one text take a second.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock, local
from typing import Any

from clue_tf.text.sequences import Integers
from clue_tf.text.tokens import Tokens

_FEW_TOKENS = 4096
# OpenBLAS has one limit for the whole process, which only the thread that set it can lift. So one
# thread at a time holds this lock. Another does not wait for it, and works under the same limit.
_LOCK = Lock()
_HOLDER = local()  # has `usual_threads` only in the thread that holds the lock


@contextmanager
def one_thread() -> Iterator[int]:
    """Limit matrix products to one thread. Gives the number of threads that this frees."""
    blas = _blas()
    if blas is None or not _LOCK.acquire(blocking=False):
        yield getattr(_HOLDER, "usual_threads", 1)
        return
    try:
        counts = (library.num_threads for library in blas.lib_controllers)
        _HOLDER.usual_threads = min(counts, default=1)
        with blas.limit(limits=1):
            yield _HOLDER.usual_threads
    finally:
        vars(_HOLDER).clear()
        _LOCK.release()


def threads_for(tokens: Tokens) -> AbstractContextManager[object]:
    """One thread for a few texts, and as many as usual for more."""
    return one_thread() if len(tokens.ids) <= _FEW_TOKENS else nullcontext()


def on_every_core(run: Callable[[Integers], None], batches: list[Integers]) -> None:
    """Run one batch on each core, since NumPy itself spreads only matrix products over them."""
    with one_thread() as cores:
        if min(cores, len(batches)) <= 1:
            [*map(run, batches)]
            return
        with ThreadPoolExecutor(cores) as pool:
            [*pool.map(run, batches)]


def usable_cores() -> int:
    """As many as matrix products may use now, so that a limit in the environment counts."""
    with one_thread() as cores:
        return cores


def limit_threads(count: int) -> None:
    """For the rest of this process, which must not have used a pretrained tokenizer yet."""
    os.environ["RAYON_NUM_THREADS"] = str(count)  # which `tokenizers` reads
    if blas := _blas():
        blas.limit(limits=count)


@cache
def _blas() -> Any:
    """The controller is kept, since finding the loaded libraries takes milliseconds."""
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:  # a light install may lack it
        return None
    return ThreadpoolController().select(user_api="blas")
