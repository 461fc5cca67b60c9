"""No stop loses work."""

import errno
import os
import shlex
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

import clue_tf
from clue_tf.engine.schedule import Schedule
from tests.helpers import PROGRAM, TINY, run_cli

# Patience ends it, after the best step and well after where the tests stop it.
SETTINGS = TINY | {"max_steps": 400, "eval_every": 7, "patience": 6, "baseline": False}
OPTIONS = [f"--set={key}={value}" for key, value in SETTINGS.items()]


@pytest.fixture(scope="module")
def unbroken(toy_csv, tmp_path_factory):
    return clue_tf.train(toy_csv, out=tmp_path_factory.mktemp("unbroken"), **SETTINGS)


def after_step(step, action, monkeypatch):
    def on_train_batch_end(schedule, batch, logs):
        count(schedule, batch, logs)
        if schedule.step == step:
            action(schedule)

    count = Schedule.on_train_batch_end
    monkeypatch.setattr(Schedule, "on_train_batch_end", on_train_batch_end)


def assert_same_run(folder, unbroken):
    assert (folder / "model.clue").read_bytes() == (unbroken / "model.clue").read_bytes()
    found, expected = (pd.read_csv(each / "history.csv") for each in (folder, unbroken))
    assert list(found["holdout_loss"]) == list(expected["holdout_loss"])
    assert {path.name for path in folder.iterdir()} == {path.name for path in unbroken.iterdir()}


@pytest.mark.parametrize(
    "sent", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_a_signal_saves_and_the_printed_command_ends_in_the_same_model(
    toy_csv, tmp_path, unbroken, monkeypatch, sent
):
    monkeypatch.chdir(tmp_path)
    after_step(31, lambda _: os.kill(os.getpid(), sent), monkeypatch)
    stopped = run_cli("train", toy_csv, *OPTIONS)
    assert stopped.code == 130
    assert clue_tf.load("runs/toy").predict(["rain snow wind"]) == ["weather"]
    again = shlex.split(stopped.err.rpartition("To go on: ")[2])[1:]

    assert "other settings (clip_norm)" in run_cli(*again, "--set=clip_norm=3").err
    assert "other data" in run_cli(*again, "--max-rows=200").err
    assert "Resuming after step 31" in run_cli(*again).err
    assert_same_run(tmp_path / "runs" / "toy", unbroken)
    assert "Training" not in run_cli(*again).err


@pytest.mark.slow
def test_after_kill_9_it_ends_in_the_same_model(toy_csv, tmp_path, unbroken):
    command = [
        "train",
        toy_csv,
        *OPTIONS,
        "--out",
        tmp_path,
        "--resume",
        "--set=checkpoint_every=0",
    ]
    for awaited in ("checkpoint.zip", "network.keras"):  # among the steps, and after them
        with subprocess.Popen([PROGRAM, *command], stderr=subprocess.DEVNULL) as process:
            while not (tmp_path / awaited).exists():
                assert process.poll() is None
                time.sleep(0.002)
            process.kill()
    assert "Resuming after step" in run_cli(*command).err
    assert (tmp_path / "model.clue").read_bytes() == (unbroken / "model.clue").read_bytes()


def fill_the_disk(schedule, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail)


def spoil_a_weight(schedule, monkeypatch):
    schedule.model.classify.bias.assign(np.full(3, np.nan))


@pytest.mark.parametrize(
    ("mishap", "message"),
    [(fill_the_disk, "No space left"), (spoil_a_weight, "no longer a number.*step 28 is kept")],
)
def test_a_mishap_is_named_and_leaves_the_best_model_whole(
    toy_csv, tmp_path, monkeypatch, mishap, message
):
    best = []

    def strike(schedule):
        best.append((tmp_path / "model.clue").read_bytes())
        mishap(schedule, monkeypatch)

    after_step(31, strike, monkeypatch)
    with pytest.raises(clue_tf.ClueError, match=message):
        clue_tf.train(toy_csv, out=tmp_path, **SETTINGS)
    assert [(tmp_path / "model.clue").read_bytes()] == best
    assert not list(tmp_path.glob(".*"))
