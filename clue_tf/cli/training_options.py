"""The arguments that `train` and `tune` share."""

from typing import Annotated, Any

from typer import Option

from clue_tf.cli import options
from clue_tf.errors import ClueError

Test = Annotated[str | None, Option(metavar="SOURCE", help="Rows to score the finished model on.")]
Validation = Annotated[str | None, Option(metavar="SOURCE", help="Rows to use as the holdout.")]
MultiLabel = Annotated[
    bool, Option("--multi-label", help="Give each text any number of labels, whatever the data.")
]
Encoder = Annotated[
    str | None,
    Option(metavar="NAME", help="auto (default), lstm, a Hugging Face model id or its folder."),
]
Seed = Annotated[int | None, Option(metavar="N", help="Decides the split and the model.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any of docs/reference/settings.md. Repeatable."),
]


def _text(metavar: str, help: str) -> Any:
    return Annotated[str | None, Option(metavar=metavar, help=help)]


# Each stands for the setting of its name.
TRAINING_FLAGS = {
    "effort": _text("LEVEL", "quick, normal (default) or best."),
    "model": _text(
        "NAME",
        "clue-cvae (default), clue-cae, clue-baseline, frozen-encoder, compact-se, -ce, -cae, -me, "
        "-codes or -pruned, tfidf-linear, or a reference model of docs/papers/reproducing.md.",
    ),
    "recipe": _text("NAME", "default or paper."),
    "encoder": Encoder,
    "vectors": _text("V", "auto, glove, none, a vectors file, or a Hugging Face model."),
    "max_size": _text(
        "SIZE",
        "The most that the model file may take, such as 50KiB. Without --model, the holdout "
        "chooses the best that fits.",
    ),
    "classes": _text(
        "FILE",
        "A line for each class: its name, and optionally a tab and a description. No row then "
        "needs a label.",
    ),
    "teacher": _text("MODEL", "A model with the same labels to learn from; auto or none."),
    "seed": Seed,
    "max_rows": Annotated[
        int | None, Option(metavar="N", help="Use only a random sample of the training rows.")
    ],
    "group_column": _text("NAME", "Keep rows that are alike here on one side of the holdout."),
    "date_column": _text("NAME", "Hold out the newest rows by this column."),
    "id_column": options.IdColumn,
    "multi_label": MultiLabel,
    "no_baseline": Annotated[
        bool, Option("--no-baseline", help="Do not fit tfidf-linear beside the model.")
    ],
    **options.TEXT_FLAGS,
    **options.MODEL_LABEL_FLAGS,
    "level_separator": _text("S", "Each label is a path in a tree, with this between its levels."),
    "ordered": Annotated[
        bool, Option("--ordered", help="The labels have an order, as ratings do.")
    ],
    "feature_columns": Annotated[
        list[str] | None,
        Option(
            "--feature-column", metavar="NAME", help="A column to read beside the text. Repeatable."
        ),
    ],
}
_NOT_SETTINGS = ("source", "out", "test", "validation", "start", "overwrite", "resume", "callbacks")
_REPEATABLE = ("text_columns", "label_column", "label_map", "level_columns", "feature_columns")


def settings(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """Those of the flags that were given, and those of --set."""
    from clue_tf.config import parsed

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
        elif key == "classes" or parsed({key: given[key]}) != parsed({key: value}):
            raise ClueError(f"{key} takes one value, but was given {given[key]!r} and {value!r}.")
    return given


def _items(key: str, value: str | list[str]) -> list[str]:
    if not isinstance(value, str):
        return [*value]
    return value.split(",") if key == "label_map" else [value]
