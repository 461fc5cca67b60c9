"""`clue-tf tune`"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from clue_tf.cli import options, training_options
from clue_tf.cli.summary import summarise
from clue_tf.startup import start_tensorflow
from clue_tf.terminal import printable


class Method(StrEnum):
    grid = "grid"
    random = "random"
    bayesian = "bayesian"
    hyperband = "hyperband"


@options.with_reading(training_options.TRAINING_FLAGS)
def tune(
    source: options.Source,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The search's folder, to start or resume. By default in runs/."),
    ] = None,
    axes: Annotated[
        list[str] | None,
        Option(
            "--search", metavar="KEY=VALUES", help="An axis, as A,B,C or LOW..HIGH. Repeatable."
        ),
    ] = None,
    method: Annotated[Method, Option(help="How the trials are chosen.")] = Method.grid,
    max_trials: Annotated[
        int | None, Option(min=1, metavar="N", help="By default 20 for random and bayesian.")
    ] = None,
    time_limit: Annotated[
        str | None, Option(metavar="TIME", help="Start no trial after this long, such as 2h.")
    ] = None,
    test: training_options.Test = None,
    validation: training_options.Validation = None,
    assignments: training_options.Assignments = None,
    *,
    reading: options.Settings,
) -> None:
    """Search for the best settings, and train them."""
    from clue_tf.config import parsed
    from clue_tf.datasets.sources import name_of, short_name
    from clue_tf.engine.interrupts import on_interrupt, stop_now
    from clue_tf.tuning.trials import Trials

    seconds = parsed({"time_limit": time_limit})["time_limit"]
    out = (out or Path("runs", f"{short_name(name_of(source))}-search")).expanduser()
    settings = training_options.settings(assignments, **reading)
    trials = Trials(source, settings, axes or [], out, test, validation)
    start_tensorflow()
    from clue_tf.tuning.search import search

    try:
        with on_interrupt(stop_now):
            best = search(trials, out, method, max_trials, seconds)
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from the finished trials.", file=sys.stderr)
        raise Exit(130) from None
    if best:
        chosen = " ".join(f"--set {key}={value}" for key, value in best["values"].items())
        print(printable(f"The best of the trials in {out / 'trials.csv'}: {chosen}"))
        summarise(out)
