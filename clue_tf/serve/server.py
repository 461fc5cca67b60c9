"""Listening, until a signal asks to stop."""

import logging
import os
import sys
from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import NoReturn

from clue_tf.model_file.saved_model import digest_of
from clue_tf.runtime.classifier import open_model
from clue_tf.serve.app import create_app
from clue_tf.serve.hosts import host_name
from clue_tf.serve.web import listening, server_for

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "CLUE_TOKEN"


def serve(
    model: Path, host: str, port: int, allowed_hosts: Sequence[str], *, access_log: bool
) -> NoReturn:
    """Answer requests for `model` until SIGINT or SIGTERM, and then end the process."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    allowed = [host_name(given) for given in allowed_hosts]
    saved, classifier = open_model(model)
    with listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        hosts, digest = hosts_to_answer(host, address, allowed), digest_of(model)
        app = create_app(saved, classifier, token, hosts, sha256=digest, access_log=access_log)
        if warning := exposure(address, token):
            log.warning(warning)
        server = server_for(app)
        shown = f"[{address}]" if ":" in address else address
        log.info("Serving %s at http://%s:%d. Ctrl-C stops it.", model, shown, port)
        server.run([listener])
    # A usual exit would wait for any batch that is still running, which nobody wants any more.
    sys.stderr.flush()
    os._exit(0)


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
