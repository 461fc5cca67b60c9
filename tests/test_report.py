"""`clue-tf report`, and the page in a real browser."""

import json
from base64 import b64decode
from collections import Counter
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

import clue_tf
from clue_tf.report import mistakes
from clue_tf.report.cluster_names import characteristic_words
from clue_tf.runs.finished import FinishedRun
from tests.browser import new_page
from tests.helpers import TINY, TOPICS, run_cli, toy_rows, write_csv, write_tagged_csv

PRICE, MARKUP = '$5 "off" o\'clock $_{', "<i>01</i>"
LABELS = {"fruit": PRICE, "sport": MARKUP, "weather": "天気"}
SCRIPT = "plum pear apple </script><script>document.title='ran'</script><img src=x>"
MISLABELLED = [(SCRIPT, MARKUP), ("lemon grape cherry", MARKUP), ("rain snow storm", PRICE)]


def write_rows(path, rows, extra=()):
    return write_csv(path, [("text", "label"), *((t, LABELS[c]) for t, c in rows), *extra])


def data_of(report):
    return json.loads(
        BeautifulSoup(report.read_text("utf-8"), "html.parser").find(id="data").string
    )


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    test = write_rows(folder / "test.csv", toy_rows(60, seed=1), MISLABELLED)
    clue_tf.train(write_rows(folder / "train.csv", toy_rows()), test=test, out=folder, **TINY)
    result = run_cli("report", folder)
    assert result.out == f"{folder / 'report.html'}\n", result.err
    return folder / "report.html"


@pytest.fixture
def page(report):
    with opened(report) as page:
        yield page


@contextmanager
def opened(report):
    with new_page(offline=True) as page:
        problems = []
        page.on("console", problems.append)
        page.on("request", lambda asked: asked.url == report.as_uri() or problems.append(asked))
        page.goto(report.as_uri())
        yield page
    assert not problems


def test_in_a_browser_mistakes_are_filtered_and_markup_stays_text(page):
    rows = page.locator("#mistakes tbody tr")
    assert rows.count() == page.locator("#surest tbody tr").count() == 3
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")

    page.locator("#matrix").get_by_title(f"{MARKUP} taken for {PRICE}: 2").click()
    assert page.inner_text("#status") == f"2 mistakes: {MARKUP} taken for {PRICE}"
    page.fill("#search", "<SCRIPT>")
    assert rows.locator("td").all_inner_texts()[1:3] == [MARKUP, PRICE]
    rows.get_by_text("as written").click()
    assert SCRIPT in rows.inner_text()
    assert float(rows.get_by_text("plum", exact=True).get_attribute("title")) > 0
    page.click("#clear")
    assert rows.count() == 3

    assert page.title() != "ran"
    assert page.locator("i, td img").count() == 0
    assert page.locator("script").count() == 2


def test_with_several_labels_it_has_each_ones_misses_and_false_alarms(tmp_path):
    wrong = [("plum pear rain snow", json.dumps(["fruit", MARKUP])), ("goal medal the", "[]")]
    test = write_csv(tmp_path / "test.csv", [("text", "labels"), *wrong])
    run = clue_tf.train(
        write_tagged_csv(tmp_path / "a.csv"), test=test, out=tmp_path, model="tfidf-linear"
    )
    assert run_cli("report", run).code == 0
    with opened(run / "report.html") as page:
        assert "Micro F1" in page.inner_text("#headline")
        assert page.locator("#matrix, i").count() == 0
        rows = page.locator("#by-label tbody tr").all_inner_texts()
        assert sorted(rows) == [f"{MARKUP}\t1\t0", "fruit\t0\t0", "sport\t0\t1", "weather\t0\t1"]
        page.get_by_title("false alarm weather: 1").click()
        assert page.inner_text("#status") == "1 mistake: false alarm weather"
        assert (
            float(page.locator("#mistakes").get_by_text("rain", exact=True).get_attribute("title"))
            > 0
        )


def test_it_has_the_baseline_the_clusters_and_every_plot(report):
    page = BeautifulSoup(report.read_text("utf-8"), "html.parser")
    metrics = json.loads(report.with_name("metrics.json").read_text())
    headline = [row.find("td").text for row in page.select("#headline tr")[1:]]
    assert headline == [f"{each['test_accuracy']:.2%}" for each in (metrics, metrics["baseline"])]

    first_words = {row.td.text.split(", ")[0] for row in page.select("#cluster-words > tr")}
    assert [len(first_words & set(words)) for words in TOPICS.values()] == [1, 1, 1]

    images = [b64decode(image["src"].partition(",")[2]) for image in page.find_all("img")]
    assert len(images) == 8
    assert {*LABELS.values()} <= {*ElementTree.fromstring(images[2]).itertext()}


def test_characteristic_words_are_neither_the_commonest_nor_the_rarest():
    own = Counter(the=100, goal=30, zzz=1)
    assert characteristic_words(own, own + Counter(the=300, rain=90))[0] == "goal"


def test_without_a_test_split_the_model_that_never_saw_the_holdout_explains_it(tmp_path):
    rows = clue_tf.prepare("sample").corpus.split.train
    source = write_csv(
        tmp_path / "data.csv", [("text", "label"), *zip(rows.texts, rows.labels, strict=True)]
    )
    run = clue_tf.train(source, out=tmp_path, max_size="9KiB", vectors="none", time_limit=1e-3)
    assert run_cli("report", run).code == 0
    listed = data_of(run / "report.html")["mistakes"]
    texts, predicted = ([each[key] for each in listed] for key in ("text", "predicted"))
    assert (
        FinishedRun(run).opened[1].predict(texts) == predicted != clue_tf.load(run).predict(texts)
    )
    assert [each["probability"] for each in listed] == sorted(
        (each["probability"] for each in listed), reverse=True
    )


def test_it_says_what_it_left_out_for_time_and_for_size(tmp_path, monkeypatch):
    monkeypatch.setattr(mistakes, "_MOST_BYTES", 1000)
    run = clue_tf.train("sample", out=tmp_path, model="tfidf-linear")
    assert run_cli("report", run, "--time-limit=0.0000001s").code == 0
    listed, text = (
        data_of(run / "report.html")["mistakes"],
        (run / "report.html").read_text("utf-8"),
    )
    assert f"lists the surest {len(listed)} of {(~FinishedRun(run).answers.right).sum()}" in text
    assert "words of the surest 0." in text
