"""Predicting the texts of concurrent requests together, away from the event loop."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from clue_tf.runtime.answers import Predicted

_TEXTS_A_BATCH = 1024
# The clients that a batch answers tend to ask again at once. Waiting briefly for them keeps them in
# one batch, and not in two that take turns. The wait is at most this share of a batch's time.
_WAITING_SHARE = 0.25
_LONGEST_WAIT = 0.05  # seconds


class _Job(NamedTuple):
    texts: list[str]
    result: "asyncio.Future[list[Predicted]]"


class Batcher:
    """One batch runs at a time, and the next holds whatever has come in meanwhile."""

    def __init__(self, predict: Callable[[list[str]], list[Predicted]]) -> None:
        self._predict, self.texts_waiting = predict, 0
        self._jobs: deque[_Job] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._arrival = asyncio.Event()

    async def __call__(self, texts: list[str]) -> list[Predicted]:
        job = _Job(texts, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self.texts_waiting += len(texts)
        if not self._worker or self._worker.done():
            self._arrival = asyncio.Event()  # An event is tied to the loop that first waits on it.
            self._worker = asyncio.create_task(self._work())
        self._arrival.set()
        return await job.result

    async def _work(self) -> None:
        while self._jobs:
            batch, texts, started = [], 0, time.monotonic()
            while self._jobs and texts < _TEXTS_A_BATCH:
                batch.append(self._jobs.popleft())
                texts += len(batch[-1].texts)
            await self._answer(batch)
            self.texts_waiting -= texts
            seconds = min(_WAITING_SHARE * (time.monotonic() - started), _LONGEST_WAIT)
            await self._gather(len(self._jobs) + len(batch), seconds)

    async def _answer(self, batch: list[_Job]) -> None:
        texts = [text for job in batch for text in job.texts]
        try:
            found = iter(await asyncio.to_thread(self._predict, texts))
        except Exception as error:
            if len(batch) > 1:  # Try each alone, so that one request's fault fails no other.
                for job in batch:
                    await self._answer([job])
            elif not batch[0].result.done():
                batch[0].result.set_exception(error)
            return
        for job in batch:
            own = [*islice(found, len(job.texts))]
            if not job.result.done():  # A cancelled request counts as done.
                job.result.set_result(own)

    async def _gather(self, requests: int, seconds: float) -> None:
        """Wait up to `seconds` for that many requests, or for enough texts to fill a batch."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while len(self._jobs) < requests and self.texts_waiting < _TEXTS_A_BATCH:
                    self._arrival.clear()
                    await self._arrival.wait()
