"""What the service and the labelling page share: the server, and serving a page's files."""

import signal
import socket
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Response

from clue_tf.errors import ClueError
from clue_tf.pages import SHARED_ASSETS

# No other site may embed such a response, and no cache may keep it.
PRIVATE_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_PAGE_HEADERS = PRIVATE_HEADERS | {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"
}
_SECONDS_TO_FINISH = 3
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}


def new_app(**options: Any) -> FastAPI:
    return FastAPI(
        title="clue_tf",
        version=version("clue_tf"),
        docs_url=None,  # FastAPI's two pages of docs would load scripts from other sites.
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        **options,
    )


def add_page(app: FastAPI, package: str) -> None:
    """Serve a package's assets and the shared ones side by side, with index.html at the root."""

    def add(name: str, content: bytes) -> None:
        @app.get("/" if name == "index.html" else f"/{name}", include_in_schema=False)
        async def asset() -> Response:
            return Response(content, 200, _PAGE_HEADERS, _MEDIA_TYPES[Path(name).suffix])

    for file in (*files(package).joinpath("assets").iterdir(), *SHARED_ASSETS.iterdir()):
        if Path(file.name).suffix in _MEDIA_TYPES:
            add(file.name, file.read_bytes())


def listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ClueError(f"Cannot listen on {host}, port {port}: {reason}.") from error
    # Connections inherit this. Without it, each answer's body would wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(app: FastAPI) -> uvicorn.Server:
    """Once this returns, SIGINT and SIGTERM stop the server, after a moment for open requests."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,  # It would show URLs, into which a client might put a private text.
        proxy_headers=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    server = uvicorn.Server(config)
    # uvicorn finishes the requests in flight, and then raises the signal again. These handlers
    # take it then, so that the process exits cleanly.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    return server
