"""The arguments that several verbs share."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from clue_tf.confidence import Confidence
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.errors import ClueError

log = logging.getLogger(__name__)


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
    if threshold is not None and not 0 <= threshold <= 1:
        raise ClueError(f"--threshold is a probability such as 0.8, not {threshold}.")
    threshold = confidence.chosen_threshold(threshold, min_precision)
    if min_precision and not threshold:
        exception = " but texts that are out of scope" if confidence.scope else ""
        log.info(
            "All answers together are that precise, so --min-precision %s rejects nothing%s.",
            *(min_precision, exception),
        )
    return threshold


def reading(flags: dict[str, Any]) -> dict[str, Any]:
    """The settings that a verb's flags for reading rows stand for, of those that were given."""
    same = ("field", "text_columns", "label_column", "id_column", "label_separator", "label_map")
    names = (*same, "empty_is_unlabelled", "encoding")
    given = {name: flags[name] for name in names if flags.get(name)}
    return given | {"header": False} if flags["no_header"] else given


def reading_flags(config: dict[str, Any]) -> list[str]:
    """The flags that read a source as a run did, from its config.json. The inverse of `reading`."""
    flags = [f"--text-column={name}" for name in config["text_columns"]]
    labels = config["label_column"] or []
    flags += [f"--label-column={x}" for x in ([labels] if isinstance(labels, str) else labels)]
    flags += [f"--label-map={old}={new}" for old, new in (config.get("label_map") or {}).items()]
    for key in ("field", "id_column", "label_separator", "encoding"):
        if config.get(key) not in (None, "", "both", "utf-8"):
            flags.append(f"--{key.replace('_', '-')}={config[key]}")
    switches = {
        "--multi-label": config.get("multi_label"),
        "--empty-is-unlabelled": config.get("empty_is_unlabelled"),
        "--no-header": not config.get("header", True),
    }
    return flags + [flag for flag, is_on in switches.items() if is_on]


def request_like_training(
    trained_on: Columns,
    field: FieldChoice | None,
    text_columns: list[str] | None,
    encoding: str | None,
    no_header: bool,
) -> Request:
    """Read the columns that the model was trained on, unless the flags name others."""
    columns = Columns(str(field or trained_on.field), tuple(text_columns or ()))
    request = Request(columns, encoding or "utf-8", header=not no_header)
    return request.like(trained_on)
