"""The arguments that `train` and `tune` share."""

from typing import Annotated, Any

from typer import Option

from clue_tf.errors import ClueError

Test = Annotated[str | None, Option(metavar="SOURCE", help="Rows to score the finished model on.")]
Validation = Annotated[str | None, Option(metavar="SOURCE", help="Rows to use as the holdout.")]
GroupColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="Keep rows that are alike here on one side of the holdout."),
]
DateColumn = Annotated[
    str | None, Option(metavar="NAME", help="Hold out the newest rows by this column.")
]
Teacher = Annotated[
    str | None,
    Option(metavar="MODEL", help="A model with the same labels to learn from; auto or none."),
]
Model = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="clue-cvae (default), clue-cae, clue-baseline, compact-se, -ce, -cae, -me, -codes or "
        "-pruned, tfidf-linear, or a reference model of docs/papers/reproducing.md.",
    ),
]
MultiLabel = Annotated[
    bool, Option("--multi-label", help="Give each text any number of labels, whatever the data.")
]
Recipe = Annotated[str | None, Option(metavar="NAME", help="default or paper.")]
Vectors = Annotated[
    str | None,
    Option(metavar="V", help="auto, glove, none, a vectors file, or a Hugging Face model."),
]
Encoder = Annotated[
    str | None,
    Option(metavar="NAME", help="auto (default), lstm, a Hugging Face model id or its folder."),
]
Seed = Annotated[int | None, Option(metavar="N", help="Decides the split and the model.")]
MaxSize = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="The most that the model file may take, such as 50KiB. "
        "Without --model, the holdout chooses the best that fits.",
    ),
]
MaxRows = Annotated[
    int | None, Option(metavar="N", help="Use only a random sample of the training rows.")
]
NoBaseline = Annotated[
    bool, Option("--no-baseline", help="Do not fit tfidf-linear beside the model.")
]
Assignments = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="Any setting of docs/reference/settings.md. Repeatable."
    ),
]


_NOT_SETTINGS = ("source", "out", "test", "validation", "start", "overwrite", "resume", "callbacks")
_REPEATABLE = ("text_columns", "label_column", "label_map")


def settings(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """Those of the flags that were given, and those of --set."""
    given = {key: value for key, value in flags.items() if value is not None}
    for assignment in assignments or ():
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ClueError(f"--set takes KEY=VALUE, such as num_layers=2, not {assignment!r}.")
        if key in _NOT_SETTINGS:
            raise ClueError(f"{key!r} is not a setting. See clue-tf train --help.")
        if key not in given:
            given[key] = value
        elif key in _REPEATABLE:
            given[key] = [*_items(key, given[key]), *_items(key, value)]
        elif _parsed(key, given[key]) != _parsed(key, value):
            raise ClueError(f"{key} takes one value, but was given {given[key]!r} and {value!r}.")
    return given


def _items(key: str, value: str | list[str]) -> list[str]:
    if not isinstance(value, str):
        return [*value]
    return value.split(",") if key == "label_map" else [value]


def _parsed(key: str, value: Any) -> Any:
    """So that two ways to write one value, such as 60s and 1m, agree."""
    from clue_tf.config import Config

    return getattr(Config().changed(**{key: value}), key)
