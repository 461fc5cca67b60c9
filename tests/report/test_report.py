"""`clue-tf report`, and the page in a real browser."""

import csv
import json
import os
import re
import subprocess
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from bs4 import BeautifulSoup

import clue_tf
from clue_tf.plots.maps import drawn_in
from clue_tf.report import findings, mistakes
from clue_tf.runs.finished import FinishedRun
from tests.browser import new_page
from tests.helpers import PROGRAM, TINY, TOPICS, run_cli, toy_rows, write_csv, write_tagged_csv

PRICE, MARKUP = '$5 "off" o\'clock $_{', "<i>01</i>"
LABELS = {"fruit": PRICE, "sport": MARKUP, "weather": "天気"}
SCRIPT = "plum pear apple </script><script>document.title='ran'</script><img src=x>"
MISLABELLED = [(SCRIPT, MARKUP), ("lemon grape cherry", MARKUP), ("rain snow storm", PRICE)]
NO_PLOTS = "--time-limit=0.000001s"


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
    result = run_cli("report", folder, "--time-limit=none")
    assert result.out == f"{folder / 'report.html'}\n", result.err
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    with new_page() as page:
        yield page.context.browser


@pytest.fixture
def opened(browser):
    """Opens a report. The test fails if its script raises or logs, or if it fetches anything."""
    pages, problems = [], []

    def opened(report, **options):
        page, address = browser.new_page(offline=True, **options), report.as_uri()
        pages.append(page)
        page.on("console", problems.append)
        page.on("pageerror", problems.append)
        page.on("request", lambda asked: asked.url.startswith(address) or problems.append(asked))
        page.goto(address)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not problems


def test_in_a_browser_mistakes_are_filtered_and_markup_stays_text(report, opened):
    page = opened(report)
    rows = page.locator("#mistakes tbody tr")
    assert rows.count() == page.locator("#surest tbody tr").count() == 3
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")

    page.locator("#matrix").get_by_title(f"{MARKUP} taken for {PRICE}: 2").click()
    assert page.inner_text("#status") == f"2 mistakes: {MARKUP} taken for {PRICE}"
    page.fill("#search", "<SCRIPT>")
    assert rows.locator("td").all_inner_texts()[2:4] == [MARKUP, PRICE]
    assert SCRIPT in rows.inner_text()
    assert float(rows.get_by_text("plum", exact=True).get_attribute("title")) > 0
    page.click("#clear")
    assert rows.count() == 3

    assert page.title() != "ran"
    assert page.locator("i, td img").count() == 0
    assert page.locator("script").count() == 2


def test_with_several_labels_it_has_each_ones_misses_and_false_alarms(tmp_path, opened):
    wrong = [
        ("the plum pear with some rain snow", json.dumps(["fruit", MARKUP])),
        ("goal medal the", "[]"),
    ]
    test = write_csv(tmp_path / "test.csv", [("text", "labels"), *wrong])
    run = clue_tf.train(
        write_tagged_csv(tmp_path / "a.csv"), test=test, out=tmp_path, model="tfidf-linear"
    )
    assert run_cli("report", run).code == 0
    page = opened(run / "report.html")
    assert "Micro F1" in page.inner_text("#headline")
    assert page.locator("#matrix, i").count() == 0
    rows = page.locator("#by-label tbody tr").all_inner_texts()
    assert sorted(rows) == [f"{MARKUP}\t1\t0", "fruit\t0\t0", "sport\t0\t1", "weather\t0\t1"]
    page.get_by_title("false alarm weather: 1").click()
    assert page.inner_text("#status") == "1 mistake: false alarm weather"
    assert (
        float(page.locator("#mistakes").get_by_text("rain", exact=True).get_attribute("title")) > 0
    )


def test_it_has_the_baseline_the_clusters_and_every_plot(report):
    page = BeautifulSoup(report.read_text("utf-8"), "html.parser")
    metrics = json.loads(report.with_name("metrics.json").read_text())
    headline = [row.find("td").text for row in page.select("#headline tr")[1:]]
    assert [each["test_accuracy"] for each in (metrics, metrics["baseline"])] == [60 / 63] * 2
    assert headline == ["95% (86-99)"] * 2

    first_words = {row.td.text.split(", ")[0] for row in page.select("#cluster-words > tr")}
    assert [len(first_words & set(words)) for words in TOPICS.values()] == [1, 1, 1]

    images = [b64decode(image["src"].partition(",")[2]) for image in page.find_all("img")]
    assert len(images) == 8
    assert {*LABELS.values()} <= {*ElementTree.fromstring(images[4]).itertext()}


