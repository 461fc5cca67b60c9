"""The frozen encoder that a large corpus gets beside its LSTM, if the holdout shows a gain."""

import json

import pytest
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.plan import thresholds
from tests.helpers import exported_graph, run_cli
from tests.training.helpers import BRIEF, eagerly

# Two steps leave the LSTM weak, so the encoder has much to add.
SETTINGS = BRIEF | {"model": "clue-baseline", "linear_path": False}
TEXTS = ["rain and snow", "plum " * 300, ""]


def kinds_of(run):
    return [part.kind for part in clue_tf.load(run).saved.parts]


@pytest.mark.slow
def test_one_that_helps_is_kept_exported_and_carried_over(toy_csv, topical_encoder, tmp_path):
    with eagerly():
        run = clue_tf.train(toy_csv, frozen_encoder=topical_encoder, out=tmp_path / "a", **SETTINGS)
        again = clue_tf.train(toy_csv, start=run, max_steps=2, baseline=False, out=tmp_path / "b")
    assert kinds_of(run) == kinds_of(again) == ["clue", "frozen"]
    assert json.loads((run / "metrics.json").read_text())["holdout_accuracy"] > 0.9
    assert run_cli("report", run, "--time-limit=0.000001s").code == 0
    assert run_cli("export", run, "--format=keras", "--out", tmp_path / "keras").code == 0
    model, exported = clue_tf.load(run), exported_graph("keras", tmp_path / "keras")
    assert_allclose(exported(model.encode(TEXTS)), model.predict_proba(TEXTS), atol=2e-4)


def test_one_that_gains_too_little_is_left_out(toy_csv, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "GAIN_OF_AN_OPTIONAL_PART", 1)
    with eagerly():
        run = clue_tf.train(toy_csv, frozen_encoder=encoder, out=tmp_path, **SETTINGS)
    assert kinds_of(run) == ["clue"]
    assert "encoder" not in json.loads((run / "metrics.json").read_text())
