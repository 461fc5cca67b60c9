"""Labelling chunks of rows in order, in this process or in several others."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Thread

from clue_tf.bulk.outputs import Output, Row
from clue_tf.datasets.cells import well_formed
from clue_tf.errors import ClueError
from clue_tf.runtime.answers import answers, predicted
from clue_tf.runtime.classifier import Classifier, open_model
from clue_tf.runtime.threads import limit_threads, usable_cores

_CHUNKS_AHEAD = 3  # for each worker, so that none waits while a slow chunk holds up the order


@dataclass(frozen=True)
class Labeller:
    """Turns a chunk of rows into its part of the output. It loads its model when it first must."""

    model: Path
    threshold: float | None
    output: Output

    def __call__(self, rows: list[Row]) -> bytes:
        found = predicted(self.classifier, [well_formed(text) for _, text in rows])
        given = answers(self.classifier.saved, found, self.output.top_k, self.threshold)
        return self.output.encoded(rows, given)

    @cached_property
    def classifier(self) -> Classifier:
        return open_model(self.model)[1]


def labelled(
    labeller: Labeller, chunks: Iterator[list[Row]], workers: int
) -> Generator[tuple[list[Row], bytes]]:
    """Each chunk with its output, in order. Only a few chunks are in memory at a time."""
    if workers == 1:
        yield from ((rows, labeller(rows)) for rows in chunks)
        return
    # A forked process would inherit the locks of this one's threads, and TensorFlow would hang.
    context, threads = multiprocessing.get_context("spawn"), max(usable_cores() // workers, 1)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (labeller, threads))
    waiting: deque[tuple[list[Row], Future[bytes]]] = deque()

    def finished(left_waiting: int) -> Iterator[tuple[list[Row], bytes]]:
        while len(waiting) > left_waiting:
            rows, result = waiting.popleft()
            yield rows, result.result()

    try:
        for rows in chunks:
            waiting.append((rows, pool.submit(_label, rows)))
            yield from finished(_CHUNKS_AHEAD * workers)
        yield from finished(0)
    except BrokenProcessPool:
        advice = "If the memory ran out, try fewer --workers."
        raise ClueError(f"A worker was killed. {advice}") from None
    finally:
        pool.shutdown(cancel_futures=True)


_labeller: Labeller  # of this process, if it is a worker


def _start_worker(labeller: Labeller, threads: int) -> None:
    global _labeller
    _labeller = labeller
    limit_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """If the parent is killed, a worker would otherwise wait for its next chunk for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _label(rows: list[Row]) -> bytes:
    return _labeller(rows)
