"""`tfidf-linear`, alone and beside every other model."""

import json
import re
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

import clue_tf
from clue_tf.datasets.corpus import Columns, Rows
from clue_tf.linear import tfidf_svm
from clue_tf.linear.counts import without_rare_numbers
from clue_tf.preparation.examples import Examples
from clue_tf.runtime.classifier import raw_scores
from clue_tf.text.tokens import Tokens
from tests.helpers import run_cli

SMALL = ["--max-size=700B", "--vectors=none", "--time-limit=0.001s"]


def train(folder, *options):
    result = run_cli("train", "sample", "--out", folder, *options)
    assert result.code == 0, result.err
    return json.loads((folder / "metrics.json").read_text()), result.out


@pytest.mark.parametrize("final_pass", [False, True])
def test_it_is_scikit_learns_tfidf_and_svm(tmp_path, final_pass):
    train(tmp_path, "--model=tfidf-linear", f"--set=final_pass={final_pass}")
    data = clue_tf.prepare("sample")

    def ngrams(tokens):
        return [*tokens, *map(" ".join, pairwise(["", *tokens]))]

    rows, test = (data.corpus.with_holdout() if final_pass else data.corpus).train, data.corpus.test
    tfidf = TfidfVectorizer(analyzer=ngrams, sublinear_tf=True)
    tfidf.fit(without_rare_numbers(rows.tokens))
    svm = LinearSVC().fit(tfidf.transform(rows.tokens), rows.rows.labels)
    expected = svm.decision_function(tfidf.transform(test.tokens))
    assert_allclose(raw_scores(clue_tf.load(tmp_path), test.tokens), expected, atol=5e-3)
    assert "n-grams" in run_cli("info", tmp_path).out


def test_the_weights_do_not_depend_on_how_the_texts_are_grouped(monkeypatch):
    texts = [["rain"] * 300, ["sun", "rain"], [], [], ["sun"] * 3, ["snow"], ["rain", "snow"]]

    rows = Rows([""] * 7, list("abcabca"), Columns())

    def weights():
        return tfidf_svm.fit_svm(Examples(rows, Tokens.of(texts), list("abc")), 2000, seed=0)

    together = weights()
    monkeypatch.setattr("clue_tf.linear.counts._TOKENS_AT_ONCE", 2)
    np.testing.assert_equal(weights(), together)


def test_the_summary_shows_it_on_the_same_rows_and_says_when_it_wins(tmp_path):
    alone, _ = train(tmp_path / "alone", "--model=tfidf-linear", "--seed=3")
    metrics, summary = train(tmp_path / "beside", *SMALL, "--seed=3")
    assert metrics["baseline"] == {key: alone[key] for key in metrics["baseline"]}
    lead = 100 * (alone["test_accuracy"] - metrics["test_accuracy"])
    assert re.search(rf"{alone['test_accuracy']:.0%}.*tfidf-linear wins by {lead:.0f}", summary)
    assert "baseline" not in alone


def test_a_flag_skips_it(tmp_path):
    metrics, summary = train(tmp_path, *SMALL, "--no-baseline")
    assert "baseline" not in metrics
    assert "tfidf-linear" not in summary


def test_the_holdout_is_scored_before_the_final_pass_trains_on_it(tmp_path):
    holdout = clue_tf.prepare("sample").corpus.split.holdout
    for model in (["--model=tfidf-linear"], ["--max-size=40KiB", *SMALL[1:]]):
        metrics, _ = train(tmp_path, *model, "--overwrite")
        afterwards = np.equal(clue_tf.load(tmp_path).predict(holdout.texts), holdout.labels).mean()
        assert metrics["holdout_accuracy"] < 0.9 < afterwards


def test_it_is_no_keras_model_and_keeps_no_budget(toy_data):
    with pytest.raises(clue_tf.ClueError, match="no Keras model"):
        clue_tf.build_model("tfidf-linear", toy_data)
    with pytest.raises(clue_tf.ClueError, match="keeps to --max-size"):
        clue_tf.prepare("sample", model="tfidf-linear", max_size="50KiB")
