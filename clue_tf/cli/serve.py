"""`clue-tf serve`"""

from typing import Annotated

from typer import Option

from clue_tf.cli import options


def serve(
    model: options.Model,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    allowed_hosts: Annotated[
        list[str] | None,
        Option("--allow-host", metavar="NAME", help="A proxy's host, to answer too. Repeatable."),
    ] = None,
) -> None:
    """Answer HTTP requests. If CLUE_TOKEN is set, they need it as a bearer token."""
    from clue_tf.serve import server

    server.serve(model, host, port, allowed_hosts or ())
