"""Calibration, abstention, and the flag on texts that the model cannot read."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import clue_tf
from clue_tf.confidence import PRECISIONS, Confidence
from clue_tf.metrics import score
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.tasks import SINGLE_LABEL
from clue_tf.training.calibration import with_thresholds
from tests.helpers import run_cli


def draw(rows, seed):
    """Scores, and labels that follow their softmax exactly."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 3, (rows, 4))
    return scores, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("confidence")
    assert run_cli("train", "sample", "--model=tfidf-linear", "--out", folder).code == 0
    return folder


def test_overconfident_scores_are_scaled_back():
    scores, labels = draw(5000, 0)
    assert SINGLE_LABEL.confidence(
        4 * scores, labels, rescale=True, measure="accuracy"
    ).factor == pytest.approx(0.25, rel=0.05)
    assert (
        SINGLE_LABEL.confidence(4 * scores, labels, rescale=False, measure="accuracy").factor == 1
    )


def fitted(scores, labels, rescale=True):
    scaling = SINGLE_LABEL.confidence(scores, labels, rescale=rescale, measure="accuracy")
    return with_thresholds(scaling, SINGLE_LABEL, scores, labels, range(scores.shape[1]))


def precision_on_new_rows(confidence, precision, new_rows):
    scores, labels = new_rows
    sureness = softmax(confidence.factor * scores, axis=1).max(axis=1)
    return (scores.argmax(axis=1) == labels)[sureness >= confidence.threshold_for(precision)].mean()


@pytest.mark.parametrize("precision", [0.85, 0.95, 0.96])
def test_many_rows_give_a_threshold_with_little_to_spare(precision):
    confidence = fitted(*draw(4000, 1))
    reached = precision_on_new_rows(confidence, precision, draw(50_000, 2))
    assert precision <= reached < precision + 0.03


@pytest.mark.parametrize("overconfidence", [1, 5])
def test_at_most_one_promised_precision_in_ten_falls_short(overconfidence):
    scores, labels = draw(10_000, 1000)
    new_rows, falls_short = (overconfidence * scores, labels), []
    for seed in range(100):
        scores, labels = draw(200, seed)
        found = fitted(overconfidence * scores, labels, rescale=False)
        for precision in {0.85, 0.9, 0.95} & {*PRECISIONS[: len(found.thresholds)]}:
            falls_short.append(precision_on_new_rows(found, precision, new_rows) < precision)
    assert len(falls_short) > 150
    assert np.mean(falls_short) <= 0.1


def test_a_small_holdout_promises_no_high_precision():
    confidence = fitted(10 * np.eye(12), np.arange(12))
    assert confidence.threshold_for(0.7) == 0
    with pytest.raises(clue_tf.ClueError, match=r"90% confidence. The most that it shows is 0\.7"):
        confidence.threshold_for(0.8)


def test_calibration_error_is_the_gap_between_probability_and_accuracy():
    truth, predicted = list("aaab" + "ab"), list("aaaa" + "aa")
    scores = score(truth, predicted, np.array([0.95] * 4 + [0.55] * 2), ["a", "b"])
    assert scores["calibration_error"] == pytest.approx((4 * 0.2 + 2 * 0.05) / 6)


def test_confidence_takes_no_more_bytes_than_a_budget_leaves_for_it(run):
    saved = replace(SavedModel.read(run / "model.clue"), confidence=Confidence())
    thresholds = tuple(np.random.default_rng(0).random(len(PRECISIONS)).round(4).tolist())
    scope = (0.25, *np.random.default_rng(0).uniform(-2, 14, len(saved.labels)).round(1).tolist())
    with_it = replace(saved, confidence=Confidence(12.345, thresholds, scope=scope))
    assert 0 < with_it.size() - saved.size() <= saved.task.confidence_bytes(len(saved.labels))


def test_predict_abstains_visibly_and_flags_unknown_words(run, tmp_path):
    texts = ["Simmer the onions in butter and add salt to the sauce", "the", "xqzv !", ""]
    (tmp_path / "new.txt").write_text("".join(f"{text}\n" for text in texts))
    command = ("predict", run, tmp_path / "new.txt", "--threshold=0.6")
    answers = list(csv.DictReader(io.StringIO(run_cli(*command).out)))
    assert [bool(answer["label"]) for answer in answers] == [True, False, False, False]
    assert [answer["note"] for answer in answers] == [
        *("", "abstained"),
        *["abstained; no known word"] * 2,
    ]
    exact = [json.loads(line) for line in run_cli(*command, "--format=jsonl").out.splitlines()]
    assert [answer["label"] for answer in exact] == [answers[0]["label"], None, None, None]
    assert clue_tf.load(run).has_known_word(texts) == [True, True, False, False]


def test_evaluate_reports_the_coverage_of_a_precision(run):
    scores = json.loads(run_cli("evaluate", run, "sample", "--min-precision=0.8", "--json").out)
    assert scores["threshold"] == clue_tf.load(run).threshold_for(0.8)
    assert 0 < scores["coverage"] < 1
    assert scores["precision"] > scores["accuracy"]
    assert "coverage 0% (" in run_cli("evaluate", run, "sample", "--threshold=1").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--min-precision=95"], "a fraction such as 0.95"),
        (["--min-precision=0.999"], "does not show a precision of 0.999"),
        (["--threshold=80"], "a probability such as 0.8"),
        (["--threshold=0.5", "--min-precision=0.9"], "only one of the two"),
    ],
)
def test_a_threshold_that_cannot_work_is_refused(run, flags, message):
    result = run_cli("evaluate", run, "sample", *flags)
    assert (result.code, message in result.err) == (2, True)
