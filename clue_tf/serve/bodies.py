"""What a request may hold, and reading it within the limits."""

import asyncio
import json
from itertools import repeat
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect

from clue_tf import limits
from clue_tf.datasets.cells import as_cell
from clue_tf.errors import ClueError
from clue_tf.text.features import TextWithFeatures, check_has_features

Features = dict[str, str | int | float | bool | None]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Predict(Body):
    texts: list[str] = Field(max_length=limits.MOST_TEXTS_A_REQUEST)
    features: list[Features] = Field(
        [],
        max_length=limits.MOST_TEXTS_A_REQUEST,
        description="For each text, the feature columns that /health lists. Any may be null.",
    )
    top_k: int = Field(1, ge=1, description="The likeliest labels to list.")
    threshold: float | None = Field(
        None, ge=0, le=1, description="Give no label whose probability is below this."
    )
    min_precision: float | None = Field(
        None, gt=0, le=1, description="Abstain so that this share of answers is right."
    )


class Explain(Body):
    text: str = Field(max_length=limits.LONGEST_EXPLAINED)
    features: Features = Field({}, description="The feature columns that /health lists.")
    label: str | None = Field(None, description="The label to explain. By default the likeliest.")
    pieces: bool = Field(False, description="Also give the text as written, with words' scores.")


Kind = TypeVar("Kind", bound=Body)


def rows_of(texts: list[str], features: list[Features], needed: list[str]) -> list[str]:
    """The texts, each with its feature columns."""
    if not (features or needed):
        return texts
    if features and len(features) != len(texts):
        raise ClueError("`features` needs an object for each of `texts`.")
    rows: list[str] = []
    for number, (text, own) in enumerate(zip(texts, features or repeat({}), strict=False)):
        cells = {name: as_cell(value) for name, value in own.items()}
        rows.append(TextWithFeatures.of(text, cells, f"Text {number}"))
        check_has_features(rows[-1], needed, f"In `features`, text {number}")
    return rows


def described(kind: type[Body]) -> dict[str, Any]:
    """Describe a body for OpenAPI, since FastAPI does not see one that a route reads itself."""
    content = {"application/json": {"schema": kind.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}


async def read(request: Request, kind: type[Kind]) -> Kind:
    """Read and check a body. FastAPI would read one of any size, and quote its texts in errors."""
    try:
        return kind.model_validate_json(_cleaned(await _content(request)))
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        place = ".".join(map(str, problem["loc"]))[:80] or "The body"
        status = 413 if problem["type"].endswith("too_long") else 422
        raise HTTPException(status, f"{place}: {problem['msg']}.") from None


def _cleaned(content: bytearray) -> bytes:
    """The same JSON without byte-order marks and lone surrogates, which pydantic would refuse.

    A client that cuts a text in the middle of an emoji sends such a surrogate.
    """
    try:
        document = json.dumps(json.loads(content), ensure_ascii=False)
    except (ValueError, RecursionError):
        return bytes(content)  # pydantic will say what is wrong with it.
    return document.replace("\ufeff", "").encode(errors="ignore")


async def _content(request: Request) -> bytearray:
    too_large = HTTPException(413, f"A body may have up to {limits.LARGEST_REQUEST:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limits.LARGEST_REQUEST:
        raise too_large
    content = bytearray()
    try:
        async with asyncio.timeout(limits.SECONDS_FOR_A_BODY):
            async for chunk in request.stream():
                content += chunk
                if len(content) > limits.LARGEST_REQUEST:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The body did not arrive whole.") from None
    return content
