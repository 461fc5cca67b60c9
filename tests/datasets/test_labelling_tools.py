"""Files in the shapes that labelling tools, trackers and data libraries write."""

import json
import zipfile
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest
from openpyxl import Workbook
from pyarrow import parquet

import clue_tf
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.datasets.sources import read_test_rows, read_training_rows
from tests.helpers import run_cli, toy_rows, write_csv

ROWS = [*toy_rows(12)]
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])
CLASSES = ["fruit", "sport", "weather"]


def read(source, header=True, **columns):
    return read_training_rows(source, Request(Columns(**columns), header=header))


def pairs(source, **options):
    rows = read(source, **options)
    return [*zip(rows.texts, rows.labels, strict=True)]


def written(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="")
    return path


def label_studio(text, *labels, **others):
    results = ({"result": [{"value": {"choices": [label]}}]} | others for label in labels)
    return {"id": 1, "data": {"text": text}, "annotations": [*results]}


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
@pytest.mark.parametrize("indent", [None, 1])
def test_every_json_that_pandas_writes(tmp_path, orient, indent):
    FRAME.to_json(tmp_path / "a.json", orient=orient, indent=indent)
    assert pairs(tmp_path / "a.json") == ROWS


SHAPES = {
    "columns.json": [json.dumps(FRAME.to_dict("list"))],
    "studio.json": [json.dumps([label_studio(*row) for row in ROWS])],
    "options.jsonl": [json.dumps({"text": t, "accept": [c], "answer": "accept"}) for t, c in ROWS],
    "stated.csv": ["sep=^", "said^kind", *map("^".join, ROWS)],
    "pipes.txt": ["text|label", *map("|".join, ROWS)],
    "comma.txt": [f"__label__{label},{text}" for text, label in ROWS],
    "spaced-comma.txt": [f"__label__{label} , {text}" for text, label in ROWS],
    "quoted.tsv": ['"text"\t"label"', *(f'"{text}"\t"{label}"' for text, label in ROWS)],
}


@pytest.mark.parametrize("name", SHAPES)
def test_other_shapes(tmp_path, name):
    assert pairs(written(tmp_path / name, SHAPES[name])) == ROWS


def test_a_zip_of_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("export/rows.jsonl", FRAME.to_json(orient="records", lines=True))
        archive.writestr("__MACOSX/export/._rows.jsonl", b"\0")
    assert pairs(path) == ROWS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.csv", "")
    with pytest.raises(clue_tf.ClueError, match="holds 2 files"):
        read(path)


def test_hugging_faces_class_names_beside_a_date_out_of_range(tmp_path):
    numbers = [CLASSES.index(label) for _, label in ROWS]
    dates = pa.array([2**62] * 13, pa.timestamp("us"))
    table = pa.table({"said": [*FRAME.text, "withheld"], "kind": [*numbers, -1], "at": dates})
    info = {"info": {"features": {"kind": {"names": CLASSES, "_type": "ClassLabel"}}}}
    table = table.replace_schema_metadata({"huggingface": json.dumps(info)})
    parquet.write_table(table, path := tmp_path / "a.parquet")
    assert (pairs(path, label="kind"), read(path, label="kind").unlabelled) == (ROWS, ["withheld"])


def test_without_a_header_columns_go_by_number_or_by_content(tmp_path):
    rows = [(f"{text}, too", label) for text, label in ROWS]
    path = written(tmp_path / "a.tsv", (f"{label}\t{text}" for text, label in rows))
    assert pairs(path, header=False) == pairs(path, header=False, text=("2",), label="1") == rows
    for columns in ({}, {"text": ("2",), "label": "1"}):
        with pytest.raises(clue_tf.ClueError, match="--no-header"):
            read(path, **columns)
    with pytest.raises(clue_tf.ClueError, match="Leave out --no-header"):
        read(write_csv(tmp_path / "b.csv", [("text", "label"), *ROWS]), header=False)


@pytest.mark.parametrize(
    "texts",
    [
        ['"opens here', "between", 'a 12"'],
        ['"Done" it says', '"all of it"'],
        ['"never closed', "b"],
    ],
)
def test_quotes_in_a_tsv_that_does_not_quote(tmp_path, texts):
    path = written(tmp_path / "a.tsv", ["label\ttext", *(f"a\t{text}" for text in texts)])
    assert read(path).texts == texts


