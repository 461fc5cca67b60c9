"""The routes of the HTTP service."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from hmac import compare_digest
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response

from clue_tf import limits
from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.answers import answers, layout_of, predicted
from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.explanation import as_record, scored_pieces
from clue_tf.serve.batching import Batcher
from clue_tf.serve.bodies import Explain, Predict, described, read
from clue_tf.serve.hosts import OwnHostsOnly
from clue_tf.serve.web import add_page, new_app

_REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"description": "The token is missing or wrong."},
    403: {"description": "The Host or Origin header names another site."},
    413: {"description": "The request is over a limit."},
    422: {"description": "The body is malformed. `detail` has the cause."},
    503: {"description": "Too much is waiting. Try again."},
}


def create_app(
    saved: SavedModel, classifier: Classifier, token: str = "", hosts: Sequence[str] | None = ()
) -> FastAPI:
    """Make the service for one model.

    Args:
        saved: The model as it is stored.
        classifier: The same model, ready to predict.
        token: The bearer token that predictions and explanations need, if it is not empty.
        hosts: The host names that it answers to besides its own. None stands for any name.
    """
    app = new_app()
    if hosts is not None:
        app.add_middleware(OwnHostsOnly, allowed=hosts)
    batcher, layout = Batcher(partial(predicted, classifier)), layout_of(classifier)
    predictions = _Admission(limits.MOST_REQUESTS_WAITING, token)
    explanations = _Admission(limits.MOST_EXPLANATIONS_WAITING, token)
    explainer = ThreadPoolExecutor(1)  # Explanations are slow, so they get a thread of their own.

    security: dict[str, Any] = {"security": [{"token": []}]} if token else {}

    @app.post("/predict", openapi_extra=described(Predict) | security, responses=_REFUSALS)
    async def predict(request: Request) -> Response:
        """Gives `predictions`, each as a line of `clue-tf predict --format jsonl`."""
        with predictions.admitted(request):
            body = await read(request, Predict)
            threshold = saved.confidence.chosen_threshold(body.threshold, body.min_precision)
            if len(body.texts) * min(body.top_k, len(saved.labels)) > limits.MOST_LABELS_LISTED:
                raise HTTPException(413, "Ask for fewer top labels, or send fewer texts.")
            if batcher.texts_waiting + len(body.texts) > limits.MOST_TEXTS_WAITING:
                raise _busy()
            found = answers(saved, await batcher(body.texts), body.top_k, threshold)
            return _json({"predictions": [*map(layout.record, found)]})

    @app.post("/explain", openapi_extra=described(Explain) | security, responses=_REFUSALS)
    async def explain(request: Request) -> Response:
        """Gives what `clue-tf explain --json` prints."""
        with explanations.admitted(request):
            body, loop = await read(request, Explain), asyncio.get_running_loop()
            found = await loop.run_in_executor(explainer, classifier.explain, body.text, body.label)
            record = as_record(found)
            if body.pieces:
                tokenizer = saved.tokenizer
                record["pieces"] = scored_pieces(body.text, tokenizer, found.tokens, found.scores)
            return _json(record)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded, and needs no token."""
        return {"status": "ok"}

    add_page(app, "clue_tf.serve")
    if token:
        scheme = {"token": {"type": "http", "scheme": "bearer"}}
        app.openapi().setdefault("components", {})["securitySchemes"] = scheme
    return app


class _Admission:
    """Lets in only so many requests at a time, and with a token only those that have it."""

    def __init__(self, most: int, token: str) -> None:
        self._free, self._token = most, token.encode(errors="surrogateescape")

    @contextmanager
    def admitted(self, request: Request) -> Iterator[None]:
        """Hold a place for the request, and answer any `ClueError` meanwhile with status 422."""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_right = compare_digest(given.strip().encode("latin-1"), self._token)
        if self._token and not (is_right and scheme.lower() == "bearer"):
            advice = "Send the header Authorization: Bearer TOKEN."
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        if not self._free:
            raise _busy()
        self._free -= 1
        try:
            yield
        except ClueError as error:
            raise HTTPException(422, str(error)) from None
        finally:
            self._free += 1


def _busy() -> HTTPException:
    return HTTPException(503, "Too much is waiting. Try again.", {"Retry-After": "1"})


def _json(content: object) -> Response:
    return Response(json.dumps(content), media_type="application/json")
