"""An interrupted run repeats none of its finished work, and ends with the same file."""

import pytest

import clue_tf
from clue_tf.learners import pruned, shared_vectors
from clue_tf.linear.regression import NgramRegression
from clue_tf.linear.tfidf_svm import TfIdfSvm
from clue_tf.plan import thresholds
from tests.helpers import metrics_of, toy_rows
from tests.training.helpers import BRIEF, eagerly, interrupted_at, table_of

NGRAMS = {"max_size": "6KiB", "vectors": "none", "teacher": "none", "refinements": 1}
FEW_ROWS = table_of(toy_rows(60))
# A frozen encoder is the teacher, and three n-gram models are tried.
TAUGHT = {"max_size": "4KiB", "effort": "quick", "refinements": 1, "baseline": False}


def assert_same_run(run, whole):
    assert (run / "model.clue").read_bytes() == (whole / "model.clue").read_bytes()
    assert sorted(x.name for x in run.iterdir()) == sorted(x.name for x in whole.iterdir())


@pytest.mark.parametrize(
    ("settings", "owner", "fit", "stop_at"),
    [
        (NGRAMS, shared_vectors, "compress", 5),
        (NGRAMS | {"model": "compact-pruned"}, pruned, "pruned", 2),
        ({"model": "tfidf-linear"}, TfIdfSvm, "fit", 2),
        (BRIEF | {"model": "textcnn", "linear_path": True}, NgramRegression, "fit", 2),
    ],
    ids=["n-grams", "pruned", "tfidf", "linear path"],
)
def test_no_linear_fit_is_repeated(tmp_path, monkeypatch, settings, owner, fit, stop_at):
    real, fits = getattr(owner, fit), []

    def counted(*arguments, **options):
        fits.append(1)
        if len(fits) == stop_at:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    def train(name, **options):
        with eagerly():
            return clue_tf.train(
                FEW_ROWS, out=tmp_path / name, **settings | {"baseline": False}, **options
            )

    monkeypatch.setattr(owner, fit, counted)
    with pytest.raises(KeyboardInterrupt):
        train("run")
    run = train("run", resume=True)
    in_two_goes = len(fits)
    whole = train("whole")
    assert in_two_goes == len(fits) - in_two_goes + 1  # the one that was interrupted
    assert_same_run(run, whole)


@pytest.mark.usefixtures("hub")
def test_neither_the_teacher_nor_the_trials_are_repeated(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(thresholds, "DERIVED_TOKENS", (1000, 1000))
    whole, run = clue_tf.train(FEW_ROWS, out=tmp_path / "whole", **TAUGHT), tmp_path / "run"
    with interrupted_at("Trying"):
        clue_tf.train(FEW_ROWS, out=run, **TAUGHT)
    assert "Training the teacher" in caplog.text

    caplog.clear()
    with interrupted_at("Chose"):
        clue_tf.train(FEW_ROWS, out=run, resume=True, **TAUGHT)
    assert "Trying" in caplog.text
    assert "Training the teacher" not in caplog.text
    assert "The teacher labels" not in caplog.text

    caplog.clear()
    caplog.set_level("INFO", "clue_tf")
    clue_tf.train(FEW_ROWS, out=run, resume=True, **TAUGHT)
    assert "Chose" in caplog.text
    assert "Trying" not in caplog.text
    assert "Training the teacher" not in caplog.text
    assert_same_run(run, whole)
    for key in ("candidates", "teacher"):
        assert metrics_of(run).get(key) == metrics_of(whole).get(key)


def test_a_winner_whose_trial_was_its_whole_fit_is_not_fitted_again(tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "FEWEST_CLASSES_TO_PRUNE", 2)
    # Only pairs of nearby words tell these classes, and only the pruned model has those.
    rows = table_of((f"a{n % 2} x{n} y b{n // 2 % 2}", str((n + n // 2) % 2)) for n in range(120))
    settings = NGRAMS | {"final_pass": False, "baseline": False, "out": tmp_path}
    with interrupted_at("Chose compact-pruned"):
        clue_tf.train(rows, **settings)
    monkeypatch.setattr(pruned, "pruned", None)
    assert metrics_of(clue_tf.train(rows, resume=True, **settings))["holdout_accuracy"] > 0.9
