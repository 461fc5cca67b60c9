"""What an operator sees of the service: its metrics and its access log. Neither has any text."""

import asyncio
import json
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clue_tf.runtime.answers import Answer, Predicted

log = logging.getLogger(__name__)

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_METHODS = ("GET", "HEAD", "POST")

Observer = Callable[[str, str, int, float], None]  # takes a method, route, status and the seconds


class Metrics:
    """For Prometheus. Each service has a registry of its own."""

    def __init__(
        self, identity: dict[str, str], labels: Sequence[str], waiting: Callable[[], int]
    ) -> None:
        import prometheus_client as prometheus

        self._registry = registry = prometheus.CollectorRegistry()

        def counter(name: str, about: str, *by: str) -> prometheus.Counter:
            return prometheus.Counter(f"clue_{name}", about, by, registry=registry)

        self._texts = counter("texts", "Texts that were predicted.")
        self._labels = counter("labels_given", "Labels that were given.", "label")
        self._abstentions = counter(
            "abstentions", "Texts on which a threshold withheld the answer."
        )
        self._out_of_scope = counter("out_of_scope", "Texts that were out of scope.")
        for label in labels:  # A rate needs its counter to exist before the first event.
            self._labels.labels(label)
        about, by = "Seconds from a request's start to its answer.", ("route", "status")
        self._seconds = prometheus.Histogram(
            "clue_request_duration_seconds", about, by, registry=registry, buckets=_SECONDS
        )
        about = "Texts of the requests that are not answered yet."
        prometheus.Gauge("clue_texts_waiting", about, registry=registry).set_function(waiting)
        prometheus.Info("clue_model", "The model that is served.", registry=registry).info(identity)
        prometheus.ProcessCollector(registry=registry)

    def count_answers(self, rows: Sequence[Predicted], answers: Sequence[Answer]) -> None:
        self._texts.inc(len(rows))
        self._abstentions.inc(sum(answer.abstained for answer in answers))
        self._out_of_scope.inc(sum(not row.in_scope for row in rows))
        for label, count in Counter(name for x in answers for name, _ in x.given).items():
            self._labels.labels(label).inc(count)

    def time_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._seconds.labels(route, status).observe(seconds)

    def response(self) -> Response:
        from prometheus_client import exposition

        content = exposition.generate_latest(self._registry)
        return Response(content, media_type=exposition.CONTENT_TYPE_LATEST)


def log_request(method: str, route: str, status: int, seconds: float) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    record = {"time": now, "method": method, "route": route, "status": status}
    log.info("%s", json.dumps(record | {"seconds": round(seconds, 4)}))


class Observed:
    """Middleware that tells the `observers` of each request.

    They are told only of known routes and methods, since a client may put a text into either.
    """

    def __init__(self, app: ASGIApp, observers: Sequence[Observer]) -> None:
        self._app, self._observers = app, observers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), None

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        except asyncio.CancelledError:  # The server is stopping, and can wait no longer.
            if status is None:
                refusal = JSONResponse({"detail": "The service is stopping."}, 503)
                await refusal(scope, receive, noting_status)
        finally:
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = getattr(scope.get("route"), "path", "other")
            for observer in self._observers:
                observer(method, route, status or 500, time.perf_counter() - started)
