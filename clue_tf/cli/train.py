"""`clue-tf train`"""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from clue_tf.cli import options, training_options
from clue_tf.cli.summary import program, summarise
from clue_tf.terminal import printable


def train(
    context: Context,
    source: options.Source,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder. By default a new one in runs/.")
    ] = None,
    test: training_options.Test = None,
    validation: training_options.Validation = None,
    start: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Go on from this run's model.")
    ] = None,
    model: training_options.Model = None,
    recipe: training_options.Recipe = None,
    field: options.Field = None,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    id_column: options.IdColumn = None,
    group_column: training_options.GroupColumn = None,
    date_column: training_options.DateColumn = None,
    multi_label: training_options.MultiLabel = False,
    label_separator: options.LabelSeparator = None,
    empty_is_unlabelled: options.EmptyIsUnlabelled = False,
    label_map: options.LabelMap = None,
    no_header: options.NoHeader = False,
    encoding: options.Encoding = None,
    vectors: training_options.Vectors = None,
    encoder: training_options.Encoder = None,
    seed: training_options.Seed = None,
    max_size: training_options.MaxSize = None,
    teacher: training_options.Teacher = None,
    time_limit: Annotated[
        str | None,
        Option(metavar="TIME", help="Finish the whole run in about this long, such as 10m."),
    ] = None,
    max_rows: training_options.MaxRows = None,
    no_baseline: training_options.NoBaseline = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    assignments: training_options.Assignments = None,
) -> None:
    """Train a model and save it in a run folder."""
    from clue_tf.engine import machines
    from clue_tf.engine.interrupts import Interrupted
    from clue_tf.training import run

    settings = training_options.settings(
        assignments,
        model=model,
        recipe=recipe,
        field=field and field.value,
        text_columns=text_columns or None,
        label_column=label_column or None,
        id_column=id_column,
        group_column=group_column,
        date_column=date_column,
        multi_label=multi_label or None,
        label_separator=label_separator,
        empty_is_unlabelled=empty_is_unlabelled or None,
        label_map=label_map or None,
        header=False if no_header else None,
        encoding=encoding,
        vectors=vectors,
        encoder=encoder,
        seed=seed,
        max_size=max_size,
        teacher=teacher,
        time_limit=time_limit,
        max_rows=max_rows,
        baseline=False if no_baseline else None,
    )
    try:
        path = run.train(
            source,
            out=out,
            test=test,
            validation=validation,
            start=start,
            overwrite=overwrite,
            resume=resume,
            **settings,
        )
    except Interrupted as stop:
        given = [word for word in context.obj if word not in ("--overwrite", "--resume")]
        again = [program(), *given, *([] if out else ["--out", str(stop.folder)]), "--resume"]
        print(printable(f"\nStopped. To go on: {shlex.join(again)}"), file=sys.stderr)
        raise Exit(130) from None
    if machines.is_chief():
        summarise(path)
