"""Whole runs of a network."""

import json
import os

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.config import Config
from clue_tf.engine import devices
from clue_tf.settings import NetworkSettings
from clue_tf.startup import start_tensorflow
from tests.helpers import TINY, metrics_of
from tests.training.helpers import BRIEF, eagerly


def test_the_same_seed_gives_the_same_file(toy_csv, toy_data, tmp_path):
    with eagerly():
        first, again = (
            clue_tf.train(toy_csv, out=tmp_path / name, model="compact-me", seed=7, **BRIEF)
            for name in ("first", "again")
        )
    assert (first / "model.clue").read_bytes() == (again / "model.clue").read_bytes()
    networks = (clue_tf.build_model("clue-cvae", toy_data, seed=seed) for seed in (7, 8))
    assert not np.allclose(*(network.classify.kernel for network in networks))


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
    names = ("classification", "cluster", "reconstruction", "alignment", "kl")
    terms = history[[f"{name}_loss" for name in names]]
    assert_allclose(terms @ [1, 1, 1, 1, Config().lambda_kl], history["loss"], rtol=1e-4)

    answers = pd.read_json(toy_run.folder / "test.jsonl", lines=True)
    assert (answers["label"] == answers["predicted"]).mean() == metrics["test_accuracy"]

    config = json.loads((toy_run.folder / "config.json").read_text())
    assert (config["num_clusters"], config["xla"], config["precision"]) == (3, False, "float32")


def test_the_best_checkpoint_is_kept_when_training_gets_worse(toy_csv, tmp_path):
    class SpoilAfter40Steps(keras.callbacks.Callback):
        def on_train_batch_begin(self, batch, logs):
            if int(self.model.optimizer.iterations) >= 40:
                self.model.optimizer.learning_rate = 0.0
                self.model.classify.bias.assign([50, 0, 0])

    settings = TINY | {"model": "compact-se", "max_steps": 500, "patience": 2, "baseline": False}
    run = clue_tf.train(toy_csv, out=tmp_path, callbacks=[SpoilAfter40Steps()], **settings)
    metrics, scores = metrics_of(run), pd.read_csv(run / "history.csv")["holdout_accuracy"]
    assert scores.iloc[-1] < 0.5 < metrics["holdout_accuracy"] == pytest.approx(scores.max())
    assert keras.saving.load_model(run / "network.keras").classify.bias[0] < 50
    assert metrics["stopped_by"] == "patience"
    assert metrics["best_step"] <= 40 < metrics["steps"] <= 80


@pytest.mark.parametrize("has_card", [True, False])
def test_an_unused_nvidia_card_is_pointed_out(has_card, monkeypatch, caplog):
    # This also starts TensorFlow while the cards are hidden.
    assert devices.announce_device(NetworkSettings()) == "CPU"
    monkeypatch.setattr(devices, "has_nvidia_card", lambda: has_card)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    devices.announce_device(NetworkSettings())
    assert ("make install GPU=1" in caplog.text) is has_card


def test_a_gpus_memory_grows_as_it_is_needed(monkeypatch):
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH", raising=False)
    start_tensorflow()
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
