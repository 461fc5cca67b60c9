"""Every way of writing several labels gives the same rows."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from clue_tf.datasets.corpus import Columns, Request
from clue_tf.datasets.label_cells import FLAGS, labels_of_cells
from clue_tf.datasets.sources import read_test_rows, read_training_rows
from clue_tf.errors import ClueError
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL
from tests.helpers import run_cli, write_csv

TEXTS = ["where is my refund", "late and broken", "hello there", "not seen yet"]
LABELS = [["billing"], ["damage", "shipping"], [], None]
CLASSES = ["billing", "damage", "shipping"]


def read(path, **columns):
    return read_training_rows(str(path), Request(Columns(**columns)))


def each(spell, labels=LABELS):
    return [None if names is None else spell(names) for names in labels]


def flags(names, kind=int):
    return {name: kind(name in names) for name in CLASSES}


def saved(folder, suffix, columns):
    table, path = pd.DataFrame({"text": TEXTS} | columns), folder / f"rows.{suffix}"
    {
        "csv": lambda: table.to_csv(path),
        "xlsx": lambda: table.to_excel(path, index=False),
        "jsonl": lambda: table.to_json(path, orient="records", lines=True),
        "parquet": lambda: table.to_parquet(path),
    }[suffix]()
    return path


FORMS = {
    "lists": {"labels": LABELS},
    "tuples": {"tags": each(tuple)},
    "arrays": {"labels": each(lambda names: np.array(names, object))},
    "json": {"label": each(json.dumps)},
    "cats": {"cats": each(lambda names: flags(names, float))},
    "choices": {"topic": each(lambda names: json.dumps({"choices": names}))},
    "flags": {name: each(lambda names, name=name: int(name in names)) for name in CLASSES},
    "booleans": {name: each(lambda names, name=name: name in names) for name in CLASSES},
}


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_turns_it_on(tmp_path, form, suffix):
    rows = read(saved(tmp_path, suffix, FORMS[form]))
    assert (rows.task, rows.texts, rows.unlabelled) == (MULTI_LABEL, TEXTS[:3], TEXTS[3:])
    assert rows.labels == [*map(tuple, LABELS[:3])]
    assert "any number of labels" in rows.note


@pytest.mark.parametrize("form", ["lists", "cats", "flags"])
def test_with_exactly_one_label_in_each_row_it_stays_off_unless_forced(tmp_path, form):
    labels = [["billing"], ["damage"], ["shipping"], ["billing"]]
    columns = {
        "lists": {"labels": labels},
        "cats": {"cats": each(flags, labels)},
        "flags": pd.DataFrame(each(flags, labels)).to_dict("list"),
    }
    path = saved(tmp_path, "jsonl", columns[form])
    assert (read(path).task, read(path).labels) == (SINGLE_LABEL, [names[0] for names in labels])
    assert read(path, multi_label=True).labels == [*map(tuple, labels)]


def test_fasttext_marks(tmp_path):
    (path := tmp_path / "rows.txt").write_text("__label__b __label__a x y\n__label__b z\nunseen\n")
    rows = read(path)
    assert (rows.labels, rows.texts, rows.unlabelled) == (
        [("a", "b"), ("b",)],
        ["x y", "z"],
        ["unseen"],
    )


def test_an_empty_cell_is_counted_and_can_be_read_the_other_way(tmp_path):
    columns = {"labels": each(" | ".join)}
    rows = read(path := saved(tmp_path, "csv", columns), separator="|")
    assert rows.labels == [("billing",), ("damage", "shipping"), (), ()]
    assert "no label that applies: 2." in rows.note
    assert "--empty-is-unlabelled" in rows.note
    rows = read(path, separator="|", empty_is_unlabelled=True)
    assert (rows.unlabelled, "are unlabelled: 2." in rows.note) == (TEXTS[2:], True)
    assert read(saved(tmp_path, "jsonl", columns), separator="|").unlabelled == TEXTS[3:]


def test_ones_and_blanks_are_flags_too(tmp_path):
    columns = {name: [1 if name in (names or ()) else None for names in LABELS] for name in CLASSES}
    assert read(saved(tmp_path, "csv", columns)).labels[1:] == [("damage", "shipping"), (), ()]


@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        (["a|b", "c|d", "e"], "|"),
        (["bill;refund", "bill;fee", "bill", "parcel;late"], None),
        (["C", "C#", "F#"], None),
        (["Arts, Culture", "Sport", "[urgent]", "(0, 5]"], None),
    ],
)
def test_a_plain_cell_is_never_split_but_may_get_a_warning(cells, mark, caplog):
    assert labels_of_cells("f", "label", cells, Request())[:2] == (SINGLE_LABEL, cells)
    assert (f"--label-separator '{mark}'" in caplog.text) if mark else not caplog.text


@pytest.mark.parametrize("mark", "|;,#")
def test_cells_that_join_other_cells_are_refused_until_a_flag_settles_it(mark):
    cells = [f"a{mark} b", "a", f"b{mark}c", "c"]
    with pytest.raises(ClueError, match=f"--label-separator '[{mark}]' or.*multi_label=false"):
        labels_of_cells("f", "label", cells, Request())
    for request in (Request(Columns(multi_label=False)), Request().like(Columns(), cells)):
        assert labels_of_cells("f", "label", cells, request).each == cells


def test_fasttexts_marks_in_a_cell(tmp_path):
    frame = pd.DataFrame({"text": ["x", "y"], "label": ["__label__b __label__a", "__label__c"]})
    assert read_training_rows(frame, Request()).labels == [("a", "b"), ("c",)]


@given(st.lists(st.text(min_size=1).map(str.strip).filter(bool), min_size=2, unique=True))
def test_any_names_survive_being_printed(names):
    assume(not {name.lower() for name in names} <= FLAGS.keys())  # those are read as flags
    cells = [json.dumps(names), str(names), str(np.array(names, object)), str({*names})]
    assert {*labels_of_cells("f", "c", cells, Request()).each} == {tuple(sorted(names))}


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["[0, 1, 1]", "[1. 0. 0.]"], [("1", "2"), ("0",)]),
        (["[ 1 12]", "[3]"], [("1", "12"), ("3",)]),
        (["[b, a]", "[c]"], [("a", "b"), ("c",)]),
    ],
)
def test_other_ways_to_write_a_list(cells, labels):
    assert labels_of_cells("f", "c", cells, Request()).each == labels


@pytest.mark.parametrize("cell", ["['a', 'b", '[[0, 4, "PER"]]', '{"name": "a"}', "[np.str_('a')]"])
def test_a_broken_or_nested_list_is_refused_unless_taken_as_written(cell):
    with pytest.raises(ClueError, match="multi_label=false"):
        labels_of_cells("f", "c", [cell], Request())
    assert labels_of_cells("f", "c", [cell], Request(Columns(multi_label=False))).each == [cell]


def test_flags_beside_a_likely_label_column_are_not_guessed_at(tmp_path):
    columns = {"queue": ["a", "a", "b", "b"], "vip": [0, 1, 1, 0], "new": [1, 1, 0, 0]}
    with pytest.raises(ClueError, match="--label-column"):
        read(saved(tmp_path, "csv", columns))


def test_a_late_cell_that_is_no_flag_is_named(tmp_path):
    rows = [("text", "a", "b"), *[("x", 1, 1)] * 1001, ("y", -1, 0)]
    with pytest.raises(ClueError, match="'a' holds '-1'"):
        read(write_csv(tmp_path / "rows.csv", rows))


def test_test_rows_are_read_as_the_training_rows_were(tmp_path):
    several = write_csv(tmp_path / "a.csv", [("text", "tag"), ("x", "a;b"), ("y", "a")])
    single = write_csv(tmp_path / "b.csv", [("text", "tag"), ("x", "a"), ("y", "b")])
    like = Request().like(read(several, separator=";").columns)
    assert read_test_rows(str(several), like).labels == [("a", "b"), ("a",)]
    assert read_test_rows(str(single), like).labels == [("a",), ("b",)]
    lists = saved(tmp_path, "csv", FORMS["lists"])
    assert "Train with --multi-label" in run_cli("train", single, "--test", lists).err


def test_a_folder_of_tables_with_headers_is_a_source(tmp_path):
    for split in ("train", "test"):
        rows = ((f"{split} {n}", "a|b" if n % 2 else "a") for n in range(20))
        write_csv(tmp_path / "data" / f"{split}.csv", [("text", "labels"), *rows])
    options = ["--label-separator=|", "--model=tfidf-linear", "--out", tmp_path / "run"]
    assert "Test micro F1" in run_cli("train", tmp_path / "data", *options).out
    assert "on 20 rows" in run_cli("evaluate", tmp_path / "run", tmp_path / "data").out
