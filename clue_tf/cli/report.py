"""`clue-tf report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clue_tf.terminal import printable


def report(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    time_limit: Annotated[
        str,
        Option(metavar="TIME", help="The most time for scoring the mistakes' words, surest first."),
    ] = "60s",
) -> None:
    """Write a run's figures, plots and mistakes to report.html."""
    import matplotlib

    from clue_tf.config import Config
    from clue_tf.report.page import write_report

    matplotlib.use("svg")
    print(printable(str(write_report(run, Config().changed(time_limit=time_limit).time_limit))))
