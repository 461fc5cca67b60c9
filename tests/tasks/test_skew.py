"""Training on classes of which some are far rarer than others."""

import csv
import io
import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score

import clue_tf
from clue_tf.confidence import Confidence
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL
from tests.helpers import hard_rows, run_cli, write_csv

TEXTS, LABELS = zip(*hard_rows({"usual": 5880, "fraud": 120}, seed=1, telling=0.4), strict=True)
IS_FRAUD = np.array(LABELS) == "fraud"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    rows = hard_rows({"usual": 980, "fraud": 20}, telling=0.4)
    return write_csv(tmp_path_factory.mktemp("skew") / "rows.csv", [("text", "label"), *rows])


@pytest.fixture(scope="module")
def run(source):
    result = run_cli("train", source, "--model=tfidf-linear", "--out", source.parent / "run")
    assert "The classes are skewed: 'usual' has 980 rows, and 'fraud' has 20." in result.err
    return source.parent / "run"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        *(([990, 10], True), ([850, 150], True), ([100] * 9 + [5], True)),
        *(
            ([50, 50], False),
            ([70, 30], False),
            ([20, 12, 10, 8, 1], False),
            ([187, 150, 130, 100, 35], False),
        ),
    ],
)
def test_which_classes_count_as_skewed(rows, expected):
    assert SINGLE_LABEL.is_skewed(np.array(rows)) is expected
    assert not MULTI_LABEL.is_skewed(np.array(rows))


def test_a_rare_class_is_given_no_less_often_than_without_the_shifts():
    rng = np.random.default_rng(0)
    targets = rng.choice(3, 2000, p=[0.9, 0.07, 0.03])
    scores = rng.normal(size=(2000, 3)) + np.eye(3)[targets]  # as if the classes were even
    of_skew = {"class_rows": np.bincount(targets), "favour_rare": True}
    scaling = SINGLE_LABEL.confidence(scores, targets, rescale=True, measure="accuracy", **of_skew)
    answers, _ = scaling.first(softmax(scaling.scaled(scores), axis=1))
    assert scaling.shifts[0] > scaling.shifts[2] + 2
    assert np.mean(answers == 2) >= 0.9 * np.mean(scores.argmax(axis=1) == 2)


def test_the_macro_f1_is_no_lower_than_with_balanced_weights(run, source, tmp_path):
    balanced = clue_tf.train(source, model="tfidf-linear", class_weight="balanced", out=tmp_path)
    ours, theirs = (
        f1_score(LABELS, clue_tf.load(each).predict(TEXTS), average="macro")
        for each in (run, balanced)
    )
    assert ours >= theirs


def test_the_rare_class_is_as_frequent_as_its_probabilities_say(run):
    model = clue_tf.load(run)
    expected = model.predict_proba(TEXTS)[:, model.labels.index("fraud")].sum()
    assert expected == pytest.approx(IS_FRAUD.sum(), rel=0.3)


def test_the_rare_class_is_still_given_with_a_precision(run, tmp_path):
    (file := tmp_path / "texts.txt").write_text("\n".join(np.array(TEXTS)[IS_FRAUD]))
    plain, strict = (
        [row["label"] for row in csv.DictReader(io.StringIO(run_cli(*command).out))]
        for command in (["predict", run, file], ["predict", run, file, "--min-precision=0.95"])
    )
    assert plain.count("fraud") > 40
    assert strict.count("fraud") >= 0.9 * plain.count("fraud")


def test_an_answer_that_is_not_the_likeliest_class_keeps_its_own_probability(run, tmp_path):
    model = clue_tf.load(run)
    of_fraud = model.predict_proba(TEXTS)[:, model.labels.index("fraud")]
    [row, *_] = np.flatnonzero((np.array(model.predict(TEXTS)) == "fraud") & (of_fraud < 0.5))
    (file := tmp_path / "text.txt").write_text(TEXTS[row])

    def answer(*flags):
        return json.loads(run_cli("predict", run, file, "--format=jsonl", *flags).out)

    assert answer()["label"] == model.explain(TEXTS[row]).label == "fraud"
    assert answer()["probability"] == pytest.approx(of_fraud[row], abs=1e-5)
    assert answer("--threshold=0.5")["label"] is None


def test_calibrating_again_keeps_the_lean_towards_the_rare_class(run, tmp_path):
    rows = [("text", "label"), *hard_rows({"usual": 980, "fraud": 20}, seed=2, telling=0.4)]
    out = clue_tf.calibrate(run, write_csv(tmp_path / "new.csv", rows), out=tmp_path / "m.clue")
    before, after = (clue_tf.load(each).predict(TEXTS).count("fraud") for each in (run, out))
    assert after == pytest.approx(before, rel=0.4)


def test_the_setting_gives_the_likeliest_class(source, tmp_path):
    settings = {"model": "tfidf-linear", "favour_rare_classes": False}
    model = clue_tf.load(clue_tf.train(source, out=tmp_path, **settings))
    likeliest = np.take(model.labels, model.predict_proba(TEXTS).argmax(axis=1))
    assert model.predict(TEXTS) == likeliest.tolist()


@pytest.mark.parametrize("model", ["compact-me", "compact-pruned"])
def test_many_skewed_classes_keep_to_a_budget(tmp_path, model):
    counts = {f"c{n}": 3 + 60 // (n + 1) for n in range(40)}
    rows = write_csv(tmp_path / "rows.csv", [("text", "label"), *hard_rows(counts, telling=0.6)])
    settings = {"model": model, "vectors": "none", "teacher": "none", "baseline": False}
    run = clue_tf.train(rows, out=tmp_path / "run", max_size=2500, time_limit=1e-3, **settings)
    assert 2100 < (run / "model.clue").stat().st_size <= 2500


@pytest.mark.parametrize("held_out", [50, 5000])
def test_a_class_without_rows_takes_few_texts_however_few_rows_are_held_out(held_out):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000 + held_out, 80))
    scores[:, :10] -= 3
    room = SINGLE_LABEL.with_room_for([*range(10)], scores[:held_out], Confidence())
    taken = np.mean(room.scaled(scores[held_out:]).argmax(axis=1) < 10)
    assert min(room.shifts[:10]) > 0
    assert taken < 0.03
