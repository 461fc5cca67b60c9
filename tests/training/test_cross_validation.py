"""With few rows, the confidence comes from all of them and not from the holdout alone."""

import numpy as np
import pandas as pd
import pytest

import clue_tf
from clue_tf.settings import CalibrationSettings
from clue_tf.training.calibration import Calibrator
from clue_tf.training.cross_validation import HeldOut, out_of_fold
from tests.helpers import hard_rows, metrics_of, toy_rows
from tests.training.helpers import corpus_for, table_of


def frame(counts, **options):
    return table_of(hard_rows(counts, **options))


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "tfidf-linear"},
        {"model": "compact-me", "max_size": "4KiB", "vectors": "none", "refinements": 1},
        {"model": "compact-pruned", "vectors": "none"},
    ],
    ids=["tfidf", "n-grams", "pruned"],
)
def test_few_rows_prove_a_precision_that_their_holdout_cannot(settings, tmp_path):
    run = clue_tf.train(table_of(toy_rows(150)), out=tmp_path, baseline=False, **settings)
    assert metrics_of(run)["holdout_rows"] == 15  # all of which right would prove only 0.7
    assert clue_tf.load(run).threshold_for(0.95) < 1


def test_they_prove_it_for_a_network_by_a_simpler_model(toy_run, encoder_run):
    for run in (toy_run.folder, encoder_run.folder):
        assert metrics_of(run)["holdout_rows"] == 24  # all of which right would prove only 0.8
        assert "cross_validated" not in metrics_of(run)
        assert clue_tf.load(run).threshold_for(0.95) < 1


def test_the_cross_validated_score_is_that_on_new_rows(tmp_path):
    rows, test = frame({"a": 150, "b": 150}), frame({"a": 1000, "b": 1000}, seed=1)
    metrics = metrics_of(clue_tf.train(rows, test=test, model="tfidf-linear", out=tmp_path))
    assert metrics["cross_validated"]["rows"] == 300
    assert metrics["test_accuracy"] < 0.85
    assert metrics["cross_validated"]["accuracy"] == pytest.approx(
        metrics["test_accuracy"], abs=0.05
    )


def test_repeats_of_a_text_prove_no_more_than_one(tmp_path):
    rows = pd.concat([frame({"a": 6, "b": 6}, telling=1)] * 20)
    model = clue_tf.load(clue_tf.train(rows, model="tfidf-linear", out=tmp_path))
    with pytest.raises(clue_tf.ClueError, match="does not show a precision"):
        model.threshold_for(0.9)


@pytest.mark.parametrize("chosen", ["validation", "date_column"])
def test_a_holdout_that_the_user_chose_is_not_mixed_with_the_other_rows(tmp_path, chosen):
    rows = frame({"a": 50, "b": 50}).assign(day=range(100))
    given = {"validation": frame({"a": 9, "b": 9}, seed=1), "date_column": "day"}[chosen]
    run = clue_tf.train(rows, model="tfidf-linear", out=tmp_path, **{chosen: given})
    assert "cross_validated" not in metrics_of(run)


def test_a_group_stays_in_one_fold_and_every_fit_has_every_class():
    rows = frame({"a": 40, "b": 40, "single": 1}).assign(customer=np.arange(81) // 3)
    corpus = corpus_for(rows, group_column="customer")
    examples = corpus.labelled + corpus.holdout
    groups, labels = np.array(examples.rows.extras["group"]), np.array(examples.rows.labels)

    def check(fitted, scored):
        assert not {*groups[fitted]} & {*groups[scored]}
        assert {*labels[fitted]} == {"a", "b", "single"}
        return []

    [scored] = out_of_fold(examples, check, seed=0)
    assert len({*scored}) == 78  # all but the group of the single row


def test_a_proxy_that_is_better_than_the_model_promises_nothing_for_it():
    corpus = corpus_for(frame({"a": 300, "b": 300}))
    targets = (corpus.labelled + corpus.holdout).targets
    proxy = HeldOut(np.arange(600), np.eye(2, dtype=np.float32)[targets], np.ones(600))
    guesses = np.random.default_rng(0).normal(size=(60, 2)).astype(np.float32)
    model = HeldOut(np.arange(540, 600), guesses, np.ones(60))
    calibrator = Calibrator(corpus, CalibrationSettings())
    assert calibrator.fit_by_proxy(model, proxy) == calibrator.fit(model)


def test_training_texts_among_the_validation_rows_prove_nothing(tmp_path):
    rows, new = frame({"a": 100, "b": 100}), frame({"a": 5, "b": 5}, seed=1)
    run = clue_tf.train(rows, validation=[rows, new], model="tfidf-linear", out=tmp_path)
    assert metrics_of(run)["holdout_rows"] == 10
    with pytest.raises(clue_tf.ClueError, match="All of the validation rows are training texts"):
        clue_tf.train(rows, validation=rows, out=tmp_path / "again")


def test_training_texts_among_the_rows_to_calibrate_on_prove_nothing(tmp_path):
    rows, new = frame({"a": 100, "b": 100}), frame({"a": 5, "b": 5}, seed=1)
    run = clue_tf.train(rows, model="tfidf-linear", out=tmp_path / "run")
    model = clue_tf.load(clue_tf.calibrate(run, [rows, new], out=tmp_path / "m.clue"))
    with pytest.raises(clue_tf.ClueError, match="does not show a precision"):
        model.threshold_for(0.9)


def test_folds_do_not_flatter_a_model_of_many_small_classes(tmp_path):
    """No word tells a class, so a model can only favour the classes that it saw most."""
    rng, scores = np.random.default_rng(0), []
    for draw in range(12):
        texts = [f"same text {n}" for n in range(100)]
        rows = pd.DataFrame({"text": texts, "label": [f"c{n}" for n in rng.integers(20, size=100)]})
        run = clue_tf.train(rows, model="tfidf-linear", out=tmp_path / str(draw))
        scores.append(metrics_of(run)["cross_validated"]["accuracy"])
    assert np.mean(scores) < 0.075  # the truth is 0.05, and the largest class has about 0.1