def test_labels_that_were_rejected_or_disputed_do_not_train(tmp_path):
    answers = ["accept", "reject", "ignore"] * 4
    FRAME.assign(answer=answers).to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    assert pairs(tmp_path / "a.jsonl") == ROWS[::3]
    tasks = [("a", "x", "x"), ("b", "x", "y"), ("c",)]
    tasks = [*(label_studio(*task) for task in tasks), label_studio("d", "x", was_cancelled=True)]
    rows = read(written(tmp_path / "b.json", [json.dumps(tasks)]))
    assert (rows.labels, rows.unlabelled) == (["x"], ["b", "c", "d"])


def test_an_object_is_no_text(tmp_path):
    lines = (json.dumps({"fields": {"body": text}, "label": label}) for text, label in ROWS)
    with pytest.raises(clue_tf.ClueError, match="objects, not texts, under 'fields'"):
        read(written(tmp_path / "a.jsonl", lines))


def test_a_folder_of_unlabelled_texts_is_no_class(tmp_path):
    for name in ("neg", "pos", "unsup"):
        (tmp_path / name).mkdir()
        written(tmp_path / name / "1.txt", [f"a {name} text"])
    assert (read(tmp_path).labels, read(tmp_path).unlabelled) == (["neg", "pos"], ["a unsup text"])


def test_jiras_summary_is_read(tmp_path):
    rows = [
        ("Summary", "Key", "Labels", "Description"),
        ("It broke", 1, "a", ""),
        ("Slow", 2, "b", "Very"),
    ]
    assert read(write_csv(tmp_path / "a.csv", rows)).texts == ["It broke", "Slow Very"]


def test_jiras_repeated_column_gives_several_labels(tmp_path):
    rows = read(written(tmp_path / "a.csv", ["text,Labels,Labels", "x,b,a", "y,a,", "z,,"]))
    assert (rows.labels, rows.unlabelled) == ([("a", "b"), ("a",)], ["z"])


def test_a_half_empty_column_is_not_preferred_for_its_name(tmp_path):
    lines = ["complaint,comment,label", "it broke,,a", "too slow,see above,b"]
    with pytest.raises(clue_tf.ClueError, match="more text in 'complaint' than in 'comment'"):
        read(written(tmp_path / "a.csv", lines))


def test_cells_past_the_header_are_the_rest_of_the_text(tmp_path, caplog):
    path = written(tmp_path / "a.csv", ["v1,v2,,", "a,one text,,", "b,red,ripe,sweet"])
    assert read(path, text=("v2",), label="v1").texts == ["one text", "red,ripe,sweet"]
    assert "line 3: 4 cells under a header of 2. Cells that spilled" in caplog.text


def test_excels_errors_are_no_labels(tmp_path, caplog):
    book = Workbook()
    for row in [
        ("text", "label", "at"),
        ("a", "#N/A"),
        ("b", "#REF!"),
        ("c", "x", datetime(2020, 1, 1)),
    ]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx").unlabelled == ["a", "b"]
    assert "2 rows with '#N/A', '#REF!' for a label are unlabelled" in caplog.text


def train(tmp_path, *arguments):
    return run_cli("train", *arguments, "--model=tfidf-linear", "--out", tmp_path / "run")


def test_the_run_says_how_it_read_its_input(tmp_path):
    rows = [("text", "label"), *ROWS, ("", "sport"), ("new", ""), ("", ""), ("text", "label")]
    result = train(tmp_path, write_csv(tmp_path / "a.csv", rows))
    said = "as CSV, with the text in 'text' and the labels in 'label': 16 rows, of which "
    assert f"{said}1 unlabelled, 1 empty and 2 skipped." in result.err
    assert "1 row with a label but an empty text" in result.err
    empty = write_csv(tmp_path / "b.csv", [("text", "label"), ("", "a"), ("", "b")])
    assert "has no text" in run_cli("train", empty).err


