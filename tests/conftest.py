"""The tests run on the CPU, offline, and apart from the user's caches and data."""

import gc
import os
import sys
import tempfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import settings

from clue_tf.startup import count_gpus
from tests.helpers import FINE_TUNING, TINY, run_cli, write_toy_csv

ON_GPU = bool(os.environ.get("CLUE_TEST_GPU"))
_home = tempfile.TemporaryDirectory()
os.environ.pop("CLUE_DATA", None)
os.environ.pop("HF_HUB_CACHE", None)
os.environ |= {
    # TensorFloat-32 is too coarse for comparisons with the equations.
    **({"NVIDIA_TF32_OVERRIDE": "0"} if ON_GPU else {"CUDA_VISIBLE_DEVICES": "-1"}),
    "HF_HOME": f"{_home.name}/hub",
    "HF_HUB_OFFLINE": "1",
    "KERAS_BACKEND": "tensorflow",
    "TFDS_DATA_DIR": f"{_home.name}/tfds",
    "MPLBACKEND": "agg",
    # Each core runs tests of its own, and threads that spin while they wait would slow them all.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    "no_proxy": "127.0.0.1",
}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_sessionstart():
    if ON_GPU and not count_gpus():
        pytest.exit("TensorFlow sees no GPU. `nvidia-smi` checks the driver.", 1)


def pytest_runtest_teardown():
    # Collecting the traced functions of dozens of old models stalls a test for up to a minute.
    gc.freeze()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLUE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def close_figures():
    """Pyplot keeps every figure open, where a later test would count it."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def toy_csv(tmp_path_factory):
    return write_toy_csv(tmp_path_factory.mktemp("toy") / "toy.csv")


@pytest.fixture(scope="session")
def toy_data(toy_csv):
    import clue_tf

    return clue_tf.prepare(toy_csv, **TINY)


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory, toy_csv):
    """The folder of one finished run, with a test file. Tests must not change it."""
    folder = tmp_path_factory.mktemp("run")
    test = write_toy_csv(folder / "test.csv", rows=45, seed=1)
    assignments = [f"--set={key}={value}" for key, value in TINY.items()]
    result = run_cli("train", toy_csv, "--test", test, "--out", folder / "run", *assignments)
    assert result.code == 0, result.err
    return TrainedRun(folder / "run", test, result)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from tests.tiny_encoder import write_encoder

    return write_encoder(tmp_path_factory.mktemp("hub") / "tiny")


@pytest.fixture
def hub(encoder, tmp_path, monkeypatch):
    """The tiny encoder stands in for the real ones."""
    from clue_tf.plan import thresholds
    from tests.tiny_encoder import write_encoder

    monkeypatch.setattr(thresholds, "ENGLISH_ENCODER", str(encoder))
    monkeypatch.setattr(thresholds, "BEST_ENGLISH_ENCODER", str(encoder))
    monkeypatch.setattr(thresholds, "MULTILINGUAL_ENCODER", str(write_encoder(tmp_path / "many")))


@pytest.fixture(scope="session")
def topical_encoder(tmp_path_factory):
    from tests.tiny_encoder import write_topical_encoder

    return write_topical_encoder(tmp_path_factory.mktemp("hub") / "topical")


@pytest.fixture
def topical_hub(topical_encoder, monkeypatch):
    """An encoder that knows the toy topics stands in for the real ones."""
    from clue_tf.plan import thresholds

    for name in ("ENGLISH_ENCODER", "BEST_ENGLISH_ENCODER", "MULTILINGUAL_ENCODER"):
        monkeypatch.setattr(thresholds, name, str(topical_encoder))


@pytest.fixture(scope="session")
def encoder_run(tmp_path_factory, toy_csv, encoder):
    """A finished run with a pretrained encoder, whose lower layer is frozen."""
    folder = tmp_path_factory.mktemp("encoder-run")
    test = write_toy_csv(folder / "test.csv", rows=45, seed=1)
    options = ["--test", test, "--out", folder / "run", "--encoder", encoder, *FINE_TUNING]
    result = run_cli("train", toy_csv, *options)
    assert result.code == 0, result.err
    return TrainedRun(folder / "run", test, result)


@dataclass
class TrainedRun:
    folder: object
    test_csv: object
    result: object


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in self.server.pages:
            self.send_error(404)
            return
        body, promised = self.server.pages[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(promised))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.requests = {}, []

    def url(self, path):
        return f"http://127.0.0.1:{self.server_port}{path}"

    def serve(self, path, body, promised=None):
        """Serve `body`. Promising more bytes than it has makes a connection that breaks off."""
        self.pages[path] = (body, promised or len(body))
        return self.url(path)


@pytest.fixture
def server():
    with _Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
