"""`predict` gives one answer for each row, and training reads back what was written."""

import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

import clue_tf
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_training_rows
from tests.helpers import RELEASED, run_cli, write_csv, write_toy_csv

MODEL = RELEASED / "1" / "tfidf.clue"
PARTS = [*" ,;|\t\n\r\"'\\é字\u2028", "rain", "text", "label", "NA", "01", "\r\n", '""', "sep=;"]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=5).map("".join)
TEXTS = TEXTS.filter(lambda text: {*text} != {"\r"})  # pandas writes that as a blank line
ROWS = st.lists(st.tuples(TEXTS, st.sampled_from(["a", "01", "NA", 'x, "y"', ""])), max_size=6)


def with_csv(frame, path, **options):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **options).writerows([frame.columns, *frame.to_numpy()])


def with_openpyxl(frame, path):
    book = Workbook()
    for row in [frame.columns, *frame.to_numpy()]:
        book.active.append([*row])
    book.save(path)


WRITERS = {
    "pandas.csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv": lambda frame, path: frame.to_csv(path, sep=";", encoding="utf-8-sig"),
    "pandas.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "pandas.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "pandas.parquet": lambda frame, path: frame.to_parquet(path),
    "pandas.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "module.csv": with_csv,
    "quoted.tsv": lambda frame, path: with_csv(frame, path, delimiter="\t", quoting=csv.QUOTE_ALL),
    "openpyxl.xlsx": with_openpyxl,
}


def answers(*arguments):
    result = run_cli("predict", MODEL, *arguments, "--format=jsonl")
    assert result.code == 0, result.err
    return [*map(json.loads, result.out.splitlines())]


def texts_of(*arguments):
    return [answer["text"] for answer in answers(*arguments)]


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=12)
@given(rows=ROWS, columns=st.permutations(["text", "label"]))
def test_any_table_is_read_as_it_was_written(tmp_path_factory, name, rows, columns):
    frame = pd.DataFrame([("first", "a"), *rows], columns=["text", "label"])[columns]
    path = tmp_path_factory.getbasetemp() / name
    texts = frame.text.map(str.strip)
    if name.endswith("xlsx"):  # XML has one kind of line end
        texts = texts.str.replace(r"\r\n?", "\n", regex=True)
    for table in (frame[["text"]], frame):
        WRITERS[name](table, path)
        assert texts_of(path) == [*texts]
    found = read_training_rows(path, Request())
    assert found.texts == [*texts[frame.label != ""]]
    assert found.labels == [*filter(None, frame.label)]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "one\rtwo\nthree\n\nfour", ["one\rtwo", "three", "", "four"]),
        ("a.txt", "one\rtwo\rthree\r", ["one", "two", "three"]),
        ("a.txt", "Well, comment\nmore\n", ["Well, comment", "more"]),
        ("a.txt", "id\ttext\n1\tone\n", ["one"]),
        ("a.csv", "text\nred, ripe\n\ntext\n\n", ["red, ripe", "", "text"]),
        ("a.csv", "text,from\none,web\n,\n\ntext,from\n", ["one", "", "text"]),
        ("a.csv", "complaint\nit broke\nit is slow\n", ["it broke", "it is slow"]),
    ],
)
def test_each_row_gets_its_answer(tmp_path, name, content, texts):
    (tmp_path / name).write_text(content, newline="")
    assert texts_of(tmp_path / name) == texts
    out = run_cli("predict", MODEL, tmp_path / name).out
    assert len([*csv.DictReader(io.StringIO(out))]) == len(texts)


@pytest.mark.parametrize(
    "texts", [["it will not start", "far too slow"], ["无法启动了", "速度太慢了"]]
)
def test_a_first_row_that_may_be_a_text_is_refused(tmp_path, texts):
    path = write_csv(tmp_path / "a.csv", zip(texts))
    assert "--no-header" in run_cli("predict", MODEL, path).err
    assert texts_of(path, "--no-header") == texts


def test_labels_are_never_classified_for_want_of_a_text(tmp_path):
    result = run_cli("predict", MODEL, write_csv(tmp_path / "a.csv", [("id", "label"), "1a"]))
    assert (result.code, result.out, "--text-column" in result.err) == (2, "", True)


def test_every_id_column_is_kept(tmp_path):
    path = write_csv(tmp_path / "a.csv", [("key", "label", "text"), (7, "old", "rain")])
    [answer] = answers(path, "--id-column=key", "--id-column=label")
    assert (answer["id_key"], answer["id_label"], answer["label"]) == ("7", "old", "weather")


def test_an_emoji_can_be_a_known_word_and_a_mark_cannot(tmp_path):
    rows = [(f"{face * count} !", face) for face in "🙂🙁" for count in range(1, 9)]
    data = write_csv(tmp_path / "a.csv", [("text", "label"), *rows])
    run = clue_tf.train(data, out=tmp_path, model="tfidf-linear")
    assert clue_tf.load(run).has_known_word(["🙂", "🚲", "!"]) == [True, False, False]


def test_evaluating_on_training_rows_gets_a_warning(tmp_path):
    data = write_csv(
        tmp_path / "a.csv", [("text", "label"), *((f"w{n}", n % 2) for n in range(20))]
    )
    run = clue_tf.train(data, out=tmp_path / "run", model="tfidf-linear")
    assert "texts of 20 of these 20 rows" in run_cli("evaluate", run / "model.clue", data).err
    assert "trained on the" not in run_cli("evaluate", run, write_toy_csv(tmp_path / "b.csv")).err


def test_no_row_is_taken_for_a_title_in_a_file_without_a_header(tmp_path):
    texts = ["it broke", "far too slow", "review", "fine"]
    path = write_csv(tmp_path / "a.csv", zip(texts))
    assert "--no-header" in run_cli("predict", MODEL, path).err
    assert texts_of(path, "--no-header") == texts
    path = write_csv(tmp_path / "b.csv", [("", "a"), *((text, "b") for text in texts * 2)])
    assert texts_of(path, "--no-header", "--text-column=1") == ["", *texts * 2]
