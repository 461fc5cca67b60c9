"""`clue-tf train`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from clue_tf.cli import options
from clue_tf.cli.summary import summarise
from clue_tf.errors import ClueError


def train(
    source: options.Source,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder. By default a new one in runs/.")
    ] = None,
    test: Annotated[
        str | None, Option(metavar="SOURCE", help="Rows to score the finished model on.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="clue-cvae (default), clue-cae, clue-baseline, "
            "compact-se, -ce, -cae, -me or -codes, or tfidf-linear.",
        ),
    ] = None,
    recipe: Annotated[str | None, Option(metavar="NAME", help="default or paper.")] = None,
    field: options.Field = None,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    vectors: Annotated[
        str | None,
        Option(metavar="V", help="auto, glove, none, a vectors file, or a Hugging Face model."),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="Decides the split and the model.")
    ] = None,
    max_size: Annotated[
        str | None,
        Option(
            metavar="SIZE",
            help="The most that the model file may take, such as 50KiB. "
            "The default model is then compact-me.",
        ),
    ] = None,
    time_limit: Annotated[
        str | None, Option(metavar="TIME", help="Stop training after this long, such as 10m.")
    ] = None,
    max_rows: Annotated[
        int | None, Option(metavar="N", help="Use only a random sample of the training rows.")
    ] = None,
    no_baseline: Annotated[
        bool, Option("--no-baseline", help="Do not fit tfidf-linear beside the model.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any setting of docs/settings.md. Repeatable."),
    ] = None,
) -> None:
    """Train a model and save it in a run folder."""
    from clue_tf.training import run

    flags = {
        "model": model,
        "recipe": recipe,
        "field": field and field.value,
        "text_columns": text_columns or None,
        "label_column": label_column,
        "encoding": encoding,
        "vectors": vectors,
        "seed": seed,
        "max_size": max_size,
        "time_limit": time_limit,
        "max_rows": max_rows,
        "baseline": False if no_baseline else None,
    }
    settings = {key: value for key, value in flags.items() if value is not None}
    settings |= _parse(assignments or [])
    summarise(run.train(source, out=out, test=test, overwrite=overwrite, **settings))


def _parse(assignments: list[str]) -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ClueError(f"--set takes KEY=VALUE, such as num_layers=2, not {assignment!r}.")
        if key in ("source", "out", "test", "overwrite"):
            raise ClueError(f"{key!r} is not a setting. See clue-tf train --help.")
        settings[key] = value
    return settings
