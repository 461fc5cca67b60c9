"""The `clue-tf` command. Each verb imports what it needs only when it runs."""

import io
import logging
import sys
from typing import Annotated

import typer

from clue_tf.cli.audit import audit
from clue_tf.cli.calibrate import calibrate
from clue_tf.cli.datasets import datasets
from clue_tf.cli.evaluate import evaluate
from clue_tf.cli.explain import explain
from clue_tf.cli.export import export
from clue_tf.cli.info import info
from clue_tf.cli.predict import predict
from clue_tf.cli.repeated_flags import Verb
from clue_tf.cli.report import report
from clue_tf.cli.serve import serve
from clue_tf.cli.suggest import suggest
from clue_tf.cli.train import train
from clue_tf.cli.tune import tune
from clue_tf.errors import ClueError
from clue_tf.terminal import printable, version_line

app = typer.Typer(
    help="Train text classifiers that learn word clusters, and use them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for verb in (
    *(train, tune, evaluate, predict, explain, report),
    *(audit, suggest, calibrate, serve, export, info, datasets),
):
    app.command(cls=Verb)(verb)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(version_line())
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    log, handler = logging.getLogger("clue_tf"), _Messages()
    log.setLevel(logging.INFO)
    log.propagate = False  # TFDS gives the root logger a handler of its own
    log.addHandler(handler)
    # Results are UTF-8 whatever the locale, so that no label or text can fail to print.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            given = sys.argv[1:] if arguments is None else arguments
            app(arguments, prog_name="clue-tf", obj=given)
        finally:
            sys.stdout.flush()
    except (ClueError, OSError) as error:  # such as output to a full disk
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        if isinstance(error, OSError):  # or Python would fail to write it again as it exits
            sys.stdout = io.StringIO()
        raise SystemExit(2) from None
    finally:
        log.removeHandler(handler)
        log.propagate = True
