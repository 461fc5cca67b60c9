"""Every score has its rows and its interval, and no more digits than it has earned."""

import json
import re

import numpy as np
import pytest
from bs4 import BeautifulSoup
from scipy.stats import binomtest
from sklearn.metrics import f1_score

import clue_tf
from clue_tf.comparison import is_beyond_chance, paired_difference
from clue_tf.confidence import Confidence
from clue_tf.metrics import score
from clue_tf.metrics.estimates import Estimate
from clue_tf.metrics.intervals import ratio_interval, share_interval
from clue_tf.tasks import MULTI_LABEL
from tests.helpers import metrics_of, run_cli, write_toy_csv


def scored(truth, predicted):
    truth, predicted = [*map(str, truth)], [*map(str, predicted)]
    return score(truth, predicted, np.full(len(truth), 0.9), sorted({*truth, *predicted}))


@pytest.mark.parametrize(("hits", "rows"), [(8, 8), (0, 8), (13, 20), (950, 1000)])
def test_a_share_has_wilsons_interval_and_the_bootstrap_gives_the_exact_one(hits, rows):
    test = binomtest(hits, rows)
    assert share_interval(hits, rows) == pytest.approx(
        test.proportion_ci(method="wilson"), abs=1e-5
    )
    found = ratio_interval(2 * (np.arange(rows) < hits), np.full(rows, 2))
    assert found == pytest.approx(test.proportion_ci(method="exact"), abs=0.03)


def test_eight_right_rows_leave_every_score_in_doubt():
    labels = [("a",), ("b",)] * 4
    sure = np.array([[0.99, 0.01], [0.01, 0.99]] * 4)
    several = MULTI_LABEL.evaluate(labels, sure, ["a", "b"], Confidence())
    one = scored("ab" * 4, "ab" * 4)
    for found, key in ((one, "accuracy"), (one, "macro_f1"), (several, "micro_f1")):
        low, high = found[f"{key}_interval"]
        assert 0.55 < low < 0.75 < high == found[key] == 1
    assert one["classes"]["a"]["recall_interval"] == share_interval(4, 4)


@pytest.mark.parametrize(
    ("shares", "rows"), [([1, 1], 16), ([30, 1], 150), ([1] * 60, 60)], ids=["few", "rare", "many"]
)
def test_the_interval_of_the_macro_f1_holds_the_truth_and_is_not_idly_wide(shares, rows):
    rng, classes = np.random.default_rng(0), len(shares)

    def draw(count):
        rest = rng.choice(classes, count - classes, p=np.divide(shares, sum(shares)))
        truth = np.r_[np.arange(classes), rest]
        return truth, np.where(rng.random(count) < 0.85, truth, rng.permutation(truth))

    true = f1_score(*draw(100_000), average="macro")
    low, high = np.transpose([scored(*draw(rows))["macro_f1_interval"] for _ in range(100)])
    assert np.mean((low <= true) & (true <= high)) >= 0.9
    assert np.mean(high - low) < 0.45


@pytest.mark.parametrize(("better", "worse"), [(4, 0), (7, 0), (7, 2), (20, 6)])
def test_a_lead_is_beyond_chance_where_the_sign_test_says_so(better, worse):
    ours, theirs = "a" * better + "b" * worse + "aaaa", "b" * better + "a" * worse + "aaaa"
    _, low, high = paired_difference("a" * len(ours), ours, theirs)
    assert is_beyond_chance(low, high) == (binomtest(better, better + worse).pvalue < 0.05)


@pytest.mark.parametrize(
    ("hits", "rows", "expected"),
    [
        (8, 8, "100% (67-100)"),
        (0, 8, "0% (0-33)"),
        (600, 660, "91% (88-93)"),
        (249, 250, "99.6% (97-100)"),
        (9123, 10_000, "91.2% (90.6-91.8)"),
        (912_345, 1_000_000, "91.23% (91.17-91.29)"),
    ],
)
def test_a_score_has_the_digits_that_it_has_earned(hits, rows, expected):
    assert str(Estimate.of({"accuracy": hits / rows, "rows": rows}, "accuracy")) == expected


