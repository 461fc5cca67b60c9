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
from clue_tf.linear.counts import without_rare_numbers
from clue_tf.linear.tfidf_svm import TfIdfSvm
from clue_tf.preparation.examples import Examples
from clue_tf.runtime.classifier import raw_scores
from clue_tf.text.tokens import Tokens
from tests.helpers import run_cli

SMALL = ["--max-size=700B", "--vectors=none", "--time-limit=0.001s"]


def train(folder, *options):
    result = run_cli("train", "sample", "--out", folder, "--set=cross_validate=false", *options)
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


def test_a_fit_does_not_depend_on_earlier_fits_or_on_where_the_texts_are_parted():
    # The long text fills a part of its own, so in another order the texts are parted elsewhere.
    texts = [["sun", "rain"], [], ["rain"] * 300_000, [], ["sun"] * 3, ["snow"], ["rain", "snow"]]
    examples = Examples(Rows([""] * 7, list("abcabca"), Columns()), Tokens.of(texts), list("abc"))
    svm = TfIdfSvm(300_000, seed=0)
    first, moved = svm.fit(examples), svm.fit(examples.take(np.array([2, 0, 1, 3, 4, 5, 6])))
    for name, array in first.items():
        assert_allclose(moved[name], array, atol=0.01)
    np.testing.assert_equal(svm.fit(examples), first)


def test_the_summary_shows_it_on_the_same_rows_and_says_when_it_wins(tmp_path):
    alone, _ = train(tmp_path / "alone", "--model=tfidf-linear", "--seed=3")
    metrics, summary = train(tmp_path / "beside", *SMALL, "--seed=3")
    assert metrics["baseline"] == {key: alone[key] for key in metrics["baseline"]}
    lead = 100 * (alone["test_accuracy"] - metrics["test_accuracy"])
    assert re.search(rf"{alone['test_accuracy']:.0%}.*\n.*tfidf-linear wins by {lead:.0f}", summary)
    assert "baseline" not in alone


def test_the_holdout_is_scored_before_the_refit_and_a_flag_skips_the_baseline(tmp_path):
    holdout = clue_tf.prepare("sample").corpus.split.holdout
    for model in (["--model=tfidf-linear"], ["--max-size=40KiB", *SMALL[1:]]):
        metrics, summary = train(tmp_path, *model, "--overwrite", "--no-baseline")
        afterwards = np.equal(clue_tf.load(tmp_path).predict(holdout.texts), holdout.labels).mean()
        assert metrics["holdout_accuracy"] < 0.9 < afterwards
    assert "baseline" not in metrics
    assert "tfidf-linear" not in summary


def test_it_is_no_keras_model_and_keeps_no_budget(toy_data):
    with pytest.raises(clue_tf.ClueError, match="no Keras model"):
        clue_tf.build_model("tfidf-linear", toy_data)
    with pytest.raises(clue_tf.ClueError, match="keeps to --max-size"):
        clue_tf.prepare("sample", model="tfidf-linear", max_size="50KiB")
