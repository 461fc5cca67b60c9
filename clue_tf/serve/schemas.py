"""The service's answers, as OpenAPI describes them. The routes write the JSON themselves."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class _Exact(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Ranked(_Exact):
    label: str
    probability: float = Field(ge=0, le=1)


class _Prediction(_Exact):
    text: str
    top: list[Ranked] = Field([], description="The likeliest labels, given or not.")
    note: str = Field("", description="Any reasons to doubt the answer, joined by semicolons.")


class Prediction(_Prediction):
    label: str | None = Field(description="Null if the model abstained.")
    probability: float = Field(ge=0, le=1)


class MultiLabelPrediction(_Prediction):
    labels: list[str]
    probabilities: list[float]


class Predictions(_Exact):
    predictions: list[Prediction]


class MultiLabelPredictions(_Exact):
    predictions: list[MultiLabelPrediction]


class Explanation(Ranked):
    tokens: list[str]
    scores: list[float] = Field(description="How far the log-odds fall without each token's word.")
    alignments: list[list[list[float]]] = Field([], description="As (layers, clusters, tokens).")
    cluster_names: list[str] = Field([], description="Of the clusters in `alignments`.")
    clusters: list[int | None] = Field([], description="Each token's cluster of words.")
    features: dict[str, float] = Field({}, description="The score of each feature column.")
    pieces: list[str | list[str | float]] = Field([], description="Text, or a word and its score.")


class Identity(_Exact):
    name: str = Field(description="The kind of model, as --model names it.")
    task: str
    sha256: str = Field(description="Of the model's file.")
    version: str = Field(description="Of clue_tf.")


class Health(_Exact):
    status: Literal["ok"]
    model: Identity
    feature_columns: list[str] = Field(description="Those that each text needs in `features`.")


class Refusal(_Exact):
    detail: str


_REFUSALS = {
    401: "The token is missing or wrong.",
    403: "The Host or Origin header names another site.",
    408: "The body did not arrive whole.",
    413: "The request is over a limit.",
    422: "The body is malformed. `detail` has the cause.",
    503: "Too much is waiting, or the service is stopping. Try again.",
}


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Those with these statuses, or else all."""
    return {x: {"description": _REFUSALS[x], "model": Refusal} for x in statuses or _REFUSALS}
