"""The routes of the HTTP service."""

import asyncio
import hashlib
import json
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from hmac import compare_digest
from importlib.util import find_spec
from typing import Any, TypeVar

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from clue_tf import limits
from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.answers import answers, layout_of, predicted
from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.explanation import as_record, scored_pieces
from clue_tf.serve import schemas
from clue_tf.serve.bodies import Explain, Predict, described, read, rows_of
from clue_tf.serve.hosts import OwnHostsOnly
from clue_tf.serve.monitoring import Metrics, Observed, Observer, log_request
from clue_tf.serve.scheduling import Explanations, Predictions
from clue_tf.serve.web import add_page, new_app

Result = TypeVar("Result")

_CLIENT_HAS_LEFT = 499  # as nginx logs it


def create_app(
    saved: SavedModel,
    classifier: Classifier,
    token: str = "",
    hosts: Sequence[str] | None = (),
    *,
    sha256: str = "",
    access_log: bool = False,
) -> FastAPI:
    """Make the service for one model.

    Args:
        saved: The model as it is stored.
        classifier: The same model, ready to predict.
        token: The bearer token that the model and its metrics need, if it is not empty.
        hosts: The host names that it answers to besides its own. None stands for any name.
        sha256: The digest of the model's file, if it was read from one.
        access_log: Whether to log each request.
    """
    app, layout = new_app(), layout_of(saved)
    sha256 = sha256 or hashlib.sha256(saved.to_bytes()).hexdigest()
    identity = {"name": saved.model, "task": saved.task.name, "sha256": sha256}
    identity["version"] = app.version
    predictions = Predictions(partial(predicted, classifier))
    explanations = Explanations(classifier)
    to_predict = _Admission(limits.MOST_REQUESTS_WAITING, token)
    to_explain = _Admission(limits.MOST_EXPLANATIONS_WAITING, token)
    metrics = None
    if find_spec("prometheus_client"):  # An install by hand may lack it.
        metrics = Metrics(identity, saved.labels, lambda: predictions.texts_waiting)
    security: dict[str, Any] = {"security": [{"token": []}]} if token else {}

    @app.post(
        "/predict",
        response_model=schemas.MultiLabelPredictions
        if classifier.multi_label
        else schemas.Predictions,
        responses=schemas.refusals(),
        openapi_extra=described(Predict) | security,
    )
    async def predict(request: Request) -> Response:
        """Gives `predictions`, each as a line of `clue-tf predict --format jsonl`."""
        with to_predict.admitted(request):
            body = await read(request, Predict)
            threshold = saved.confidence.chosen_threshold(body.threshold, body.min_precision)
            if len(body.texts) * min(body.top_k, len(saved.labels)) > limits.MOST_LABELS_LISTED:
                raise HTTPException(413, "Ask for fewer top labels, or send fewer texts.")
            batcher = predictions.batcher_for(body.texts)
            if batcher.texts_waiting + len(body.texts) > limits.MOST_TEXTS_WAITING:
                raise _busy()
            texts = rows_of(body.texts, body.features, saved.features)
            rows = await _while_connected(request, batcher(texts))
            found = [*answers(saved, rows, body.top_k, threshold)]
            if metrics:
                metrics.count_answers(rows, found)
            return _json({"predictions": [*map(layout.record, found)]})

    @app.post(
        "/explain",
        response_model=schemas.Explanation,
        responses=schemas.refusals(),
        openapi_extra=described(Explain) | security,
    )
    async def explain(request: Request) -> Response:
        """Gives what `clue-tf explain --json` prints."""
        with to_explain.admitted(request):
            body = await read(request, Explain)
            [text] = rows_of([body.text], [body.features], saved.features)
            found = await _while_connected(request, explanations(text, body.label))
            record = as_record(found)
            if body.pieces:
                tokenizer = saved.tokenizer
                record["pieces"] = scored_pieces(body.text, tokenizer, found.tokens, found.scores)
            return _json(record)

    @app.head("/health", include_in_schema=False)
    @app.get("/health", response_model=schemas.Health, responses=schemas.refusals(403))
    async def health() -> Response:
        """Answers once the model is loaded, and needs no token."""
        return _json({"status": "ok", "model": identity, "feature_columns": saved.features})

    @app.get(
        "/metrics",
        response_class=PlainTextResponse,
        responses={x: {"description": y["description"]} for x, y in schemas.refusals(401).items()},
        openapi_extra=security,
    )
    async def prometheus_metrics(request: Request) -> Response:
        """Gives the metrics in Prometheus's text format."""
        _check_token(request, token)
        if not metrics:
            raise HTTPException(501, "Metrics need one more package: pip install prometheus_client")
        return metrics.response()

    add_page(app, "clue_tf.serve")
    if hosts is not None:
        app.add_middleware(OwnHostsOnly, allowed=hosts)
    # X-Forwarded-Proto only sets the scheme of a redirect, so any sender may be believed.
    app.add_middleware(ProxyHeadersMiddleware, trusted_hosts="*")
    observers: list[Observer] = [metrics.time_request] if metrics else []
    app.add_middleware(Observed, observers=[*observers, log_request] if access_log else observers)
    if token:
        scheme = {"token": {"type": "http", "scheme": "bearer"}}
        app.openapi().setdefault("components", {})["securitySchemes"] = scheme
    return app


async def _while_connected(request: Request, work: Coroutine[Any, Any, Result]) -> Result:
    """Do the work, but cancel it if the client hangs up. The body must have been read."""
    working, leaving = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise HTTPException(_CLIENT_HAS_LEFT, "The client has left.")
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


class _Admission:
    """Lets in only so many requests at a time, and with a token only those that have it."""

    def __init__(self, most: int, token: str) -> None:
        self._free, self._token = most, token

    @contextmanager
    def admitted(self, request: Request) -> Iterator[None]:
        """Hold a place for the request, and answer any `ClueError` meanwhile with status 422."""
        _check_token(request, self._token)
        if not self._free:
            raise _busy()
        self._free -= 1
        try:
            yield
        except ClueError as error:
            raise HTTPException(422, str(error)) from None
        finally:
            self._free += 1


def _check_token(request: Request, token: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    wanted = token.encode(errors="surrogateescape")
    is_right = compare_digest(given.strip().encode("latin-1"), wanted)
    if token and not (is_right and scheme.lower() == "bearer"):
        advice = "Send the header Authorization: Bearer TOKEN."
        raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})


def _busy() -> HTTPException:
    return HTTPException(503, "Too much is waiting. Try again.", {"Retry-After": "1"})


def _json(content: object) -> Response:
    return Response(json.dumps(content), media_type="application/json")
