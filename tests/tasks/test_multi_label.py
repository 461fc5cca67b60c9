"""What is particular to texts with several labels."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score

import clue_tf
from clue_tf import ClueClassifier
from clue_tf.confidence import Confidence
from clue_tf.datasets.corpus import Columns, Rows
from clue_tf.datasets.splits import split_rows
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.tasks import MULTI_LABEL
from tests.engine.test_resume import AfterStep
from tests.helpers import (
    GRAPH_FORMATS,
    PROGRAM,
    TINY,
    TOPICS,
    exported_graph,
    run_cli,
    tagged_rows,
    write_csv,
    write_tagged_csv,
)

TEXTS, LABELS = map(list, zip(*tagged_rows(150), strict=True))
MATRIX = np.array([[name in labels for name in TOPICS] for labels in LABELS], int)
ASKED = ["rain snow plum pear", "the more", "goal medal today"]
ANSWERS = [["fruit", "weather"], [], ["sport"]]
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_tagged_csv(tmp_path_factory.mktemp("tagged") / "tagged.csv")


@pytest.fixture(scope="module")
def run(data):
    options = {"max_size": "2KiB", "vectors": "none", "time_limit": 1e-3}
    return clue_tf.train(data, out=data.with_name("run"), **options)


@pytest.fixture
def asked(tmp_path):
    return write_csv(tmp_path / "asked.csv", [["text"], *zip(ASKED)])


def test_it_gives_lists_and_independent_probabilities(run):
    model = clue_tf.load(run)
    assert [sorted(labels) for labels in model.predict(ASKED)] == ANSWERS
    assert model.predict_proba(ASKED).sum(axis=1).round().tolist() == [2, 0, 1]
    assert model.predict([]) == []
    found = model.explain(ASKED[0], "fruit")
    assert found.scores[2:].min() > np.abs(found.scores[:2]).max()


def test_the_summary_compares_by_micro_f1(run, data):
    options = ["--resume", "--max-size=2KiB", "--vectors=none", "--time-limit=0.001"]
    out = run_cli("train", data, "--out", run, *options).out
    for part in ("Holdout micro F1", "the micro F1 of the baseline"):
        assert part in out


def test_predict_lists_the_labels_and_the_likeliest(run, asked):
    def lines(*options):
        out = run_cli("predict", run, asked, "--format=jsonl", *options).out
        return [*map(json.loads, out.splitlines())]

    both, none, _ = lines("--top-k=2")
    assert both["labels"] == [each["label"] for each in both["top"]]
    assert both["probabilities"] == sorted(both["probabilities"], reverse=True)
    assert (none["labels"], len(none["top"])) == ([], 2)
    assert [len(each["labels"]) for each in lines("--threshold=0")] == [3, 3, 3]
    assert [each["note"] for each in lines("--threshold=1")[1:2]] == ["abstained"]
    assert lines("--min-precision=0.9")[2]["labels"] == ["sport"]


def test_its_csv_is_a_source_again(tmp_path):
    names = {"fruit": '=a|"b", c', "sport": "01", "weather": "天気"}
    rows = ((text, json.dumps([names[x] for x in labels])) for text, labels in tagged_rows())
    data = write_csv(tmp_path / "a.csv", [("text", "tags"), *rows])
    run = clue_tf.train(data, out=tmp_path / "run", model="tfidf-linear")
    out = run_cli("predict", run, data, "--top-k=2").out
    assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(out)) for cell in row)
    (answers := tmp_path / "answers.csv").write_text(out, "utf-8")
    assert json.loads(run_cli("evaluate", run, answers, "--json").out)["accuracy"] == 1
    again = clue_tf.train(answers, out=tmp_path / "again", model="tfidf-linear")
    assert clue_tf.load(again).labels == sorted(names.values())


def test_evaluate_scores_at_the_threshold_given(run, data):
    found = json.loads(run_cli("evaluate", run, data, "--json", "--threshold=0").out)
    assert {each["recall"] for each in found["classes"].values()} == {1}
    texts, labels = zip(*tagged_rows(), strict=True)
    answered = np.array([*map(len, labels)])[clue_tf.load(run).in_scope(texts)]
    assert found["precision"] == pytest.approx(answered.mean() / 3)


def test_the_scores_are_scikit_learns():
    probabilities = np.random.default_rng(0).random(MATRIX.shape) * 0.7 + 0.3 * MATRIX
    labels = [[*LABELS[0], "unseen"], *LABELS[1:]]
    found = MULTI_LABEL.evaluate(labels, probabilities, [*TOPICS], Confidence())
    truth, given = np.c_[MATRIX, np.arange(150) == 0], np.c_[probabilities >= 0.5, np.zeros(150)]
    for average in ("micro", "macro"):
        assert found[f"{average}_f1"] == pytest.approx(f1_score(truth, given, average=average))
    assert found["precision_at_1"] == MATRIX[range(150), probabilities.argmax(axis=1)].mean()
    assert found["precision_at_5"] == pytest.approx(MATRIX.sum() / 150 / 5)
    assert found["classes"]["fruit"]["false_alarms"] == np.sum(given[:, 0] > truth[:, 0])
    assert found["classes"]["unseen"]["misses"] == 1


def test_an_svms_scores_are_calibrated_though_they_are_no_multiple_of_the_log_odds():
    rng = np.random.default_rng(0)
    chances = rng.beta(0.02, 2, (3000, 40))
    labels = [np.flatnonzero(row).tolist() for row in rng.random(chances.shape) < chances]
    scores = np.float32(2 * chances - 1 + rng.normal(0, 0.02, chances.shape))
    found = MULTI_LABEL.confidence(
        scores, MULTI_LABEL.targets(labels, range(40)), rescale=True, measure="micro_f1"
    )
    gaps = MULTI_LABEL.probabilities(found.scaled(scores)) - chances
    assert np.abs(gaps[chances > 0.05]).mean() < 0.04


def test_only_a_label_with_enough_rows_gets_its_own_threshold():
    rng = np.random.default_rng(0)
    truth = rng.random((2000, 4)) < [0.5, 0.2, 0.001, 0.001]
    scores = np.float32(np.array([6, 0.7, 1, 3]) * (truth - 0.5) + rng.normal(size=truth.shape))
    targets = MULTI_LABEL.targets([np.flatnonzero(row) for row in truth], range(4))
    found = MULTI_LABEL.confidence(scores, targets, rescale=True, measure="macro_f1")
    easy, hard, rare, other_rare = found.label_thresholds
    assert hard < easy
    assert rare == other_rare


def test_no_label_is_lost_to_the_holdout():
    # No label that ends in 3 is the rarest of any row.
    labels = [
        pair
        for n in "abcdefgh"
        for pair in ((f"{n}1", f"{n}3"), (f"{n}2", f"{n}3"), (f"{n}1",), (f"{n}2",))
    ]
    rows = Rows([*map(str, range(len(labels)))], labels, Columns(), task=MULTI_LABEL)
    for seed in range(5):
        assert rows.take(split_rows(rows, 0.5, seed)[0]).distinct_labels() == rows.distinct_labels()


def test_the_file_is_one_that_the_first_release_refuses(run):
    assert "multi-label" in SavedModel.read(run / "model.clue").requires
    assert (run / "model.clue").stat().st_size <= 2048


@pytest.mark.parametrize("classes", [3, 50, 700])
def test_its_confidence_takes_no_more_than_is_kept_for_it(run, classes):
    rng, saved = np.random.default_rng(0), SavedModel.read(run / "model.clue")
    saved = replace(saved, labels=[*map(str, range(classes))], confidence=Confidence())
    ranges = ((0, 1, 13, 4), (0, 1, 2, 4), (-12, 12, classes, 1), (0, 1, classes, 2))
    worst = Confidence(
        12.345, *(tuple(rng.uniform(*each).round(n).tolist()) for *each, n in ranges)
    )
    assert replace(saved, confidence=worst).size() - saved.size() <= MULTI_LABEL.confidence_bytes(
        classes
    )


def test_thresholds_that_do_not_fit_the_labels_are_refused(run):
    saved = replace(SavedModel.read(run / "model.clue"), confidence=Confidence(shifts=(1.0,)))
    with pytest.raises(clue_tf.ClueError, match="do not match"):
        clue_tf.load(saved.to_bytes())


@pytest.mark.parametrize("kind", GRAPH_FORMATS)
def test_exports_carry_the_task(run, tmp_path, kind):
    assert run_cli("export", run, "--format", kind, "--out", tmp_path).code == 0
    model, described = clue_tf.load(run), json.loads((tmp_path / "inputs.json").read_text())
    found = exported_graph(kind, tmp_path)(model.encode(ASKED))
    given = found >= [*described["label_thresholds"].values()]
    assert [np.array(model.labels)[row].tolist() for row in given] == ANSWERS
    assert described["task"] == "multi-label"


@pytest.mark.parametrize("y", [LABELS, pd.Series(map(set, LABELS))], ids=["lists", "sets"])
def test_the_estimator_answers_lists_with_lists(y):
    fitted = ClueClassifier("tfidf-linear").fit([*TEXTS, "unlabelled"], [*y, None])
    assert [*map(sorted, fitted.predict(ASKED))] == ANSWERS
    assert fitted.score(ASKED, [["weather", "fruit"], ["sport"], ["sport"]]) == pytest.approx(2 / 3)


@pytest.mark.parametrize("form", [np.array, csr_matrix, pd.DataFrame, np.ndarray.tolist])
def test_the_estimator_answers_a_matrix_with_a_matrix(form):
    fitted = ClueClassifier("tfidf-linear").fit(TEXTS, form(np.c_[[0] * 150, MATRIX]))
    found = fitted.predict(ASKED)
    expected = [[0, 1, 0, 1], [0, 0, 0, 0], [0, 0, 1, 0]]
    assert_array_equal(found.toarray() if form is csr_matrix else found, expected)
    assert_array_equal(fitted.predict_proba(ASKED).round(), expected)


def test_the_estimator_is_cross_validated():
    scores = cross_val_score(
        ClueClassifier("tfidf-linear"), TEXTS, MATRIX, scoring="f1_micro", cv=2
    )
    assert scores.min() > 0.9


def test_class_weights_favour_the_rare_label():
    texts = [
        f"{'usual' if n < 190 else 'odd'} {n:b}".translate({48: "!", 49: "?"}) for n in range(280)
    ]
    labels = [["all", "rare"] if n >= 190 and n % 3 == 0 else ["all"] for n in range(280)]
    model = ClueClassifier("tfidf-linear", settings={"keep_punctuation": False, "calibrate": False})
    plain, balanced = (
        model.set_params(class_weight=weight).fit(texts, labels).predict_proba(["odd"])[0, 1]
        for weight in (None, "balanced")
    )
    assert plain < 0.5 < balanced


@pytest.mark.parametrize("measure", ["micro_f1", "macro_f1"])
def test_a_search_selects_by_f1(data, tmp_path, measure):
    options = ["--model=tfidf-linear", "--search=max_length=1,20", f"--set=select_by={measure}"]
    assert "max_length=20" in run_cli("tune", data, *options, "--out", tmp_path).out
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert_array_equal(trials["holdout_score"], trials[f"holdout_{measure}"])


@slow
def test_a_resumed_run_ends_in_the_same_model(tmp_path):
    rows = [
        (text, json.dumps(labels) if n % 5 else "")
        for n, (text, labels) in enumerate(tagged_rows())
    ]
    data = write_csv(tmp_path / "a.csv", [("text", "labels"), *rows])
    settings = TINY | {"select_by": "macro_f1", "class_weight": "balanced"}
    unbroken = clue_tf.train(data, out=tmp_path / "a", **settings)
    interrupt = AfterStep(31, lambda _: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        clue_tf.train(data, out=tmp_path / "b", callbacks=[interrupt], **settings)
    resumed = clue_tf.train(data, out=tmp_path / "b", resume=True, **settings)
    assert (resumed / "model.clue").read_bytes() == (unbroken / "model.clue").read_bytes()
    assert run_cli("report", resumed).code == 0


@slow
@pytest.mark.parametrize("xla", [False, True])
def test_a_researcher_can_call_fit(data, tmp_path, xla):
    prepared = clue_tf.prepare(data, **TINY)
    network = clue_tf.build_model("clue-cae", prepared, xla=xla)
    stop = keras.callbacks.EarlyStopping("val_micro_f1", patience=9)
    history = network.fit(
        prepared.train, validation_data=prepared.holdout, epochs=8, callbacks=[stop], verbose=0
    )
    assert history.history["val_micro_f1"][-1] > 0.9
    clue_tf.save(network, prepared, tmp_path / "mine.clue")
    live = clue_tf.from_keras(network, prepared)
    assert_allclose(
        clue_tf.load(tmp_path / "mine.clue").predict_proba(ASKED),
        live.predict_proba(ASKED),
        atol=1e-4,
    )
    assert {text.get_text() for text in clue_tf.plots.confusion(live).get_yticklabels()} == {
        *TOPICS
    }
    network.save(tmp_path / "mine.keras")
    assert keras.saving.load_model(tmp_path / "mine.keras").evaluate(prepared.holdout, verbose=0)


@slow
def test_the_manuals_example_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs/guide/multi-label.md").read_text("utf-8")
    shell, python = re.findall(r"(?s)```(?:sh|python)\n(.*?)```", page)
    environment = os.environ | {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}
    out = subprocess.check_output(["sh", "-ec", shell], cwd=tmp_path, env=environment, text=True)
    assert "text,labels,probabilities" in out
    subprocess.run([sys.executable, "-c", python], cwd=tmp_path, check=True)