def test_without_a_test_split_the_model_that_never_saw_the_holdout_explains_it(tmp_path):
    rows = clue_tf.prepare("sample").corpus.split.train
    source = write_csv(
        tmp_path / "data.csv", [("text", "label"), *zip(rows.texts, rows.labels, strict=True)]
    )
    run = clue_tf.train(source, out=tmp_path, max_size="9KiB", vectors="none", time_limit=1e-3)
    assert run_cli("report", run, NO_PLOTS).code == 0
    listed = data_of(run / "report.html")["mistakes"]
    texts, predicted = ([each[key] for each in listed] for key in ("text", "predicted"))
    assert (
        FinishedRun(run).opened[1].predict(texts) == predicted != clue_tf.load(run).predict(texts)
    )
    assert [each["probability"] for each in listed] == sorted(
        (each["probability"] for each in listed), reverse=True
    )


def test_it_says_what_it_left_out_for_time_and_for_size(tmp_path, monkeypatch):
    monkeypatch.setattr(mistakes, "MOST_BYTES", 1000)
    run = clue_tf.train("sample", out=tmp_path, model="tfidf-linear")
    assert run_cli("report", run, NO_PLOTS).code == 0
    listed, text = (
        data_of(run / "report.html")["mistakes"],
        (run / "report.html").read_text("utf-8"),
    )
    assert f"lists the surest {len(listed)} of {(~FinishedRun(run).answers.right).sum()}" in text
    assert "words of 0 of the mistakes" in text


ARABIC = "مَطَر غزير rain snow"
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True}


@pytest.fixture(scope="module")
def long_report(tmp_path_factory):
    """Its test split has 60 wrong labels."""
    folder = tmp_path_factory.mktemp("long")
    wrong = [(ARABIC, "fruit"), ("=ＲＡＩＮ Straße snow", "sport")]
    wrong += [(f"apple plum pear n{n}", "sport") for n in range(58)]
    for name, rows in (("train", toy_rows()), ("test", [*wrong, *toy_rows(600, seed=1)])):
        table = [(f"T{n}", *row) for n, row in enumerate(rows)]
        write_csv(folder / f"{name}.csv", [("ticket", "text", "label"), *table])
    settings = {"model": "compact-pruned", "vectors": "none", "id_column": "ticket"}
    clue_tf.train(folder / "train.csv", test=folder / "test.csv", out=folder / "run", **settings)
    assert run_cli("report", folder / "run", "--time-limit=1h").code == 0
    return folder / "run" / "report.html"


@pytest.fixture(params=[{}, PHONE], ids=["desktop", "phone"])
def long_page(long_report, opened, request):
    return opened(long_report, **request.param)


