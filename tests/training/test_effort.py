"""What each `--effort` does with a small corpus and a pretrained encoder."""

import json
import subprocess
import sys

import numpy as np
import pytest

import clue_tf
from clue_tf.engine.schedule import Schedule
from tests.helpers import (
    metrics_of,
    run_cli,
    toy_rows,
    write_tagged_csv,
    write_toy_csv,
)
from tests.training.helpers import eagerly, table_of, write_rows

QUICK_RUNS = """
import json, sys
from clue_tf.cli import main
from clue_tf.plan import thresholds

thresholds.ENGLISH_ENCODER, runs = json.loads(sys.argv[1])
thresholds.DERIVED_TOKENS = (1000, 1000)
for arguments in runs:
    try:
        main(["train", "--effort=quick", *arguments])
    except SystemExit as stop:
        assert not stop.code, arguments
    assert not {"tensorflow", "keras"} & sys.modules.keys(), arguments
"""


@pytest.fixture(scope="module")
def quick(tmp_path_factory, toy_csv, encoder):
    """A folder of runs from one process, which has checked that none imported TensorFlow."""
    folder = tmp_path_factory.mktemp("quick")
    unlabelled = [(text, "") for text, _ in toy_rows(50, seed=1)]
    few = write_toy_csv(folder / "few.csv", 60)
    quicker = ["--set=refinements=1", "--set=cross_validate=false", "--no-baseline"]
    runs = {
        "plain": [toy_csv, "--test", write_toy_csv(folder / "test.csv", 45, seed=1)],
        "small budget": [few, "--max-size=4KiB", *quicker],
        "large budget": [few, "--max-size=3MiB", *quicker],
        "unlabelled": [write_rows(folder / "some.csv", [*toy_rows(60), *unlabelled])],
        "several labels": [write_tagged_csv(folder / "tags.csv")],
    }
    commands = [[*map(str, each), "--out", str(folder / name)] for name, each in runs.items()]
    program = [sys.executable, "-c", QUICK_RUNS, json.dumps([str(encoder), commands])]
    result = subprocess.run(program, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return folder


def test_quick_is_the_frozen_encoder_and_the_linear_path(quick):
    assert [part.kind for part in clue_tf.load(quick / "plain").saved.parts] == ["frozen", "linear"]
    metrics = metrics_of(quick / "plain")
    assert metrics["encoder"]["trained_layers"] == 0
    assert metrics["test_accuracy"] > 0.9
    assert metrics["cross_validated"]["rows"] == 240


def test_quick_keeps_to_a_budget(quick):
    assert metrics_of(quick / "small budget")["model_bytes"] <= 4096
    tried = [each["model"] for each in metrics_of(quick / "large budget")["candidates"]]
    assert sorted(name.split()[0] for name in tried) == ["compact-me", "frozen-encoder"]


def test_quick_learns_from_unlabelled_rows_and_from_several_labels(quick):
    assert metrics_of(quick / "unlabelled")["pseudo_labelled_rows"] >= 35
    [answer] = clue_tf.load(quick / "several labels").predict(["apple plum the rain snow"])
    assert sorted(answer) == ["fruit", "weather"]


def test_a_quick_run_is_explained(quick):
    found = clue_tf.load(quick / "plain").explain("some more rain today")
    assert (found.label, found.tokens[found.scores.argmax()]) == ("weather", "rain")


@pytest.mark.slow
def test_a_quick_run_is_reported(quick):
    result = run_cli("report", quick / "plain")
    assert result.code == 0, result.err
    assert "frozen-encoder" in (quick / "plain" / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_a_quick_run_is_exported(quick, tmp_path):
    # An export checks that it answers as the model does.
    result = run_cli("export", quick / "plain", "--format=onnx", "--out", tmp_path)
    assert result.code == 0, result.err
    assert [*tmp_path.glob("*.onnx")]


def test_the_refit_goes_on_briefly_from_the_fine_tuned_layers(encoder, tmp_path, monkeypatch):
    fits = []

    def on_train_begin(schedule, logs=None):
        network = schedule.model
        of_last_layer = {id(weight) for weight in network.classify.weights}
        others = [x.numpy() for x in network.trainable_weights if id(x) not in of_last_layer]
        fits.append((schedule, int(schedule.model.optimizer.iterations), others))

    monkeypatch.setattr(Schedule, "on_train_begin", on_train_begin)
    settings = {"model": "clue-baseline", "encoder": encoder, "max_steps": 3, "eval_every": 3}
    settings |= {"linear_path": False, "weight_bits": None}
    with eagerly():
        clue_tf.train(table_of(toy_rows(60)), baseline=False, out=tmp_path, **settings)
    (first, _, at_first), (refit, steps_before, weights) = fits
    assert (first.step, steps_before, refit.step) == (3, 3, 1)
    assert not all(map(np.array_equal, weights, at_first))


def test_the_frozen_encoders_score_is_that_of_the_published_layers(encoder, tmp_path):
    rows, test = table_of(toy_rows(60)), table_of(toy_rows(150, seed=1))
    settings = {"test": test, "encoder": encoder, "linear_path": False, "final_pass": False}
    frozen = clue_tf.train(rows, effort="quick", weight_bits=None, out=tmp_path / "a", **settings)
    # This rate ruins the layers in one step.
    settings |= {"model": "clue-baseline", "max_steps": 2, "eval_every": 2, "encoder_rate": 1}
    with eagerly():
        tuned = clue_tf.train(rows, out=tmp_path / "b", **settings)
    expected = pytest.approx(metrics_of(frozen)["test_accuracy"], abs=0.03)
    assert metrics_of(tuned)["encoder"]["frozen_test_accuracy"] == expected
