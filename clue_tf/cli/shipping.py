"""The verbs that put a model to work elsewhere: `export` and `serve`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from clue_tf.cli import options
from clue_tf.terminal import printable


class Format(StrEnum):
    keras = "keras"
    savedmodel = "savedmodel"
    onnx = "onnx"
    transformers = "transformers"
    js = "js"
    c = "c"


def export(
    model: options.Model,
    output_format: Annotated[Format, Option("--format", help="The runtime to write for.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write a model for another runtime, and check it there."""
    from clue_tf.export import exporter

    difference = exporter.export(model, output_format, out.expanduser())
    if difference is None:
        needed = exporter.format_named(output_format).needs
        check = f"It was not checked, since no {needed} is here."
    else:
        check = f"Its probabilities are within {difference:.1g} of the original's."
    print(printable(f"Wrote {out}. {check}"))


def serve(
    model: options.Model,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    allowed_hosts: Annotated[
        list[str] | None,
        Option("--allow-host", metavar="NAME", help="A proxy's host, to answer too. Repeatable."),
    ] = None,
    access_log: Annotated[
        bool, Option("--access-log", help="Log each request as a line of JSON, without its texts.")
    ] = False,
) -> None:
    """Answer HTTP requests. If CLUE_TOKEN is set, they need it as a bearer token."""
    from clue_tf.serve import server

    server.serve(model, host, port, allowed_hosts or (), access_log=access_log)
