"""A process's part in a search that is spread by Keras Tuner's environment variables."""

import logging
import os
import socket
import time
from contextlib import suppress

from clue_tf.errors import ClueError

log = logging.getLogger(__name__)

_LONGEST_WAIT = 3600  # seconds


def join_search() -> bool:
    """Whether this process is a worker."""
    if os.environ.get("TF_CONFIG"):
        raise ClueError("A search is spread by KERASTUNER_TUNER_ID, not TF_CONFIG. Unset that.")
    name = os.environ.get("KERASTUNER_TUNER_ID")
    if not name and "KERASTUNER_ORACLE_IP" not in os.environ:
        return False
    if not name or not os.environ.get("KERASTUNER_ORACLE_PORT", "").isdecimal():
        raise ClueError("To spread a search, set KERASTUNER_TUNER_ID and KERASTUNER_ORACLE_PORT.")
    os.environ.setdefault("KERASTUNER_ORACLE_IP", "127.0.0.1")  # the chief checks no password
    return "chief" not in name


def wait_for_chief() -> None:
    """gRPC would wait too, but it pauses for up to two minutes and may miss a whole search."""
    host, port = os.environ["KERASTUNER_ORACLE_IP"], os.environ["KERASTUNER_ORACLE_PORT"]
    log.info("Waiting for the chief at %s:%s", host, port)
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((host.strip("[]"), int(port)), timeout=5):
            return
        time.sleep(0.1)
    raise ClueError(f"No chief answered at {host}:{port}. Its search may have ended already.")
