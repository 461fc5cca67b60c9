"""A threshold's scores: class by class, and the same in `evaluate`, the report and its plot."""

import json
import random
import re
import shutil

import numpy as np
import pytest
from bs4 import BeautifulSoup

import clue_tf
from clue_tf import plots
from clue_tf.confidence import Confidence
from clue_tf.report import findings
from clue_tf.runs.finished import FinishedRun
from clue_tf.tasks import MULTI_LABEL
from clue_tf.tasks.abstention import Abstention, never_given
from clue_tf.tasks.partial_label import PartialLabel
from tests.helpers import run_cli, tagged_rows, toy_rows, write_csv, write_toy_csv

NO_PLOTS = "--time-limit=0.000001s"


def test_each_class_has_its_answered_rows_its_precision_and_its_recall():
    truth = [["common"]] * 3 + [["rare"]] * 3
    candidates = [{"common": 0.9}, {"common": 0.8}, {"common": 0.6}]
    candidates += [{"common": 0.9}, {"rare": 0.99}, {"rare": 0.5}]
    found = Abstention(truth, candidates, [True] * 4 + [False, True]).at(0.8)
    assert (found["coverage"], found["precision"]) == (0.5, 2 / 3)
    keys = ("rows", "answered", "given", "precision", "recall")
    classes = {
        name: [of[key] for key in keys] for name, of in found["classes_at_threshold"].items()
    }
    assert classes == {"common": [3, 2, 3, 2 / 3, 2 / 3], "rare": [3, 1, 0, None, 0]}
    assert never_given(found) == ["rare"]


def test_an_unknown_label_answers_a_row_but_is_neither_right_nor_wrong():
    truth = [PartialLabel("a", frozenset("a"))] * 2
    found = Abstention(truth, [{"a": 0.9, "b": 0.9}, {"b": 0.9}], [True, True]).at(0.5)
    assert (found["coverage"], found["precision"]) == (1, 1)


def test_evaluate_and_the_report_name_a_class_that_is_never_given(tmp_path):
    rows = [row for row in toy_rows(60, seed=1) if row[1] != "weather"]
    rows += [("qzx vvk", "weather")] * 5
    test = write_csv(tmp_path / "test.csv", [("text", "label"), *rows])
    train = write_toy_csv(tmp_path / "train.csv")
    run = clue_tf.train(train, test=test, out=tmp_path / "run", model="tfidf-linear")
    shown = run_cli("evaluate", run, test, "--threshold=0.6").out
    assert re.search(r"weather +5 +0 +0 +- +0% \(0-44\)", shown)
    assert "Never given at this threshold: 'weather'" in shown
    found = json.loads(run_cli("evaluate", run, test, "--min-precision=0.5", "--json").out)
    assert found["classes_at_threshold"]["weather"]["answered"] == 0

    assert run_cli("report", run, NO_PLOTS).code == 0
    page = BeautifulSoup((run / "report.html").read_text("utf-8"), "html.parser")
    weakest = page.select("#threshold-classes details[open] tr")[1]
    assert weakest.text.split() == ["weather", "5", "0", "never", "-", "0%", "(0-44)"]
    assert "never gives 1 of the classes" in page.find(id="steps").text


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    """A run with a few wrong labels, whose lowest threshold is under 0.05, and its test file."""
    folder, rng = tmp_path_factory.mktemp("tagged"), random.Random(0)
    for name, seed in (("train", 0), ("test", 1)):
        rows = [
            (text, json.dumps(labels + ["odd"] * (rng.random() < 0.03)))
            for text, labels in tagged_rows(600, seed)
        ]
        write_csv(folder / f"{name}.csv", [("text", "labels"), *rows])
    test = folder / "test.csv"
    return clue_tf.train(
        folder / "train.csv", test=test, out=folder / "run", model="tfidf-linear"
    ), test


def test_the_reports_table_its_plot_and_evaluate_agree_at_low_thresholds_too(tagged):
    run, test = tagged
    table = findings.thresholds(FinishedRun(run))
    assert table[0].threshold < 0.05
    curve = plots.precision_coverage(run).lines[0].get_xydata()
    for row in table[:4]:
        found = json.loads(
            run_cli("evaluate", run, test, f"--threshold={row.threshold}", "--json").out
        )
        point = [found["coverage"], found["precision"]]
        # A run keeps six decimals of a probability, so a label may fall on the other side.
        assert [row.scores["coverage"], row.scores["precision"]] == pytest.approx(point, abs=2e-3)
        assert np.abs(curve - point).max(axis=1).min() < 2e-3


def test_a_run_that_kept_no_low_probabilities_shows_no_scores_for_them(tagged, tmp_path):
    run = shutil.copytree(tagged[0], tmp_path / "run")
    records = [json.loads(line) for line in (run / "test.jsonl").read_text().splitlines()]
    for record in records:
        del record["least_probability"]
    (run / "test.jsonl").write_text("\n".join(map(json.dumps, records)))
    table = findings.thresholds(FinishedRun(run))
    assert [row.scores is None for row in table] == [row.threshold < 0.05 for row in table]
    assert run_cli("report", run, NO_PLOTS).code == 0
    assert "kept no probabilities so low" in (run / "report.html").read_text("utf-8")


def test_a_runs_records_keep_which_labels_are_unknown(tagged, tmp_path):
    run = shutil.copytree(tagged[0], tmp_path / "run")
    labels = [PartialLabel("a", frozenset("a")), PartialLabel("a", frozenset("ab"))]
    records = MULTI_LABEL.records(labels, np.full((2, 2), 0.9), ["a", "b"], Confidence())
    lines = (json.dumps(record | {"text": "some text"}) for record in records)
    (run / "test.jsonl").write_text("\n".join(lines))
    finished = FinishedRun(run)
    assert finished.answers["right"].tolist() == [True, False]
    assert finished.decisions[["place", "about"]].values.tolist() == [[0, "a"], [1, "a"], [1, "b"]]
    assert finished.abstention.at(0.5)["precision"] == 2 / 3
