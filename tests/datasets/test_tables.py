"""Users' CSV and TSV files."""

import gzip

import pytest

from clue_tf import ClueError
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.datasets.sources import read_test_rows, read_training_rows

CLEAN = 'text,label\n"café, please",NA\nnull,01\n'


def read(tmp_path, content, name="data.csv", encoding="utf-8", **columns):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    rows = read_training_rows(str(path), Request(Columns(**columns), encoding))
    return list(zip(rows.texts, rows.labels, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n" + CLEAN + "\n,\n",
        "text;label\ncafé, please;NA\nnull;01\n",
        "text\tlabel\ncafé, please\tNA\nnull\t01\n",
        ' Label , TEXT \nNA , "café, please"\n01, null\n',
        ',text,label,\n0,"café, please",NA,\n1,null,01,\n',
        'text,label\n"café, please",NA\ntext,label\nnull,01\n',
        "Tickets; by team; and, by day\n\n" + CLEAN,
        "Exported,2026-01-01\n" + CLEAN,
        "sep=;\ntext;label\ncafé, please;NA\nnull;01\n",
        'id,review,stars\n7,"café, please",NA\n8,null,01\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert read(tmp_path, content) == [("café, please", "NA"), ("null", "01")]


def test_gzip_and_a_named_encoding(tmp_path):
    packed = gzip.compress(CLEAN.encode("utf-16"))
    assert read(tmp_path, packed, "data.csv.gz", "utf-16") == read(tmp_path, CLEAN)


def test_a_cell_may_hold_line_breaks_and_be_long(tmp_path):
    text = "one\ntwo\u2028three " + "x" * 200_000
    assert read(tmp_path, f'text,label\n"{text}",a\n') == [(text, "a")]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({}, ("Head the body", "a")),
        ({"field": "title"}, ("Head", "a")),
        ({"field": "body"}, ("the body", "a")),
        ({"text": ("Note", "title"), "label": "team"}, ("a note Head", "x")),
    ],
)
def test_fields_and_named_columns(tmp_path, columns, expected):
    content = "body,title,note,team,label\nthe body,Head,a note,x,a\n"
    assert read(tmp_path, content, **columns) == [expected]


def test_columns_with_other_names_are_told_apart_by_their_content(tmp_path):
    content = "ticket,queue,complaint\n" + "".join(f"{n},q{n % 2},it broke {n}\n" for n in range(6))
    assert read(tmp_path, content)[1] == ("it broke 1", "q1")


def test_rows_without_a_label_are_kept_apart_and_counted_in_a_test_file(tmp_path, caplog):
    (path := tmp_path / "data.csv").write_text("text,label\none,a\ntwo,\nthree\n")
    rows = read_test_rows(str(path), Request())
    assert (rows.texts, rows.unlabelled) == (["one"], ["two", "three"])
    assert "left out 2 rows" in caplog.text


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (CLEAN.encode("cp1252"), {}, "not utf-8 text.*--encoding"),
        (CLEAN.encode("utf-16-le"), {}, "not utf-8 text"),
        (CLEAN, {"encoding": "klingon"}, "Unknown encoding"),
        ('text,label\nfine,a\n"open,b\nmore,c\n', {}, "line 3: a quoted cell"),
        ("text,label\nred, ripe,a\n", {}, "line 2: 3 cells"),
        ("".join(f"a text {n},{'ab'[n % 2]}\n" for n in range(9)), {}, "no header"),
        ("a,b,c\nx y,z w,q r\n", {}, "'a', 'b', 'c'.*--label-column"),
        (CLEAN, {"label": "kind"}, "no column named 'kind'"),
        (CLEAN, {"field": "title"}, "no title column"),
        (b"PK", {"name": "data.ods"}, "as CSV"),
        (b"PK", {"name": "data.xlsx"}, "as an Excel workbook"),
        (b"PAR1", {"name": "data.parquet"}, "as Parquet"),
        ('{"text": "a"}\n{"text": \n', {"name": "data.jsonl"}, "line 2, is not one whole JSON"),
        ('[\n{"text": "a"},\n', {"name": "data.json"}, "line 2, is not one whole JSON"),
        ('["a", "b"]', {"name": "data.json"}, "row 1 is no JSON object"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {"name": "data.csv.gz"}, "Cannot read"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_cause(tmp_path, content, options, message):
    with pytest.raises(ClueError, match=message):
        read(tmp_path, content, **options)
