"""What `clue-tf train` says when it is done."""

import csv
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import clue_tf
from clue_tf.cli.summary import command_line, summarise
from clue_tf.metrics import class_scores
from tests.helpers import PROGRAM, RELEASED, metrics_of, run_cli, toy_rows, write_csv

BASELINE = {"test_accuracy": 0.5, "test_macro_f1": 0.5, "model_bytes": 9000}
BETTER_BASELINE = BASELINE | {"test_accuracy": 0.95}
DEFAULT_MODEL = {"model": "clue-cvae", "effort": "normal"}


@pytest.fixture
def summary_with(tmp_path, capsys):
    """The summary of a run with 90% on 200 test rows, after changes to its metrics and settings."""

    def summary(metrics=None, config=None):
        run = shutil.copytree(RELEASED / "1/runs/clue-cvae", tmp_path / "run", dirs_exist_ok=True)
        scores = {"test_rows": 200, "test_accuracy": 0.9, "test_macro_f1": 0.9}
        changes = {"metrics": scores | {"baseline": BASELINE} | (metrics or {}), "config": config}
        for name, changed in changes.items():
            file = run / f"{name}.json"
            file.write_text(json.dumps(json.loads(file.read_text()) | (changed or {})))
        summarise(run)
        return capsys.readouterr().out

    return summary


def commands_in(summary):
    return [line.strip() for line in summary.partition("Next:")[2].splitlines() if line[:1] == " "]


def test_it_says_how_good_and_how_sure_then_against_what_then_what_next(summary_with):
    teacher = {"file": "big.clue", "test_accuracy": 0.93, "may_know_holdout": False}
    summary = summary_with({"encoder": {"frozen_test_accuracy": 0.88}, "teacher": teacher})
    parts = [
        "Test accuracy 90% (95% interval 85 to 94) on 200 rows.",
        "the accuracy of the baseline, tfidf-linear, is 50% (43-57)",
        "wins by 40 points",
        "the frozen encoder's accuracy is 88% (82-92)",
        "ahead of the frozen encoder, which may be chance",
        "the teacher's accuracy is 93% (88-96)",
        "Next:",
    ]
    assert summary.strip().startswith(parts[0])
    assert sorted(parts, key=summary.index) == parts
    assert not re.search("Read |centroid|NMI|calibration|step", summary)


@pytest.mark.parametrize(
    ("metrics", "config", "flags"),
    [
        ({}, {}, []),
        ({}, DEFAULT_MODEL, ["--effort best"]),
        ({}, {"model": "frozen-encoder", "effort": "quick"}, ["--effort normal", "--effort best"]),
        ({}, DEFAULT_MODEL | {"effort": "best"}, []),
        ({}, DEFAULT_MODEL | {"model": "textcnn"}, []),
        ({"test_accuracy": 1}, DEFAULT_MODEL, []),
        ({"stopped_by": "time_limit"}, DEFAULT_MODEL, ["--time-limit may"]),
        ({"baseline": BETTER_BASELINE}, {}, ["--model tfidf-linear"]),
        ({"baseline": BETTER_BASELINE}, {"max_size": 8000}, []),
    ],
)
def test_the_advice_follows_from_the_run(summary_with, metrics, config, flags):
    assert re.findall(r"--[\w-]+ [\w-]+", summary_with(metrics, config)) == flags


def test_of_many_classes_only_the_weakest_are_listed(summary_with):
    classes = {f"c{n}": class_scores(10, 10, 10) for n in range(150)}
    classes |= {"c70": class_scores(5, 10, 10), "c90": class_scores(2, 10, 10)}
    summary = summary_with({"test_classes": classes})
    assert "The 5 weakest of the 150 classes" in summary
    assert re.findall(r"(?m)^c\d+", summary) == ["c90", "c70", "c0", "c1", "c2"]
    assert "Label more texts of 'c90', 'c70'," in summary


def test_its_commands_work_when_pasted_and_the_audit_reads_as_training_did(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(label, text, "other") for text, label in toy_rows(60)]
    write_csv(Path("it's a.csv"), rows[:30])
    write_csv(Path("b.csv"), [*rows[30:], ("weather", rows[0][1], "other")])
    reading = ["--no-header", "--text-column=2", "--label-column=1", "--label-map=sport=a game"]
    options = [*reading, "--model=tfidf-linear", "--out=my run"]
    summary = run_cli("train", "it's a.csv", "b.csv", *options).out
    assert "1 text has conflicting labels" in summary
    assert "name it with --test" in summary

    audit, report, predict = commands_in(summary)
    start = len(shlex.split(command_line()))
    audited = run_cli(*shlex.split(audit)[start:], "--encoder=lstm")
    labels = [row["label"] for row in csv.DictReader(io.StringIO(audited.out))]
    assert (len(labels), {*labels}) == (61, {"fruit", "a game", "weather"})
    assert run_cli(*shlex.split(report)[start:], "--time-limit=0.001s").code == 0
    assert "a text to classify," in subprocess.check_output(predict, shell=True, text=True)


def test_no_command_names_a_data_frame(tmp_path, capsys):
    rows = [*toy_rows(30)]
    frame = pd.DataFrame([*rows, (rows[0][0], "weather")], columns=["text", "label"])
    summarise(clue_tf.train(frame, out=tmp_path, model="tfidf-linear"))
    summary = capsys.readouterr().out
    assert "conflicting labels" in summary
    assert "DataFrame" not in summary


def test_a_command_starts_as_this_process_was_started(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    monkeypatch.setattr(sys, "argv", [PROGRAM])
    assert shlex.split(command_line("info")) == [PROGRAM, "info"]
    monkeypatch.setenv("PATH", str(Path(PROGRAM).parent))
    assert command_line("info", "a b") == "clue-tf info 'a b'"
    monkeypatch.setattr(sys, "argv", ["clue_tf/__main__.py"])
    assert command_line("info") == f"{Path(sys.executable).name} -m clue_tf info"


@pytest.mark.parametrize(
    "run",
    [file.parent for file in sorted(RELEASED.rglob("metrics.json"))],
    ids=lambda run: str(run.relative_to(RELEASED)),
)
def test_every_run_of_an_earlier_release_is_summarised(run, capsys):
    summarise(run)
    headline = capsys.readouterr().out.strip().splitlines()[0]
    rows = metrics_of(run).get("test_rows", metrics_of(run)["holdout_rows"])
    assert re.search(rf"\d+% \(95% interval (about )?\d+ to \d+\) on {rows} rows", headline)
