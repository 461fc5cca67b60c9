"""Small work takes one BLAS thread, and leaves the process's own number as it was."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import ThreadpoolController

import clue_tf
from clue_tf.runtime.numpy_engine import NumpyEngine
from clue_tf.runtime.packing import Packed
from tests.helpers import RELEASED

NETWORKS = ["1/clue-default.clue", "1/compact.clue", "2/pretrained.clue"]


@pytest.fixture
def blas_threads():
    """Gives BLAS two threads. Returns a function for the number that NumPy's has at present."""
    blas = ThreadpoolController().select(user_api="blas")
    if not blas.lib_controllers:
        pytest.skip("threadpoolctl cannot control this BLAS")
    before = blas.info()

    def set_threads(limits):
        # The thread that sets OpenBLAS's limit keeps others from doing so, until it ends.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(blas.limit, limits=limits).result()

    set_threads(2)
    yield lambda: min(library["num_threads"] for library in blas.info())
    set_threads(before)


@pytest.fixture
def at_each_batch(monkeypatch):
    """Calls a function whenever a network starts on a batch."""

    def watched(method, function):
        return lambda self, batch: (function(), method(self, batch))[1]

    def install(function):
        for owner, name in ((Packed, "__init__"), (NumpyEngine, "__call__")):
            monkeypatch.setattr(owner, name, watched(getattr(owner, name), function))

    return install


@pytest.mark.parametrize("file", NETWORKS)
def test_one_text_takes_one_thread(blas_threads, at_each_batch, file):
    model, seen = clue_tf.load(RELEASED / file), set()
    at_each_batch(lambda: seen.add(blas_threads()))
    model.predict(["rain and snow"])
    model.explain("rain and snow")
    assert (seen, blas_threads()) == ({1}, 2)


def test_many_texts_keep_every_thread(blas_threads, at_each_batch):
    model, seen = clue_tf.load(RELEASED / NETWORKS[0]), set()
    at_each_batch(lambda: seen.add(blas_threads()))
    model.predict(["rain and snow"] * 2000)
    assert seen == {2}


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=str)
def test_predictions_overlap_and_leave_no_limit_behind(blas_threads, at_each_batch, order):
    model = clue_tf.load(RELEASED / NETWORKS[0])
    started, may_end = threading.Semaphore(0), []

    def wait():
        may_end.append(event := threading.Event())
        started.release()
        assert event.wait(60)

    at_each_batch(wait)
    with ThreadPoolExecutor(2) as pool:
        predictions = []
        for _ in range(2):
            predictions.append(pool.submit(model.predict, ["rain"]))
            assert started.acquire(timeout=60)
        while_both_run = blas_threads()
        for number in order:
            may_end[number].set()
            predictions[number].result()
        assert (while_both_run, blas_threads()) == (1, 2)
