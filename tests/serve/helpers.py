"""The service in a thread of the tests' own process."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from clue_tf.runtime.classifier import Classifier
from clue_tf.serve.app import create_app
from tests.helpers import RELEASED

ONE_LABEL = RELEASED / "1" / "clue-default.clue"
SEVERAL_LABELS = RELEASED / "2" / "multi-label-ngrams.clue"


@contextmanager
def serving(saved, token="", hosts=(), **options):
    app = create_app(saved, Classifier(saved), token, hosts, **options)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, proxy_headers=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