def test_an_end_that_is_nearly_zero_shows_its_side():
    assert Estimate(0.03, 0.0034, 0.056).interval() == "95% interval 0.3 to 6"


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return write_toy_csv(tmp_path_factory.mktemp("few") / "few.csv", rows=18)


def summary_of(run, capsys):
    from clue_tf.cli.summary import summarise

    summarise(run)
    return capsys.readouterr().out


def test_the_summary_info_and_evaluate_show_rows_and_intervals(few, tmp_path):
    summary = run_cli("train", few, "--model=tfidf-linear", "--out", tmp_path).out
    metrics = metrics_of(tmp_path)
    rows = metrics["holdout_rows"]
    assert metrics["holdout_accuracy_interval"][0] < 0.8
    for shown in (summary, run_cli("info", tmp_path).out):
        assert re.search(rf"accuracy \d+% \(95% interval \d+ to \d+\).* on {rows} rows", shown)
        assert not re.search(r"\.\d+%", shown)
    assert (
        "Accuracy 100% (95% interval 82 to 100) on 18 rows"
        in run_cli("evaluate", tmp_path, few).out
    )
    found = json.loads(run_cli("evaluate", tmp_path, few, "--json").out)
    assert found["accuracy_interval"] == share_interval(18, 18)


def test_the_summary_gives_every_other_score_an_interval_and_no_win_by_chance(
    few, tmp_path, capsys
):
    run = clue_tf.train(few, out=tmp_path, model="tfidf-linear")
    metrics = metrics_of(run) | {"holdout_rows": 8, "holdout_accuracy": 1}
    metrics |= {
        "holdout_accuracy_interval": share_interval(8, 8),
        "baseline": {"holdout_accuracy": 0.75, "holdout_macro_f1": 0.7, "model_bytes": 9},
        "lead_interval": [-0.2, 0.6],
        "encoder": {"frozen_holdout_accuracy": 0.875, "encoder": "e", "licence": "mit"},
        "teacher": {"encoder": "e", "holdout_accuracy": 0.5, "may_know_holdout": False}
        | {"unlabelled_rows": 0, "derived_texts": 9},
        "candidates": [{"model": "m", "holdout_accuracy": 0.25, "holdout_loss": 1}],
        "cross_validated": scored("ab" * 9, "ab" * 7 + "baba"),
    }
    (run / "metrics.json").write_text(json.dumps(metrics))
    summary = summary_of(run, capsys)
    assert "wins" not in summary
    for part in (
        "the accuracy of the baseline, tfidf-linear, is 75% (40-93)",
        "ahead of tfidf-linear, which may be chance (95% interval -20 to 60)",
        "the frozen encoder's accuracy is 88% (52-98)",
        "the teacher's accuracy is 50% (21-79)",
        "on the 8 holdout rows: m 25% (7-60)",
        "Cross-validated accuracy 78% (95% interval 54 to 91)",
        "on all 18 labelled rows",
    ):
        assert part in summary
    assert "cross-validated scores" in run_cli("info", run).out
    assert run_cli("report", run).code == 0
    page = BeautifulSoup((run / "report.html").read_text("utf-8"), "html.parser")
    assert "Cross-validated over all labelled rows 78% (54-91)" in " ".join(
        page.find(id="headline").text.split()
    )


def test_a_searchs_winner_is_said_to_be_chosen_on_its_rows(few, tmp_path):
    options = ["--model=tfidf-linear", "--search=max_length=1,9,20", "--out", tmp_path]
    summary = run_cli("tune", few, *options).out
    rows = metrics_of(tmp_path)["holdout_rows"]
    assert f"chosen on the {rows} holdout rows, as the best of 3 trials" in summary
    assert re.search(r"\(95% interval \d+ to \d+\), and [12] of the other trials", summary)
    assert "holdout_score_low" in (tmp_path / "trials.csv").read_text()
