"""The `clue-tf` command. Each verb imports what it needs only when it runs."""

import io
import logging
import sys
from copy import copy
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from clue_tf.cli.evaluate import evaluate
from clue_tf.cli.explaining import explain, report
from clue_tf.cli.improving import audit, calibrate, suggest
from clue_tf.cli.info import datasets, info
from clue_tf.cli.predict import predict
from clue_tf.cli.shipping import export, serve
from clue_tf.cli.train import train
from clue_tf.cli.tune import tune
from clue_tf.cli.unlabelled import discover, label
from clue_tf.errors import ClueError, listing
from clue_tf.terminal import printable, version_line


class _Verb(TyperCommand):
    """A command that refuses two values for one flag, where Typer would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [each for each in self.get_params(ctx) if isinstance(each, TyperOption)]
        single = [option for option in options if not (option.multiple or option.is_flag)]
        # A first pass parses those flags as if they could be repeated, to see all their values.
        parser = self.make_parser(ctx)
        for option in single:
            repeatable = copy(option)
            repeatable.multiple = True
            repeatable.add_to_parser(parser, ctx)
        given, _, _ = parser.parse_args([*args])
        for option in single:
            values = given.get(option.name or "")
            if isinstance(values, list) and len(set(values)) > 1:
                flag = option.opts[0]
                raise ClueError(f"{flag} takes one value, but was given {listing(values)}.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Train text classifiers that learn word clusters, and use them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_MAIN_VERBS = (train, discover, label, tune, evaluate, predict, explain, report)
for verb in (*_MAIN_VERBS, audit, suggest, calibrate, serve, export, info, datasets):
    app.command(cls=_Verb)(verb)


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
    """Run the command with `arguments`, or else those of this process."""
    log, handler = logging.getLogger("clue_tf"), _Messages()
    log.setLevel(logging.INFO)
    log.propagate = False  # TFDS gives the root logger a handler, which would print them twice.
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
    except (ClueError, OSError) as error:  # An OSError may be from output to a full disk.
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        if isinstance(error, OSError):
            # Drop the unwritten output, or Python would fail on it again as it exits.
            sys.stdout = io.StringIO()
        raise SystemExit(2) from None
    finally:
        log.removeHandler(handler)
        log.propagate = True