def test_the_first_screen_has_a_verdict_and_next_steps_and_the_tables_their_columns(
    long_page, long_report
):
    page = long_page
    assert "91% (95% interval 88 to 93) on 660 test rows. This model ties" in page.inner_text(
        "#verdict"
    )
    assert "60 of its mistakes may be wrong labels" in page.inner_text("#steps")
    steps = page.locator("#steps").bounding_box()
    assert steps["y"] + steps["height"] <= page.viewport_size["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert "Trained on 240 rows" in page.inner_text("#training")
    assert re.search(r"sport\t.*\tfruit \(58\), weather \(1\)", page.inner_text("#class-scores"))
    assert re.search(r"fruit\t.*\tsport \(58\), weather \(1\)", page.inner_text("#class-scores"))
    in_scope = FinishedRun(long_report.parent).answers["in_scope"].isna()
    expected = rf"0.5\t[\d.]+\t9\d% \(\d+-\d+\)\t[^\t]+\t{in_scope.sum()}\t0"
    assert re.search(expected, page.inner_text("#thresholds"))
    assert not {*page.inner_text("#cluster-words").replace(",", " ").split()} & {"the", "a", "very"}


def test_every_likely_wrong_label_can_be_read_and_downloaded_with_its_id(long_page):
    page, rows = long_page, long_page.locator("#surest tbody tr")
    assert "60 such mistakes" in page.inner_text("#surest-status")
    page.click("#surest-more")
    assert rows.count() == 60
    assert rows.first.locator("td[dir]").bounding_box()["width"] > 300
    arabic = rows.filter(has_text="غزير").locator("td[dir]")
    assert arabic.evaluate("(cell) => getComputedStyle(cell).direction") == "rtl"
    (word := arabic.get_by_text("rain", exact=True)).click()
    assert word.get_attribute("title") in word.evaluate(
        "(x) => getComputedStyle(x, '::after').content"
    )

    with page.expect_download() as download:
        page.click("#download")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        texts = {row["id"]: row["text"] for row in csv.DictReader(file)}
    assert (len(texts), texts["T0"], texts["T1"][:2]) == (60, ARABIC, "'=")


def test_its_commands_can_be_pasted_and_its_rows_are_the_files(tmp_path):
    rows = [("no label", ""), *toy_rows(120)]
    source = write_csv(tmp_path / "my data.csv", [("text", "label"), *rows])
    long = "plum pear " * 300
    test = write_csv(tmp_path / "test.csv", [("text", "label"), *rows[:9], (long, "sport")])
    run = clue_tf.train(source, test=test, model="tfidf-linear", out=tmp_path / "a run")
    assert run_cli("report", run, NO_PLOTS).code == 0
    [mistake] = data_of(run / "report.html")["mistakes"]
    assert (mistake["id"], mistake["text"]) == ("row 10", long.strip())
    page = BeautifulSoup((run / "report.html").read_text("utf-8"), "html.parser")
    commands = [code.text for code in page.select("#steps code")]
    programs = os.environ | {"PATH": str(Path(PROGRAM).parent)}
    for command in commands:
        subprocess.run(command, shell=True, env=programs, check=True, capture_output=True)
    assert len(commands) == 2


def test_it_says_if_no_threshold_is_precise_enough(tmp_path):
    run = FinishedRun(clue_tf.train("sample", out=tmp_path, model="tfidf-linear"))
    steps = findings.next_steps(run, findings.suggested_threshold(findings.thresholds(run)))
    assert steps[0].finding == "No threshold is shown to reach a precision of 95%"


def test_the_filters_are_a_key_away_and_agree_with_the_address(long_report, opened):
    def shown():
        return page.input_value("#search"), page.inner_text("#status")

    page = opened(long_report)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("rain STRASSE")
    assert shown() == ("rain STRASSE", "1 mistake")
    page.get_by_title("sport taken for fruit: 58").click()
    assert shown() == ("", "58 mistakes: sport taken for fruit")
    page.reload()
    assert page.inner_text("#pair option:checked") == "sport taken for fruit (58)"
    page.go_back()
    assert shown() == ("rain STRASSE", "1 mistake")
    page.fill("#search", "مطر غز")
    assert shown()[1] == "1 mistake"


@pytest.mark.parametrize(
    ("other", "interval", "expected"),
    [
        (0.8, [0.05, 0.15], "This model wins by 11 points .* is more than chance"),
        (
            0.92,
            [-0.03, 0.01],
            r"linear is 1 point .* of this model, which may be chance \(.* -1 to 3\)",
        ),
        (0.8, None, "This model wins by 11 points"),
        (0.89, None, "This model is 2 points .* ahead of tfidf-linear, which may be chance"),
    ],
)
def test_the_verdict_says_who_wins_and_whether_by_chance(long_report, other, interval, expected):
    run = FinishedRun(long_report.parent)
    run.metrics["baseline"]["test_accuracy"], run.metrics["lead_interval"] = other, interval
    run.metrics["baseline"].pop("test_accuracy_interval", None)
    assert re.search(expected, findings.verdict(run))


def test_one_outlier_does_not_squeeze_a_map():
    points = np.vstack([np.random.default_rng(0).uniform(size=(200, 2)), [50, 50]])
    assert drawn_in(points).max() < 1.2
    assert (drawn_in(points)[:200] == points[:200]).all()
