"""`clue-tf train`"""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from clue_tf.cli import options, training_options
from clue_tf.cli.summary import command_line, summarise
from clue_tf.errors import ClueError
from clue_tf.terminal import printable


@options.with_reading(training_options.TRAINING_FLAGS)
def train(
    context: Context,
    source: Annotated[
        list[str] | None,
        Argument(metavar="SOURCE...", help="A named data set, tfds:NAME, a folder, or any files."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder. By default a new one in runs/.")
    ] = None,
    test: training_options.Test = None,
    validation: training_options.Validation = None,
    start: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Start from this run's model.")
    ] = None,
    time_limit: Annotated[
        str | None,
        Option(metavar="TIME", help="Finish the whole run in about this long, such as 10m."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the plan, and train and write nothing.")
    ] = False,
    as_json: Annotated[
        bool, Option("--json", help="With --dry-run, show every setting and reason as JSON.")
    ] = False,
    assignments: training_options.Assignments = None,
    *,
    reading: options.Settings,
) -> None:
    """Train a model and save it in a run folder."""
    from clue_tf.engine.interrupts import Interrupted
    from clue_tf.preparation.machine import is_chief
    from clue_tf.training import run

    settings = training_options.settings(assignments, **reading, time_limit=time_limit)
    source = source or None
    if dry_run:
        plan = run.dry_run(source, settings, test, validation, start, out=out, resume=resume)
        shown = json.dumps(plan.description(), indent=2) if as_json else "\n".join(plan.lines())
        print(printable(shown))
        return
    if as_json:
        raise ClueError("--json shows the plan of --dry-run. Add that, or leave --json out.")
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
        again = [*given, *([] if out else ["--out", str(stop.folder)]), "--resume"]
        print(printable(f"\nStopped. To go on: {command_line(*again)}"), file=sys.stderr)
        raise Exit(130) from None
    if is_chief():
        summarise(path)
