"""`clue-tf report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clue_tf.errors import ClueError
from clue_tf.report.deadline import Deadline
from clue_tf.terminal import printable, seconds_in


def report(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    time_limit: Annotated[
        str,
        Option(metavar="TIME", help="Finish in about this long, with fewer plots and word scores."),
    ] = "60s",
) -> None:
    """Write a run's figures, plots and mistakes to report.html."""
    try:
        deadline = Deadline(None if time_limit in ("none", "auto") else seconds_in(time_limit))
    except ValueError as error:
        raise ClueError(f"--time-limit cannot be {time_limit!r}: {error}.") from None
    # These imports take a second or two, which count towards the limit.
    import matplotlib

    from clue_tf.report.page import write_report

    matplotlib.use("svg")
    print(printable(str(write_report(run, deadline))))
