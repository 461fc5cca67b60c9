"""Listening, until a signal asks to stop."""

import logging
import os
import signal
import socket
from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from clue_tf.errors import ClueError
from clue_tf.runtime.classifier import open_model
from clue_tf.serve.app import create_app
from clue_tf.serve.hosts import host_name

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "CLUE_TOKEN"


def serve(model: Path, host: str, port: int, allowed_hosts: Sequence[str] = ()) -> None:
    """Answer requests for `model` until SIGINT or SIGTERM."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    allowed = [host_name(given) for given in allowed_hosts]
    saved, classifier = open_model(model)
    with _listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        app = create_app(saved, classifier, token, hosts_to_answer(host, address, allowed))
        if warning := exposure(address, token):
            log.warning(warning)
        # There is no access log, because a client might put a private text in the URL.
        config = uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False)
        server = uvicorn.Server(config)
        # uvicorn finishes the requests in flight, and then raises the signal again. These handlers
        # take it then, so that the process exits cleanly.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        shown = f"[{address}]" if ":" in address else address
        log.info("Serving %s at http://%s:%d. Ctrl-C stops it.", model, shown, port)
        server.run([listener])


def hosts_to_answer(host: str, address: str, allowed: list[str]) -> list[str] | None:
    """Beyond loopback, only the user knows the machine's names, so by default any is answered."""
    if allowed or ip_address(address).is_loopback:
        return allowed if host in (address, "localhost") else [*allowed, host.lower()]
    return None


def exposure(address: str, token: str) -> str:
    """A warning if other machines can use the model without a token, and otherwise nothing."""
    if token or ip_address(address).is_loopback:
        return ""
    return f"Anyone who can reach {address} can use this model. Set {TOKEN_VARIABLE} to guard it."


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ClueError(f"Cannot listen on {host}, port {port}: {reason}.") from error
    # Connections inherit this. Without it, each answer's body would wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
