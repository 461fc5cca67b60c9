"""Whole runs: through `fit` as a researcher calls it, and through the trainer."""

import json
import os
import subprocess
from types import SimpleNamespace

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.config import Config
from clue_tf.engine import devices
from clue_tf.engine.schedule import Schedule
from clue_tf.runs.recorder import Recorder
from clue_tf.startup import start_tensorflow
from clue_tf.training import trainer
from tests.helpers import every_network

NETWORK_ALONE = {"linear_path": False, "rate_decay": False, "weight_bits": None}


def train(data, folder, **settings):
    return trainer.train(data.corpus, data.corpus.config_for(**settings), Recorder(folder))[1]


@pytest.mark.parametrize(
    ("name", "settings"),
    [*every_network({}), ("clue-cvae", {"embedding": "me", "word_clusters": 8})],
)
def test_a_researcher_can_call_fit(toy_data, name, settings):
    is_deep = name.startswith(("transformer", "tmn", "text-level"))
    settings = settings | ({"learning_rate": 5e-3} if is_deep else {})
    network = clue_tf.build_model(name, toy_data, num_clusters=8, own_words=5, **settings)
    holdout = toy_data.holdout if name == "clue-cvae" else None  # tracing it takes seconds
    history = network.fit(toy_data.train, validation_data=holdout, epochs=8, verbose=0).history
    assert history["accuracy" if holdout is None else "val_accuracy"][-1] > 0.9


def test_a_model_takes_its_own_recipe_under_the_users_settings(toy_data):
    config = toy_data.corpus.config_for(model="compact-ce", hidden_units=9)
    assert (config.clip_norm, config.width, config.hidden_units) == (10, 12, 9)
    assert config.max_words == toy_data.corpus.config.max_words


def test_a_data_setting_cannot_change_after_prepare(toy_data):
    with pytest.raises(clue_tf.ClueError, match="min_count shapes the data"):
        clue_tf.build_model("clue-cvae", toy_data, min_count=3)


@pytest.mark.parametrize("model", [pytest.param("clue-cvae", marks=pytest.mark.slow), "compact-me"])
def test_the_same_seed_gives_the_same_file(toy_data, tmp_path, model):
    for name in ("first", "again"):
        train(toy_data, tmp_path / name, model=model, seed=7, max_steps=20)
    first, again = ((tmp_path / name / "model.clue").read_bytes() for name in ("first", "again"))
    assert first == again
    starts = (clue_tf.build_model(model, toy_data, seed=seed).classify.kernel for seed in (7, 8))
    assert not np.allclose(*starts)


def test_the_run_folder_records_the_run(toy_run):
    metrics = json.loads((toy_run.folder / "metrics.json").read_text())
    assert metrics["holdout_accuracy"] > 0.9
    assert metrics["test_accuracy"] > 0.9
    assert metrics["model_bytes"] == (toy_run.folder / "model.clue").stat().st_size

    assert not list(toy_run.folder.glob(".*"))

    split = np.load(toy_run.folder / "split.npz")
    assert sorted([*split["train"], *split["holdout"]]) == list(range(240))
    assert metrics["train_rows"] == len(split["train"])

    history = pd.read_csv(toy_run.folder / "history.csv")
    assert list(history["step"]) == [20, 40, 60]
    terms = history[["classification_loss", "cluster_loss", "reconstruction_loss", "kl_loss"]]
    assert_allclose(terms @ [1, 1, 1, Config().lambda_kl], history["loss"], rtol=1e-4)

    answers = pd.read_json(toy_run.folder / "test.jsonl", lines=True)
    assert (answers["label"] == answers["predicted"]).mean() == metrics["test_accuracy"]

    config = json.loads((toy_run.folder / "config.json").read_text())
    assert (config["num_clusters"], config["xla"], config["precision"]) == (3, False, "float32")


def test_the_best_checkpoint_is_kept_when_training_gets_worse(toy_data, tmp_path, monkeypatch):
    def spoil_after_40_steps(schedule, batch, logs=None):
        if schedule.step >= 40:
            schedule.model.optimizer.learning_rate = 0.0
            schedule.model.classify.bias.assign([50, 0, 0])

    monkeypatch.setattr(Schedule, "on_train_batch_begin", spoil_after_40_steps)
    metrics = train(toy_data, tmp_path, max_steps=500, patience=2, **NETWORK_ALONE)
    scores = pd.read_csv(tmp_path / "history.csv")["holdout_accuracy"]
    assert scores.iloc[-1] < 0.5 < metrics["holdout_accuracy"] == pytest.approx(scores.max())
    assert keras.saving.load_model(tmp_path / "network.keras").classify.bias[0] < 50
    assert metrics["stopped_by"] == "patience"
    assert metrics["best_step"] <= 40 < metrics["steps"] <= 80


def test_a_time_limit_still_leaves_a_model(toy_data, tmp_path):
    metrics = train(toy_data, tmp_path, time_limit=1e-6)
    assert (metrics["stopped_by"], metrics["steps"]) == ("time_limit", 1)
    assert clue_tf.load(tmp_path).labels == toy_data.labels


@pytest.mark.parametrize(
    ("gpu", "asked", "xla"),
    [(None, None, False), (None, True, True), ({}, None, True), ({}, False, False)],
)
def test_xla_follows_the_device_unless_it_is_set(gpu, asked, xla, monkeypatch):
    monkeypatch.setattr(devices, "_gpu_details", lambda: gpu)
    assert devices.fitted_to_device(Config(xla=asked)).xla is xla


@pytest.mark.parametrize(
    ("vendor", "driver_lists", "warns"),
    [("0x10de", b"", True), ("0x8086", b"GPU 0: T4", True), ("0x8086", b"", False)],
)
def test_an_unused_nvidia_card_is_pointed_out(
    vendor, driver_lists, warns, tmp_path, monkeypatch, caplog
):
    assert devices.device_name() == "CPU"  # also starts TensorFlow while the cards are hidden
    (tmp_path / "slot").mkdir()
    (tmp_path / "slot" / "vendor").write_text(f"{vendor}\n")
    (tmp_path / "slot" / "class").write_text("0x030200\n")
    monkeypatch.setattr(devices, "_PCI_DEVICES", tmp_path)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=driver_lists))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    devices.warn_of_unused_card()
    assert ("make install GPU=1" in caplog.text) is warns


def test_a_gpus_memory_grows_as_it_is_needed(monkeypatch):
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH", raising=False)
    start_tensorflow()
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"


def test_the_memory_is_known_without_posix(monkeypatch):
    monkeypatch.delattr(os, "sysconf")
    with pytest.raises(clue_tf.ClueError, match="this machine has"):
        devices.check_memory("It", 2**60, "")
