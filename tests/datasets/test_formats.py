"""Every format gives the rows that a CSV file does."""

import csv
import gzip
import io
import json

import pandas as pd
import pytest
from openpyxl import Workbook

import clue_tf
from clue_tf import files
from clue_tf.datasets import folders
from clue_tf.datasets.adapters import delimited
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_test_rows, read_training_rows
from tests.helpers import RELEASED, run_cli, write_csv

ROWS = [("null", "01"), ("café =1", "10"), ("ПРИВЕТ", "2"), ("three", "NA"), ("four", "None")]
MODEL = RELEASED / "1" / "tfidf.clue"


def pairs(path, read=read_training_rows):
    rows = read(str(path), Request())
    return list(zip(rows.texts, rows.labels, strict=True))


def write_jsonl(path):
    lines = [json.dumps({"Label": label, " text": text, "id": 1}) for text, label in ROWS]
    content = "\ufeff" + "\r\n\r\n".join(lines).replace('"10"', "10").replace("Label", "label", 1)
    path.write_bytes(gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode())


def write_parquet(path):
    pd.DataFrame(ROWS, columns=["text", "label"], index=list("abcde")).to_parquet(path)


def write_workbook(path):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [("Tickets",), (), (None, "Text ", "LABEL"), *((None, *row) for row in ROWS)]:
        sheet.append(row)
    sheet["C4"], sheet["C4"].number_format, sheet["C5"], sheet["C6"] = 1, "00", 10.0, 2
    book.save(path)


def write_fasttext(path):
    path.write_text("".join(f"__label__{label} {text}\n\n" for text, label in ROWS), "utf-8")


def write_folders(path):
    for text, label in ROWS:
        (path / label).mkdir(parents=True)
        (path / label / "a.txt").write_text(f"{text}\n", "utf-8")
        (path / label / ".DS_Store").write_bytes(b"\xff\0")
    (path / "README").write_text("no class")


@pytest.fixture(
    params=[
        ("a.jsonl", write_jsonl),
        ("a.jsonl.gz", write_jsonl),
        ("a.parquet", write_parquet),
        ("a.xlsx", write_workbook),
        ("a.train", write_fasttext),
        ("a", write_folders),
    ],
    ids=lambda param: param[0],
)
def source(request, tmp_path):
    name, write = request.param
    write(tmp_path / name)
    return tmp_path / name


def test_texts_and_labels_are_kept_as_written(source):
    assert pairs(source) == pairs(source, read_test_rows) == ROWS


def test_predict_and_evaluate_read_it_too(source):
    answers = csv.DictReader(io.StringIO(run_cli("predict", MODEL, source).out))
    texts = [answer["text"] for answer in answers if answer.get("id") != "README"]
    assert texts == [text for text, _ in ROWS]
    assert "on 5 rows" in run_cli("evaluate", MODEL, source).out


def test_class_folders_may_be_divided_into_train_and_test(tmp_path):
    write_folders(tmp_path / "train")
    with pytest.raises(clue_tf.ClueError, match="no test split"):
        pairs(tmp_path, read_test_rows)
    (tmp_path / "test" / "NA").mkdir(parents=True)
    (tmp_path / "test" / "NA" / "x").write_text("held out")
    assert (pairs(tmp_path), pairs(tmp_path, read_test_rows)) == (ROWS, [("held out", "NA")])


def test_two_sheets_of_data_are_refused(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name in ("May", "June"):
            pd.DataFrame(ROWS, columns=["text", "label"]).to_excel(book, sheet_name=name)
    with pytest.raises(clue_tf.ClueError, match="sheets 'May', 'June'"):
        pairs(tmp_path / "a.xlsx")


def test_a_label_that_is_a_columns_name_does_not_make_a_header(tmp_path):
    rows = [(f"a few words {n}", ("comment", "question")[n % 2]) for n in range(8)]
    assert pairs(write_csv(tmp_path / "a.csv", [("said", "kind"), *rows])) == rows
    assert pairs(write_csv(tmp_path / "b.csv", [("A title",), ("said", "kind"), *rows])) == rows


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"text,label\n{'x' * 200},a\n"),
        ("a.csv", 'text,label\n"' + "x\n" * 200 + '",a\n'),
        ("a/spam/1.txt", "x\n" * 200),
    ],
)
def test_a_text_over_the_limit_is_refused(tmp_path, monkeypatch, name, content):
    for module in (files, delimited, folders):
        monkeypatch.setattr(module, "LONGEST_TEXT", 100)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(content)
    with pytest.raises(clue_tf.ClueError, match="over the limit of 100 characters"):
        pairs(tmp_path / name.partition("/")[0])