def test_spellings_are_merged_and_missing_values_are_no_classes(tmp_path):
    labels = ["2", "2.0", "02", "to do", "to do", "To_Do", "nan", "[object Object]", "-2"]
    data = write_csv(tmp_path / "a.csv", [("text", "label"), *enumerate(labels * 3)])
    test = write_csv(tmp_path / "b.csv", [("text", "label"), ("x", "TO DO"), ("y", "-2.0")])
    err = train(tmp_path, data, "--test", test).err
    assert clue_tf.load(tmp_path / "run").labels == ["-2", "02", "2", "to do"]
    assert "'2.0 into 2', 'To_Do into to do'" in err
    assert "6 rows with 'nan', '[object Object]' for a label are unlabelled" in err
    assert "not trained on" not in err + run_cli("evaluate", tmp_path / "run", test).err


def test_labels_that_a_model_has_are_kept_as_they_are_written(tmp_path):
    labels = ["us", "US", "nan"]
    data = write_csv(
        tmp_path / "a.csv",
        [("text", "label"), *((f"w{n % 3} {n}", labels[n % 3]) for n in range(30))],
    )
    train(tmp_path, data, *(f"--label-map={label}={label}" for label in labels))
    scores = json.loads(run_cli("evaluate", tmp_path / "run", data, "--json").out)
    assert (scores["rows"], scores["accuracy"], {*scores["classes"]}) == (30, 1, {*labels})
    # An earlier release's model has such labels without a label map.
    rows = read_test_rows(data, Request().like(Columns(), labels))
    assert rows.labels == labels * 10


def test_several_files_and_patterns_are_one_source(tmp_path):
    write_csv(tmp_path / "1.csv", [("text", "label"), *ROWS[:5]])
    write_csv(tmp_path / "2.csv", [("Label", "Text"), *(row[::-1] for row in ROWS[5:9])])
    write_csv(tmp_path / "3.csv", [("text", "label"), ("not yet", "")])
    FRAME[9:].to_parquet(tmp_path / "[4].parquet")
    source = [tmp_path / "*.csv", tmp_path / "[4].parquet"]
    assert (pairs(source), read(source).unlabelled) == (ROWS, ["not yet"])
    assert train(tmp_path, *source).err.count("Read ") == 4
    assert "on 12 rows" in run_cli("evaluate", tmp_path / "run", *source).out
    assert len(run_cli("predict", tmp_path / "run", source[0]).out.splitlines()) == 11
    assert "No file matches" in train(tmp_path, tmp_path / "*.tsv", "--overwrite").err
    several = pd.DataFrame({"text": ["x"], "labels": [["b", "a"]]})
    assert read([FRAME[:1], several]).labels == [("fruit",), ("a", "b")]


def test_a_label_map_merges_and_drops_here_and_in_evaluation(tmp_path):
    data = write_csv(tmp_path / "a.csv", [("text", "label"), *toy_rows(30), ("hm", "other")])
    names = ["sport=outdoors", "weather=outdoors", "other=", "typo=x"]
    assert "label map: 'typo'" in train(tmp_path, data, *(f"--label-map={x}" for x in names)).err
    assert clue_tf.load(tmp_path / "run").labels == ["fruit", "outdoors"]
    scores = json.loads(run_cli("evaluate", tmp_path / "run", data, "--json").out)
    assert (scores["rows"], scores["accuracy"]) == (30, 1)
    several = pd.DataFrame({"text": ["x"], "labels": [["a", "b", "c"]]})
    assert read_test_rows(several, Request(Columns(label_map={"a": "b", "c": ""}))).labels == [
        ("b",)
    ]


def test_a_frames_title_and_body_are_joined_wherever_it_is_given(tmp_path):
    frame = pd.DataFrame(toy_rows(60), columns=["subject", "label"]).assign(
        body=["a note", None] * 30
    )
    run = clue_tf.train(frame, test=frame[:9], out=tmp_path, model="tfidf-linear")
    fitted = clue_tf.ClueClassifier("tfidf-linear").fit(frame[["body", "subject"]], frame.label)
    texts = [f"{frame.subject[0]} a note", frame.subject[1]]
    for model in (clue_tf.load(run), fitted):
        assert (model.predict_proba(frame[:2]) == model.predict_proba(texts)).all()
        assert [*model.predict(frame.drop(columns="label"))] == [*frame.label]
