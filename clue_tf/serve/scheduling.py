"""Sharing the model fairly among requests, away from the event loop.

Short requests and long ones each have a thread, so that a short one never waits for a long one.
Within a thread, the requests take turns, and a turn is one batch.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from threading import Event

import numpy as np

from clue_tf.runtime.answers import Predicted
from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.explanation import Explanation
from clue_tf.runtime.parts import Scorer, SumOfParts
from clue_tf.text.sequences import Floats, slices_of
from clue_tf.text.tokens import Tokens

# These are in characters, of which the default model reads some 100,000 a second on two cores.
_SHORT_REQUEST = 2000
_SHORT_BATCH = 8000
_LONG_BATCH = 64_000
_COST_OF_A_TEXT = 10  # besides its own characters
_SHORT_EXPLANATION = 300
_TOKENS_BETWEEN_CHECKS = 4000  # of whether an explanation is still wanted
# The clients that a batch answers tend to ask again at once. Waiting briefly for them keeps them in
# one batch, and not in two that take turns. The wait is at most this share of a batch's time.
_WAITING_SHARE = 0.25
_LONGEST_WAIT = 0.05  # seconds

Predict = Callable[[list[str]], list[Predicted]]


class Predictions:
    """Predicts the texts of concurrent requests together. Cancelling a call ends its work."""

    def __init__(self, predict: Predict) -> None:
        self._short, self._long = Batcher(predict, _SHORT_BATCH), Batcher(predict, _LONG_BATCH)

    def batcher_for(self, texts: list[str]) -> "Batcher":
        return self._short if sum(map(_cost, texts)) <= _SHORT_REQUEST else self._long

    @property
    def texts_waiting(self) -> int:
        return self._short.texts_waiting + self._long.texts_waiting


@dataclass
class _Job:
    waiting: deque[str]
    result: "asyncio.Future[list[Predicted]]"
    found: list[Predicted] = field(default_factory=list)


_Turn = tuple[_Job, list[str]]  # a job, and those of its texts that are in a batch


class Batcher:
    """One batch of about `size` characters runs at a time, and the waiting requests share it."""

    def __init__(self, predict: Predict, size: int) -> None:
        self._predict, self._size, self.texts_waiting = predict, size, 0
        self._jobs: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._worker: asyncio.Task[None] | None = None
        self._arrival = asyncio.Event()

    async def __call__(self, texts: list[str]) -> list[Predicted]:
        job = _Job(deque(texts), asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self.texts_waiting += len(texts)
        if not self._worker or self._worker.done():
            self._arrival = asyncio.Event()  # An event is tied to the loop that first waits on it.
            self._worker = asyncio.create_task(self._work())
        self._arrival.set()
        try:
            return await job.result
        finally:
            self.texts_waiting -= len(texts)

    async def _work(self) -> None:
        while batch := self._next_batch():
            started = time.monotonic()
            await self._answer(batch)
            unfinished = [job for job, _ in batch if not job.result.done()]
            self._jobs += unfinished
            if not unfinished:
                seconds = min(_WAITING_SHARE * (time.monotonic() - started), _LONGEST_WAIT)
                await self._gather(len(self._jobs) + len(batch), seconds)

    def _next_batch(self) -> list[_Turn]:
        """Each job in turn gets an equal share of the room that is left, and at least one text."""
        # The job of a cancelled request counts as done.
        self._jobs = deque(job for job in self._jobs if not job.result.done())
        batch, room = list[_Turn](), self._size
        while self._jobs and room > 0:
            room_after = room - room / len(self._jobs)
            job, texts = self._jobs.popleft(), []
            while job.waiting and room > room_after:
                texts.append(job.waiting.popleft())
                room -= _cost(texts[-1])
            batch.append((job, texts))
        return batch

    async def _answer(self, batch: list[_Turn]) -> None:
        texts, loop = [text for _, own in batch for text in own], asyncio.get_running_loop()
        try:
            found = iter(await loop.run_in_executor(self._thread, self._predict, texts))
        except Exception as error:
            if len(batch) > 1:  # Try each alone, so that one request's fault fails no other.
                for turn in batch:
                    await self._answer([turn])
            elif not (result := batch[0][0].result).done():
                result.set_exception(error)
            return
        for job, own in batch:
            job.found += islice(found, len(own))
            if not (job.waiting or job.result.done()):
                job.result.set_result(job.found)

    async def _gather(self, requests: int, seconds: float) -> None:
        """Wait up to `seconds` for that many requests."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while len(self._jobs) < requests:
                    self._arrival.clear()
                    await self._arrival.wait()


def _cost(text: str) -> int:
    return len(text) + _COST_OF_A_TEXT


class Explanations:
    """Explains one short and one long text at a time. Cancelling a call ends its work."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._short, self._long = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    async def __call__(self, text: str, label: str | None) -> Explanation:
        model, is_over = Classifier(self._classifier.saved), Event()
        model.scorer = _Stoppable(self._classifier.scorer, is_over)
        thread = self._short if len(text) <= _SHORT_EXPLANATION else self._long
        try:
            return await asyncio.wrap_future(thread.submit(model.explain, text, label))
        finally:
            is_over.set()


class _Stoppable(SumOfParts):
    """Scores a few texts at a time, and raises once `is_over` is set."""

    def __init__(self, scorer: Scorer, is_over: Event) -> None:
        vars(self).update(vars(scorer))  # which shares its parts, and so loads none again
        self._is_over = is_over

    def __call__(self, tokens: Tokens) -> Floats:
        found = []
        for part in slices_of(tokens.lengths, _TOKENS_BETWEEN_CHECKS):
            if self._is_over.is_set():
                raise InterruptedError
            found.append(super().__call__(tokens.take(part)))
        return np.concatenate(found)
