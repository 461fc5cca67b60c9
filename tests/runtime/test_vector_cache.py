"""The vectors on disk, which let a file be encoded once."""

import multiprocessing
import os
import signal
import sqlite3

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clue_tf
from clue_tf.runtime.numpy_engine import NumpyEngine
from clue_tf.runtime.vector_cache import VectorCache
from clue_tf.text.sequences import Sequences
from tests import tiny_encoder
from tests.helpers import run_cli, toy_rows, write_csv
from tests.tiny_encoder import Running

WIDTH = 256


def windows(numbers):
    """Each has one piece, which is its number."""
    return Sequences.of(np.array(numbers, np.int32), np.ones(len(numbers), int))


def put(numbers, encoder=b"one"):
    VectorCache(encoder).put(windows(numbers), np.outer(numbers, np.ones(WIDTH)))


def kept(numbers, encoder=b"one"):
    found = VectorCache(encoder).get(windows(numbers))
    assert all(vector.tolist() == [numbers[row]] * WIDTH for row, vector in found.items())
    return [numbers[row] for row in found]


@pytest.fixture
def file(cache):
    return cache / "vectors" / "vectors.sqlite"


@pytest.fixture
def encoded(monkeypatch):
    """The number of windows in each batch that an encoder reads."""
    sizes, call = [], NumpyEngine.__call__
    monkeypatch.setattr(NumpyEngine, "__call__", lambda e, x: sizes.append(len(x)) or call(e, x))
    return sizes


def test_it_is_keyed_by_encoder_and_text_and_only_the_user_can_read_it(file):
    put([1, 2])
    assert (kept([3, 2, 1]), kept([1, 2], b"other")) == ([2, 1], [])
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_an_encoder_with_other_weights_gets_its_own_vectors(encoder, tmp_path):
    other = tiny_encoder.write_encoder(tmp_path / encoder.name, "roberta")
    for each in (encoder, other, encoder):
        cached = Running(each)
        cached.encoder.with_cache()
        assert_array_equal(cached.vectors(["rain"]), Running(each).vectors(["rain"]))


def test_it_drops_its_oldest_vectors_to_keep_its_size(file, monkeypatch):
    monkeypatch.setenv("CLUE_VECTOR_CACHE_SIZE", "200KiB")
    for start in range(0, 1000, 100):
        put(range(start, start + 100))
        assert file.stat().st_size <= 200 * 1024
    left = kept(range(1000))
    assert (len(left) > 100, left) == (True, [*range(1000 - len(left), 1000)])


def test_a_size_of_zero_turns_it_off_and_a_wrong_size_is_refused(file, monkeypatch):
    monkeypatch.setenv("CLUE_VECTOR_CACHE_SIZE", "0")
    put([1])
    assert not file.exists()
    monkeypatch.setenv("CLUE_VECTOR_CACHE_SIZE", "lots")
    with pytest.raises(clue_tf.ClueError, match="CLUE_VECTOR_CACHE_SIZE cannot be 'lots'"):
        put([1])


def test_a_damaged_file_costs_one_warning_and_is_replaced(file, caplog):
    put([1])
    file.write_bytes(b"not a database" * 1000)
    assert (kept([1]), len(caplog.records)) == ([], 1)
    put([2])
    assert kept([1, 2]) == [2]


def write_in_steps(first):
    for start in range(first, first + 500, 20):
        put(range(start, start + 20))


def die_while_writing():
    """The rows are more than SQLite holds in memory, so some have reached the file by then."""

    class Dying(sqlite3.Connection):
        def __exit__(self, *error):
            os.kill(os.getpid(), signal.SIGKILL)

    connect = sqlite3.connect
    sqlite3.connect = lambda *arguments, **options: connect(*arguments, **options, factory=Dying)
    put(range(1000, 9000))


def test_it_survives_two_writers_and_a_kill(file):
    context = multiprocessing.get_context("spawn")
    writers = [context.Process(target=write_in_steps, args=[first]) for first in (0, 500)]
    killed = context.Process(target=die_while_writing)
    for group in (writers, [killed]):
        [each.start() for each in group]
        [each.join() for each in group]
    assert (killed.exitcode, file.stat().st_size > 2**22) == (-signal.SIGKILL, True)
    assert kept(range(2000)) == [*range(1000)]


@pytest.mark.usefixtures("hub")
def test_train_audit_and_suggest_encode_a_file_once(toy_csv, tmp_path, encoded):
    inbox = write_csv(tmp_path / "inbox.csv", [["text"], *([x] for x, _ in toy_rows(40, seed=5))])
    commands = [
        ["train", toy_csv, "--effort", "quick", "--out", tmp_path / "run"],
        ["audit", toy_csv],
        ["suggest", tmp_path / "run", inbox],
        ["suggest", tmp_path / "run", inbox],
    ]
    counts = []
    for command in commands:
        encoded.clear()
        result = run_cli(*command)
        assert result.code == 0, result.err
        counts.append(sum(encoded))
    # Opening a model tries it on two texts.
    assert [count > 2 for count in counts] == [True, False, True, False]


def test_a_users_predictions_leave_nothing_on_disk(encoder_run, cache):
    model = clue_tf.load(encoder_run.folder)
    model.predict(["rain"]), model.embed(["rain"]), model.explain("rain and snow")
    assert not cache.exists()
