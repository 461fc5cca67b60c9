"""No stop loses work."""

import errno
import os
import shlex
import shutil
import signal

import keras
import numpy as np
import pandas as pd
import pytest

import clue_tf
from tests.helpers import TINY, metrics_of, run_cli, when_logged

# Patience ends it, after the best step and well after where the tests stop it.
SETTINGS = TINY | {"max_steps": 400, "eval_every": 7, "patience": 6, "baseline": False}


class AfterStep(keras.callbacks.Callback):
    def __init__(self, step, action):
        super().__init__()
        self._step, self._action = step, action

    def on_train_batch_end(self, batch, logs):
        if int(self.model.optimizer.iterations) == self._step:
            self._action(self.model)


@pytest.fixture(scope="module")
def folders(toy_csv, tmp_path_factory):
    """An unbroken run, and copies of what `kill -9` would have left among its steps and after."""
    root = tmp_path_factory.mktemp("folders")

    def copy_as(name):
        shutil.copytree(root / "unbroken", root / name)

    callbacks = [AfterStep(31, lambda _: copy_as("among"))]
    with when_logged("Fitting the linear path", lambda: copy_as("after")):
        out = root / "unbroken"
        clue_tf.train(toy_csv, out=out, callbacks=callbacks, checkpoint_every=0, **SETTINGS)
    assert metrics_of(out)["stopped_by"] == "patience"
    return root


def assert_same_run(folder, unbroken):
    assert (folder / "model.clue").read_bytes() == (unbroken / "model.clue").read_bytes()
    found, expected = (pd.read_csv(each / "history.csv") for each in (folder, unbroken))
    assert list(found["holdout_loss"]) == list(expected["holdout_loss"])
    assert {path.name for path in folder.iterdir()} == {path.name for path in unbroken.iterdir()}


def test_ctrl_c_saves_and_the_printed_command_ends_in_the_same_model(
    toy_csv, tmp_path, folders, monkeypatch
):
    def and_then_interrupt(callbacks, batch, logs):
        step_ended(callbacks, batch, logs)
        if int(callbacks.model.optimizer.iterations) == 33:
            os.kill(os.getpid(), signal.SIGINT)

    step_ended = keras.callbacks.CallbackList.on_train_batch_end
    monkeypatch.setattr(keras.callbacks.CallbackList, "on_train_batch_end", and_then_interrupt)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(folders / "among", "runs/toy")
    stopped = run_cli("train", toy_csv, "--resume", "--set=checkpoint_every=1h")
    assert (stopped.code, "Resuming after step 30" in stopped.err) == (130, True), stopped.err
    assert clue_tf.load("runs/toy").predict(["rain snow wind"]) == ["weather"]

    printed = shlex.split(stopped.err.rpartition("To go on: ")[2])
    again = printed[printed.index("train") :]
    assert "Resuming after step 33" in run_cli(*again).err
    assert_same_run(tmp_path / "runs" / "toy", folders / "unbroken")
    assert "Training" not in run_cli(*again).err


def test_a_run_that_was_killed_after_its_steps_takes_no_more(toy_csv, folders):
    steps = metrics_of(folders / "unbroken")["steps"]
    result = run_cli("train", toy_csv, "--out", folders / "after", "--resume")
    assert f"Resuming after step {steps}" in result.err
    assert_same_run(folders / "after", folders / "unbroken")


def fill_the_disk(network, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail)


def spoil_a_weight(network, monkeypatch):
    network.classify.bias.assign(np.full(3, np.nan))


@pytest.mark.parametrize(
    ("mishap", "message"),
    [(fill_the_disk, "No space left"), (spoil_a_weight, "no longer a number.*step 7 is kept")],
)
def test_a_mishap_is_named_and_leaves_the_best_model_whole(
    toy_csv, tmp_path, monkeypatch, mishap, message
):
    best = []

    def strike(network):
        best.append((tmp_path / "model.clue").read_bytes())
        mishap(network, monkeypatch)

    callbacks = [AfterStep(9, strike)]
    with pytest.raises(clue_tf.ClueError, match=message):
        clue_tf.train(toy_csv, out=tmp_path, model="textcnn", callbacks=callbacks, **SETTINGS)
    assert [(tmp_path / "model.clue").read_bytes()] == best
    assert not list(tmp_path.glob(".*"))
