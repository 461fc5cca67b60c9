"""`--dry-run` shows a run's plan, and `--resume` follows the one that the run stored."""

import json
import os
import shutil
import signal

import joblib
import pytest

from clue_tf.plan import thresholds
from tests.helpers import metrics_of, run_cli, run_without_tensorflow, when_logged, write_toy_csv

SVM = ("--model=tfidf-linear", "--set=min_count=2", "--set=holdout=0.2")


def read(file):
    return json.loads(file.read_text())


@pytest.fixture(scope="module")
def stopped_once(toy_csv, tmp_path_factory):
    out = tmp_path_factory.mktemp("stopped")
    with when_logged("Refitting", lambda: os.kill(os.getpid(), signal.SIGTERM)):
        assert run_cli("train", toy_csv, *SVM, "--out", out).code == 130
    return out


@pytest.fixture
def stopped(stopped_once, tmp_path):
    """The folder of a run that SIGTERM has stopped."""
    return shutil.copytree(stopped_once, tmp_path / "run")


def test_a_dry_run_writes_nothing_and_needs_no_tensorflow(toy_csv, encoder, stopped, tmp_path):
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
    command = ["train", toy_csv, "--dry-run", "--out", tmp_path / "new"]
    lines, as_json, several, resumed = run_without_tensorflow(
        [*command, "--vectors=none"],
        [*command, "--encoder", encoder, "--json"],
        [*command, "--vectors=none", "--set=replicas=2"],
        ["train", toy_csv, "--dry-run", "--json", "--out", stopped, "--resume"],
    )
    assert "with the LSTM, since" in lines.out
    plan = json.loads(as_json.out)
    assert (plan["settings"]["trained_layers"], "trained_layers" in plan["reasons"]) == (2, True)
    assert several.code == 0
    assert json.loads(resumed.out)["settings"]["min_count"] == 2
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")} == before


def test_json_is_refused_without_a_dry_run(toy_csv, tmp_path):
    assert "--json shows the plan" in run_cli("train", toy_csv, "--json", "--out", tmp_path).err


@pytest.mark.usefixtures("hub")
def test_a_machine_with_other_cores_follows_the_stored_plan(toy_csv, tmp_path, monkeypatch):
    # In so short a time, only a machine with many cores can afford the encoder.
    monkeypatch.setattr(thresholds, "MINUTES", 1e-6)
    command = ("train", toy_csv, "--effort=quick", "--out", tmp_path / "run")
    monkeypatch.setattr(joblib, "cpu_count", lambda: 200)
    with when_logged("Fitting"):
        assert run_cli(*command).code == 130
    stored = read(tmp_path / "run" / "plan.json")

    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)
    assert "Train tfidf-linear" in run_cli(*command, "--dry-run").out
    assert run_cli(*command, "--resume").code == 0
    assert read(tmp_path / "run" / "config.json")["model"] == "frozen-encoder"
    assert read(tmp_path / "run" / "plan.json") == stored


@pytest.mark.parametrize(
    "named", [(), SVM, ("--set=holdout=.20", "--seed=0", "--set=dropout=auto")], ids=str
)
def test_settings_that_are_left_out_or_the_same_keep_their_values(toy_csv, stopped, named):
    result = run_cli("train", toy_csv, *named, "--out", stopped, "--resume")
    assert result.code == 0, result.err
    config = read(stopped / "config.json")
    assert (config["model"], config["min_count"], config["holdout"]) == ("tfidf-linear", 2, 0.2)


def test_other_settings_rows_or_models_are_refused(toy_csv, stopped, tmp_path):
    def refusal(*arguments):
        result = run_cli("train", *arguments, "--out", stopped, "--resume")
        assert result.code == 2
        return result.err

    other = write_toy_csv(tmp_path / "other.csv", seed=1)
    assert "other settings (seed, min_count)" in refusal(toy_csv, "--seed=1", "--set=min_count=3")
    assert "other data" in refusal(other)
    assert "other data" in refusal(other, "--dry-run")
    assert "other data" in refusal(toy_csv, "--test", other)
    assert run_cli("train", other, *SVM, "--out", tmp_path / "first").code == 0
    assert "another --from" in refusal(toy_csv, "--from", tmp_path / "first")


def test_the_devices_may_change_on_the_way(toy_csv, tmp_path):
    command = ("train", toy_csv, "--model=textcnn", "--vectors=none", "--out", tmp_path)
    for options, xla in (
        (["--set=xla=true"], True),
        (["--resume", "--set=xla=false"], False),
        (["--resume"], False),
    ):
        with when_logged("Training textcnn"):
            assert run_cli(*command, *options).code == 130
        assert read(tmp_path / "config.json")["xla"] is xla


def test_the_baseline_may_be_dropped_on_the_way(toy_csv, encoder, tmp_path):
    command = ("train", toy_csv, "--effort=quick", "--encoder", encoder, "--out", tmp_path)
    with when_logged("Fitting"):
        assert run_cli(*command).code == 130
    assert read(tmp_path / "plan.json")["baseline"]
    assert run_cli(*command, "--resume", "--no-baseline").code == 0
    assert "baseline" not in metrics_of(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plan_format": 2, "stages": []}, "from a newer clue_tf"),
        ({"plan_format": "one"}, "plan.json is damaged"),
        ({"candidates": []}, "plan.json is damaged at candidates"),
        ({"candidates": [{"config": {"width": -1}}]}, "damaged at candidates.0.config.width"),
    ],
)
def test_a_newer_or_damaged_plan_is_named(toy_csv, stopped, change, message):
    (stopped / "plan.json").write_text(json.dumps(read(stopped / "plan.json") | change))
    result = run_cli("train", toy_csv, "--out", stopped, "--resume")
    assert (result.code, message in result.err) == (2, True), result.err


def test_a_plan_that_is_cut_short_is_named_and_can_be_overwritten(toy_csv, stopped):
    (stopped / "plan.json").write_text((stopped / "plan.json").read_text()[:200])
    command = ("train", toy_csv, *SVM, "--out", stopped)
    assert f"Cannot read {stopped / 'plan.json'}" in run_cli(*command, "--resume").err
    assert run_cli(*command, "--overwrite").code == 0
