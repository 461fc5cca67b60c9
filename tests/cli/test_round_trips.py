"""What one command writes or remembers, the next reads the same."""

import csv
import io
import json
import subprocess

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clue_tf
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.datasets.sources import read_training_rows
from tests.helpers import PROGRAM, RELEASED, run_cli, toy_rows, write_csv

MODEL = RELEASED / "1" / "tfidf.clue"
PARTS = ["'", "'", "=", "-", "+", "@", "5", " ", "rain"]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=4).map(lambda parts: "".join(parts).strip())


def after_a_spreadsheet(output, path, removes, **filled):
    """Some spreadsheets take a cell's first apostrophe for a mark, and do not save it."""
    rows = [row | filled for row in csv.DictReader(io.StringIO(output))]
    cells = [[x.removeprefix("'") if removes else x for x in row.values()] for row in rows]
    return read_training_rows(write_csv(path, [[*rows[0]], *cells]), Request())


@settings(max_examples=30)
@given(st.lists(TEXTS, max_size=5), st.booleans())
def test_predicts_texts_come_back(tmp_path_factory, texts, removes):
    path, texts = tmp_path_factory.getbasetemp() / "trip.csv", ["'=first", *texts]
    output = run_cli("predict", MODEL, write_csv(path, [("text",), *zip(texts)])).out
    assert not [row for row in csv.reader(io.StringIO(output)) if row[0].startswith(("=", "@"))]
    assert after_a_spreadsheet(output, path, removes).texts == texts


@pytest.mark.parametrize("removes", [False, True])
def test_suggests_and_audits_texts_and_labels_come_back(tmp_path, removes):
    starts, names = ["=", "'", "'@", "- "], {"fruit": "+", "sport": "'90s", "weather": "=x"}
    rows = [(starts[n % 4] + text, names[label]) for n, (text, label) in enumerate(toy_rows(36))]
    data = write_csv(tmp_path / "data.csv", [("text", "label"), *rows])
    output = run_cli("audit", data, "--encoder=lstm").out
    found = after_a_spreadsheet(output, tmp_path / "a.csv", removes)
    assert sorted(zip(found.texts, found.labels, strict=True)) == sorted(rows)
    output = run_cli("suggest", MODEL, data).out
    found = after_a_spreadsheet(output, tmp_path / "a.csv", removes, label="'+")
    assert ({*found.texts}, {*found.labels}) == ({text for text, _ in rows}, {"+"})


def test_a_row_that_is_left_empty_is_unlabelled_even_with_a_separator(tmp_path):
    rows = [
        ("id", "text", "suggested", "label"),
        (1, "both", "[]", "a|b"),
        (2, "skipped", "[]", ""),
    ]
    found = read_training_rows(write_csv(tmp_path / "a.csv", rows), Request(Columns(separator="|")))
    assert (found.labels, found.unlabelled) == ([("a", "b")], ["skipped"])


def test_a_label_that_was_copied_into_another_file_loses_its_guard(tmp_path):
    path = write_csv(tmp_path / "a.csv", [("text", "label"), ("'=mine", "'+"), ("''too", "'90s")])
    rows = read_training_rows(path, Request())
    assert (rows.texts, rows.labels) == (["'=mine", "''too"], ["+", "'90s"])


@pytest.mark.parametrize(
    "arguments",
    [
        *(["predict", MODEL, source] for source in ("in/a.csv", "-", "in/*.csv", "in", "link.csv")),
        ["suggest", MODEL, "in/a.csv"],
        ["audit", "in/a.csv"],
    ],
    ids=str,
)
def test_output_is_never_appended_to_the_input(tmp_path, arguments):
    path = write_csv(tmp_path / "in" / "a.csv", [("text", "label"), ("rain", "weather")])
    (tmp_path / "link.csv").hardlink_to(path)
    before = path.read_bytes()
    with path.open("ab") as output, path.open("rb") as given:
        streams = {"stdin": given, "stdout": output, "stderr": subprocess.PIPE}
        done = subprocess.run([PROGRAM, *arguments], cwd=tmp_path, timeout=60, **streams)
    assert (done.returncode, b"which is also read" in done.stderr) == (2, True)
    assert path.read_bytes() == before


def test_a_table_that_lacks_a_text_column_is_refused(tmp_path):
    frame = pd.DataFrame(toy_rows(30), columns=["body", "label"]).assign(subject="A note")
    both = clue_tf.train(frame, out=tmp_path / "both", model="tfidf-linear")
    body = clue_tf.train(frame.drop(columns="subject"), out=tmp_path / "one", model="tfidf-linear")
    for run, columns, missing in ((both, ["body"], "subject"), (body, ["subject"], "body")):
        with pytest.raises(clue_tf.ClueError, match=f"lacks '{missing}'"):
            clue_tf.load(run).predict(frame[columns])
        frame[[*columns, "label"]].to_csv(path := tmp_path / "a.csv", index=False)
        for verb in ("predict", "evaluate", "suggest"):
            result = run_cli(verb, run, path)
            assert (result.code, f"lacks '{missing}'" in result.err) == (2, True)
            assert run_cli(verb, run, path, "--text-column", *columns).code == 0
    path.write_text(run_cli("predict", both, path, "--text-column=subject").out)
    assert run_cli("evaluate", both, path).code == 0  # its `text` has them joined already


def test_training_from_a_run_keeps_what_its_labels_and_texts_mean(tmp_path):
    def tickets(name, rows):
        cells = [(text, "a note", label, "x") for text, label in rows]
        return write_csv(tmp_path / name, [("said", "comment", "desk", "category"), *cells])

    old, new = tickets("old.csv", toy_rows(60)), tickets("new.csv", toy_rows(60, seed=1))
    reading = {"text_columns": ["said"], "label_column": "desk", "label_map": {"sport": "weather"}}
    first = clue_tf.train(old, out=tmp_path / "1", model="tfidf-linear", **reading)
    second = clue_tf.train([old, new], start=first, out=tmp_path / "2")
    assert clue_tf.load(second).labels == ["fruit", "weather"]
    assert clue_tf.load(second).predict(["goal match", "plum pear"]) == ["weather", "fruit"]
    newest = tickets("newest.csv", toy_rows(60, seed=2))
    third = clue_tf.train(newest, start=second, out=tmp_path / "3", label_map={"fruit": "food"})
    assert clue_tf.load(third).labels == ["food", "weather"]


@pytest.mark.parametrize(
    ("cell", "reading"),
    [(lambda label: json.dumps([label]), {}), ("{}|any".format, {"label_separator": "|"})],
)
def test_training_from_a_run_reads_cells_as_that_run_did(tmp_path, cell, reading):
    old, new = (
        pd.DataFrame([(t, cell(c)) for t, c in toy_rows(60, seed)], columns=["text", "label"])
        for seed in (0, 1)
    )
    first = clue_tf.train(old, out=tmp_path / "1", model="tfidf-linear", **reading)
    second = clue_tf.train([old, new], start=first, out=tmp_path / "2")
    assert clue_tf.load(second).labels == clue_tf.load(first).labels
