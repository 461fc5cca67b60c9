"""What training says about awkward data."""

import json

import clue_tf
from tests.helpers import TINY, run_cli, run_without_tensorflow, toy_rows, write_csv

HEADER = ("text", "label")


def train(tmp_path, rows, *options):
    source = write_csv(tmp_path / "data.csv", [HEADER, *rows])
    return run_cli("train", source, "--out", tmp_path / "run", "--model=tfidf-linear", *options)


def test_awkward_labels_survive_saving_and_loading(tmp_path):
    labels = ["NA", "None", "01", "10", "2"]
    train(tmp_path, [(f"null w{n % 5} {n}", labels[n % 5]) for n in range(60)])
    assert clue_tf.load(tmp_path / "run").predict(f"w{n}" for n in range(5)) == labels


def test_labels_that_look_alike_lone_rows_and_unseen_labels_are_named(tmp_path):
    test = write_csv(tmp_path / "test.csv", [HEADER, ("plum", "fruit"), ("vote", "news")])
    result = train(tmp_path, [*toy_rows(), ("fig", "'fruit")], "--test", test)
    assert result.code == 0
    assert '''stay apart: 'fruit', "'fruit"''' in result.err
    assert '''Only one row has each of these labels: "'fruit"''' in result.err
    assert result.err.count("not trained on 'news'") == 1


def test_the_summary_counts_repeats_conflicts_leaks_and_cuts(tmp_path):
    rows = [(f"word{n} x", "ab"[n % 2]) for n in range(40)]
    rows += [("WORD0  x", "a"), ("word1 x", "a"), *((f"a b c {n}", "c") for n in range(10))]
    test = write_csv(tmp_path / "test.csv", [HEADER, ("word5 x", "b"), ("new", "a")])
    summary = train(tmp_path, [*rows, ("?", "")], "--test", test, "--set=max_length=3").out
    counts = json.loads((tmp_path / "run" / "metrics.json").read_text())["data"]
    assert list(counts.values()) == [2, 1, 1, 9, 1]
    for sentence in ("also in training: 1.", "another row's text: 2.", "1 text has conflicting"):
        assert sentence in summary


def test_a_file_sorted_by_label_trains_like_any_other(tmp_path):
    rows = sorted(toy_rows(600), key=lambda row: row[1])
    source = write_csv(tmp_path / "sorted.csv", [HEADER, *rows])
    # Too few steps to reach the last class, were the rows taken in order.
    options = TINY | {"max_steps": 22, "rate_decay": False, "model": "textcnn", "baseline": False}
    run = clue_tf.train(source, out=tmp_path, **options)
    scores = json.loads((run / "metrics.json").read_text())["holdout_classes"]
    assert [each["rows"] for each in scores.values()] == [20, 20, 20]
    assert min(each["recall"] for each in scores.values()) > 0.8


def test_hopeless_data_is_refused_before_tensorflow_loads(tmp_path):
    hopeless = {
        "at least two": [("a", "x"), ("b", "x")],
        "no rows": [],
        "look like ids": [(f"text {n}", n) for n in range(9)],
        "over the limit of 5,000": [(f"text {n}", n // 3) for n in range(15_003)],
        "Too few rows": [("one", "a"), ("two", "b")],
    }
    commands = [
        ["train", write_csv(tmp_path / f"{n}.csv", [HEADER, *rows]), "--out", tmp_path / "run"]
        for n, rows in enumerate(hopeless.values())
    ]
    for message, result in zip(hopeless, run_without_tensorflow(*commands), strict=True):
        assert (result.code, message in result.err) == (2, True), result.err
