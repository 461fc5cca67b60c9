"""`--time-limit` bounds the whole report. The clock here moves only when slow work is done."""

import json
import shutil

import numpy as np
import pytest
from bs4 import BeautifulSoup
from sklearn.manifold import TSNE

from clue_tf.report.deadline import Deadline
from clue_tf.report.page import write_report
from clue_tf.runtime.classifier import Classifier, word_scores
from tests.helpers import RELEASED, toy_rows

SECONDS_A_WORD = 0.002
SECONDS_A_POINT = 0.01
MISTAKES = 100
LONG_TEXT = " ".join(f"w{n}" for n in range(20))


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    """Time passes for each word that the model reads, and for each point that t-SNE places."""
    clock, predict_proba = Clock(), Classifier.predict_proba

    def slow_predict_proba(model, texts):
        clock.now += SECONDS_A_WORD * sum(len(text.split()) for text in texts)
        return predict_proba(model, texts)

    def slow_word_scores(model, text, label):
        words = text.split()
        clock.now += SECONDS_A_WORD * len(words) * (len({*words}) + 1)
        return word_scores(model, text, label)

    def slow_tsne(_, vectors):
        clock.now += SECONDS_A_POINT * len(vectors)
        return np.random.default_rng(0).normal(size=(len(vectors), 2))

    monkeypatch.setattr(Classifier, "predict_proba", slow_predict_proba)
    monkeypatch.setattr("clue_tf.report.mistakes.word_scores", slow_word_scores)
    monkeypatch.setattr(TSNE, "fit_transform", slow_tsne)
    return clock


@pytest.fixture
def report(tmp_path, clock):
    """Reports on a CluE run with 400 test rows, whose surest mistake is a long text."""
    run = shutil.copytree(RELEASED / "1/runs/clue-cvae", tmp_path / "run")
    records = [
        {"text": text, "label": "other" if n < MISTAKES else label, "predicted": label}
        | {"probability": 1 - n / 1000}
        for n, (text, label) in enumerate(toy_rows(400))
    ]
    records[0]["text"] = LONG_TEXT
    (run / "test.jsonl").write_text("\n".join(map(json.dumps, records)))

    def report(seconds):
        file = write_report(run, Deadline(seconds, clock))
        page = BeautifulSoup(file.read_text("utf-8"), "html.parser")
        listed = json.loads(page.find(id="data").string)["mistakes"]
        assert len(listed) == MISTAKES
        assert page.select("#class-scores td")
        return page, ["pieces" in mistake for mistake in listed]

    return report


def test_with_time_for_everything_nothing_is_left_out(report, clock):
    page, explained = report(60)
    assert (len(page.select("img")), all(explained), page.select(".note")) == (8, True, [])
    assert clock.now > 12  # So the limits of the other tests are too short.


def test_a_map_is_drawn_with_the_points_that_there_is_time_for(report, clock):
    page, _ = report(12)
    assert clock.now <= 12
    assert "There was time for only 1" in page.select_one("img[alt^='Map of texts']")["alt"]


def test_no_work_is_started_that_would_outlast_the_limit(report, clock):
    page, explained = report(1.7)
    assert clock.now <= 1.7
    assert "map of texts" in page.find(id="left-out").text
    assert explained[:2] == [False, True]
    assert f"words of {sum(explained)} of the mistakes" in page.text


def test_without_any_time_the_tables_and_the_mistakes_are_still_there(report):
    page, explained = report(0)
    assert (page.select("img"), any(explained)) == ([], False)
    for part in ("reliability", "losses", "map of words", "alignment", "clusters"):
        assert part in page.find(id="left-out").text
