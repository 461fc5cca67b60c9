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
    runs = {
        "plain": [toy_csv, "--test", write_toy_csv(folder / "test.csv", 45, seed=1)],
        "small budget": [few, "--max-size=4KiB", "--set=refinements=1"],
        "large budget": [few, "--max-size=3MiB", "--set=refinements=1"],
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


@pytest.mark.parametrize(("effort", "refit_steps"), [("normal", 2), ("best", 8)])
def test_normal_refits_briefly_and_best_trains_afresh(
    encoder, tmp_path, monkeypatch, effort, refit_steps
):
    fits = []

    def on_train_begin(schedule, logs=None):
        _, weights = schedule.model.for_runtime()
        of_encoder = [np.array(x) for name, x in weights.items() if name.startswith("encoder.1.")]
        fits.append((schedule, int(schedule.model.optimizer.iterations), of_encoder))

    monkeypatch.setattr(Schedule, "on_train_begin", on_train_begin)
    settings = {"model": "clue-baseline", "encoder": encoder, "max_steps": 7, "eval_every": 7}
    with eagerly():
        clue_tf.train(
            table_of(toy_rows(60)), effort=effort, baseline=False, out=tmp_path, **settings
        )
    (first, _, published), (refit, steps_before, weights) = fits
    assert (first.step, refit.step) == (7, refit_steps)
    is_afresh = effort == "best"
    assert steps_before == (0 if is_afresh else 7)
    assert published
    assert all(map(np.array_equal, weights, published)) == is_afresh


def test_the_frozen_encoders_score_does_not_depend_on_the_fine_tuning(encoder, tmp_path):
    def frozen_score(encoder_rate):
        settings = {"model": "clue-baseline", "encoder": encoder, "max_steps": 2, "eval_every": 2}
        settings |= {"encoder_rate": encoder_rate, "linear_path": False, "final_pass": False}
        rows, test = table_of(toy_rows(60)), table_of(toy_rows(150, seed=1))
        with eagerly():
            run = clue_tf.train(rows, test=test, out=tmp_path / str(encoder_rate), **settings)
        return metrics_of(run)["encoder"]["frozen_test_accuracy"]

    assert frozen_score(1) == frozen_score(1e-9)
