"""The arguments that several verbs share."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from clue_tf.confidence import Confidence
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.errors import ClueError


class FieldChoice(StrEnum):
    title = "title"  # type: ignore[assignment]  # hides str.title
    body = "body"
    both = "both"


Model = Annotated[Path, Argument(metavar="MODEL", help="A .clue file or a run folder.")]
Source = Annotated[
    list[str],
    Argument(metavar="SOURCE...", help="A named data set, tfds:NAME, a folder, or any files."),
]
Field = Annotated[FieldChoice | None, Option(help="The part of each row to classify.")]
TextColumns = Annotated[
    list[str] | None,
    Option("--text-column", metavar="NAME", help="A column of text. Repeat it to join several."),
]
LabelColumn = Annotated[str | None, Option(metavar="NAME", help="The column of labels.")]
LabelSeparator = Annotated[
    str | None, Option(metavar="S", help="Split each cell of labels at this, such as '|'.")
]
EmptyIsUnlabelled = Annotated[
    bool,
    Option(
        "--empty-is-unlabelled",
        help="With several labels to a text, an empty cell means unlabelled and not none.",
    ),
]
LabelMap = Annotated[
    list[str] | None,
    Option(metavar="OLD=NEW", help="Rename or merge a label. OLD= drops it. Repeatable."),
]
NoHeader = Annotated[
    bool, Option("--no-header", help="The first row is data. Columns are numbered from 1.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The files' encoding, if not UTF-8.")]
Threshold = Annotated[
    float | None, Option(metavar="P", help="Give no label whose probability is below this.")
]
MinPrecision = Annotated[
    float | None,
    Option(metavar="P", help="Abstain so that this share of answers is right, as on the holdout."),
]


def chosen_threshold(
    confidence: Confidence, threshold: float | None, min_precision: float | None
) -> float | None:
    if min_precision is None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise ClueError(f"--threshold is a probability such as 0.8, not {threshold}.")
        return threshold
    if threshold is not None:
        raise ClueError("--min-precision sets the threshold. Give only one of the two.")
    return confidence.threshold_for(min_precision)


def request_like_training(
    trained_on: Columns,
    field: FieldChoice | None,
    text_columns: list[str] | None,
    label_column: str | None,
    encoding: str | None,
    no_header: bool,
    **labelling: Any,
) -> Request:
    """Read the columns that the model was trained on, unless the flags name others."""
    columns = Columns(str(field or trained_on.field), tuple(text_columns or ()), label_column)
    request = Request(replace(columns, **labelling), encoding or "utf-8", header=not no_header)
    return request.like(trained_on)
