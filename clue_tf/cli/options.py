"""The arguments that several verbs share."""

import logging
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from clue_tf.confidence import Confidence
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.errors import ClueError

log = logging.getLogger(__name__)


class FieldChoice(StrEnum):
    title = "title"  # type: ignore[assignment]  # It hides str.title.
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
LabelColumn = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="The column of labels. Repeat it for a 0/1 column for each label."),
]
IdColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column of ids, which the output keeps.")
]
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
LevelColumns = Annotated[
    list[str] | None,
    Option(
        "--level-column",
        metavar="NAME",
        help="A level of a tree of labels. Repeat it, from the top.",
    ),
]
OutOfScopeLabel = Annotated[
    str | None, Option(metavar="LABEL", help="The label of the rows that are of no class.")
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
    Option(
        metavar="P", help="Abstain so that this share of answers is right, with 90% confidence."
    ),
]


def chosen_threshold(
    confidence: Confidence, threshold: float | None, min_precision: float | None
) -> float | None:
    """The threshold that `--threshold` or `--min-precision` asks for, if either is given."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise ClueError(f"--threshold is a probability such as 0.8, not {threshold}.")
    threshold = confidence.chosen_threshold(threshold, min_precision)
    if min_precision and not threshold:
        exception = " but texts that are out of scope" if confidence.scope else ""
        message = "All answers together are that precise, so --min-precision %s rejects nothing%s."
        log.info(message, min_precision, exception)
    return threshold


Settings = dict[str, Any]
Command = Callable[..., None]

TEXT_FLAGS = {
    "field": Field,
    "text_columns": TextColumns,
    "no_header": NoHeader,
    "encoding": Encoding,
}
LABEL_FLAGS = {
    "label_column": LabelColumn,
    "label_separator": LabelSeparator,
    "empty_is_unlabelled": EmptyIsUnlabelled,
    "label_map": LabelMap,
}
# For rows that a model is trained on, scored on or calibrated on.
MODEL_LABEL_FLAGS = LABEL_FLAGS | {
    "level_columns": LevelColumns,
    "out_of_scope_label": OutOfScopeLabel,
}


def with_reading(flags: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Give a verb `flags` that say how to read its source, such as `TEXT_FLAGS`.

    The verb has a keyword parameter `reading`, in which it gets the settings for those flags that
    the user gave.
    """

    def decorate(verb: Command) -> Command:
        @wraps(verb)
        def run(**values: Any) -> None:
            given = {name: values.pop(name) for name in flags}
            reading = {k: x for k, x in given.items() if x is not None and x is not False}
            for name in [name for name in reading if name.startswith("no_")]:
                reading[name.removeprefix("no_")] = not reading.pop(name)
            verb(**values, reading=reading)

        # Typer finds a command's flags in its signature.
        parameters = [x for x in signature(verb).parameters.values() if x.name != "reading"]
        for name, kind in flags.items():
            default = False if get_args(kind)[0] is bool else None
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            )
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return run

    return decorate


def request_like_training(trained_on: Columns, reading: Settings) -> Request:
    """Read the columns that the model was trained on, unless the flags name others."""
    field = str(reading.get("field", trained_on.field))
    columns = Columns(field, tuple(reading.get("text_columns", ())))
    request = Request(columns, reading.get("encoding", "utf-8"), header=reading.get("header", True))
    return request.like(trained_on)
