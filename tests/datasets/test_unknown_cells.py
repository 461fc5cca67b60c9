"""What a file leaves undecided is unknown, and a file without labels is unlabelled."""

import io
import json

import pandas as pd
import pytest

import clue_tf
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.datasets.sources import read_test_rows, read_training_rows
from clue_tf.runs.resuming import inputs_of
from clue_tf.tasks.partial_label import PartialLabel
from tests.helpers import TOPICS, run_cli, tagged_rows, toy_rows, write_csv


def read(*sources, **columns):
    return read_training_rows([*sources], Request(Columns(**columns)))


def partial(names, known):
    return PartialLabel(names, frozenset(known))


def table(*lines):
    return pd.read_csv(io.StringIO("\n".join(lines)), dtype=str, keep_default_na=False)


def verdicts(*rows):
    return pd.DataFrame(map(str.split, rows), columns=["text", "label", "answer"])


FLAGS = table("text,a,b,c", "t1,1,1,0", "t2,0,0,1", "t3,1,0,", "t4,0,0,NA", "t5,,,")
LABELS = [("a", "b"), ("c",), partial("a", "ab"), partial("", "ab")]


def test_a_blank_among_zeros_and_a_missing_key_are_unknown():
    shares = [
        {k: int(x) for k, x in row.items() if x in ("0", "1")} for row in FLAGS.to_dict("records")
    ]
    for source in (FLAGS, pd.DataFrame({"text": FLAGS.text, "cats": shares})):
        rows = read(source)
        assert (rows.labels, rows.unlabelled) == (LABELS, ["t5"])
        assert rows.labels[2].known is rows.labels[3].known
        assert (rows.take([3]) + rows.take([2])).labels == LABELS[:1:-1]


def test_a_class_that_is_marked_only_where_it_applies_is_absent_elsewhere():
    assert read(table("text,a,b", "t1,1,1", "t2,0,", "t3,1,")).labels == [("a", "b"), (), ("a",)]


def test_one_blank_does_not_turn_one_label_into_several():
    rows = read(table("text,a,b", "t1,1,0", "t2,0,1", "t3,,0", "t4,1,"))
    assert (rows.labels, rows.unlabelled) == (["a", "b", "a"], ["t3"])


def test_a_file_says_nothing_of_a_class_that_it_has_no_column_for():
    older = table("text,a,B", "t6,1,0", "t7,0,1")
    assert read(FLAGS, older).labels[4:] == [partial("a", "ab"), partial("b", "ab")]
    assert read(table("text,c", "t8,0"), FLAGS).labels[0] == partial("", "c")
    named = read(FLAGS, older, label_columns=("a", "b", "c"))
    assert named.labels[4:] == [partial("a", "ab"), partial("b", "ab")]
    test = read_test_rows(older, Request().like(named.columns, [*"abc"]))
    assert test.labels == named.labels[4:]
    with pytest.raises(clue_tf.ClueError, match="No file has a column named 'd'"):
        read(FLAGS, older, label_columns=("a", "d"))


def test_a_label_map_keeps_what_is_unknown():
    labels = read(FLAGS, table("text,a,b,c", "t6,0,0,0"), label_map={"a": "x", "c": "b"}).labels
    assert labels == [("b", "x"), ("b",), partial("x", "x"), partial("", "x"), ()]


def test_a_rejected_label_is_a_known_no_and_rows_about_one_text_are_merged():
    first = verdicts("t1 a accept", "t2 a reject", "t3 a accept", "t3 a reject", "t4 a ignore")
    second = verdicts("t1 b accept", "t2 b accept", "t5 b reject")
    for rows in (read(first, second), read(pd.concat([first, second]))):
        assert rows.labels == [("a", "b"), ("b",), partial("", "b")]
        assert (rows.texts, sorted(rows.unlabelled)) == (["t1", "t2", "t5"], ["t3", "t4"])
    alone = verdicts("t1 a accept", "t2 b accept", "t3 a reject", "t4 b reject")
    assert read(alone).unlabelled == ["t3", "t4"]
    assert read(alone, multi_label=True).labels[2:] == [partial("", "a"), partial("", "b")]


def test_one_question_that_is_accepted_or_rejected_has_two_classes():
    rows = read(source := verdicts("t1 spam accept", "t2 spam reject"))
    assert rows.labels == ["spam", "not spam"]
    assert read_test_rows(source, Request().like(rows.columns, rows.labels)).labels == rows.labels


@pytest.mark.parametrize(
    "source",
    [
        table("text,a,b", "t1,1,", "t2,,1", "t3,,"),
        table("text,labels", 't1,["a"]', 't2,["b"]', "t3,[]"),
    ],
)
def test_empty_rows_among_single_labels_need_a_flag(source):
    with pytest.raises(clue_tf.ClueError, match=r"--empty-is-unlabelled.*--multi-label"):
        read(source)
    assert read(source, empty_is_unlabelled=True).labels == ["a", "b"]
    assert read(source, multi_label=True).labels == [("a",), ("b",), ()]
    assert read(source, table("text,a,b", "t4,1,1")).labels[2] == ()


def test_resuming_tells_unknown_from_no_and_keeps_the_digest_of_other_data():
    def digest(cell):
        rows = read(table("text,a,b", "t1,1,1", "t2,0,0", f"t3,1,{cell}"))
        return inputs_of([rows], {})["data"]

    assert digest("0") == "625cdf7b75f7e6c327931c41a1973996" != digest("")


def test_a_label_that_was_added_later_is_learned_scored_and_audited(tmp_path):
    rows = [[text, *(int(name in labels) for name in TOPICS)] for text, labels in tagged_rows(300)]
    for row in rows[:220]:
        row[3] = ""
    data = write_csv(tmp_path / "a.csv", [("text", *TOPICS), *rows])
    run = clue_tf.train(data, out=tmp_path / "run", model="tfidf-linear")
    answers = clue_tf.load(run).predict(["more rain snow today", "a plum with pear"])
    assert answers == [["weather"], ["fruit"]]
    assert json.loads(run_cli("evaluate", run, data, "--json").out)["micro_f1"] > 0.97
    (audit := tmp_path / "audit.csv").write_text(run_cli("audit", data, "--encoder=lstm").out)
    again, first = ({*zip(x.texts, x.labels, strict=True)} for x in (read(audit), read(data)))
    assert again == first


def test_several_label_columns_are_that_many_labels(tmp_path):
    rows = [
        (t, n % 2, n % 3, *(int(c == x) for x in TOPICS)) for n, (t, c) in enumerate(toy_rows(60))
    ]
    data = write_csv(tmp_path / "a.csv", [("text", "seen", "author", *TOPICS), *rows])
    train = ["train", data, "--model=tfidf-linear", "--out", tmp_path / "run"]
    flags = [f"--label-column={name}" for name in TOPICS]
    assert "'author' holds '2'" in run_cli(*train, *flags, "--label-column=author").err
    assert "no column named 'news'" in run_cli(*train, *flags, "--label-column=news").err
    assert run_cli(*train, *flags[:2], "--set=label_column=weather").code == 0
    assert clue_tf.load(tmp_path / "run").labels == [*TOPICS]
    for named in ([], flags):
        scores = run_cli("evaluate", tmp_path / "run", data, "--json", *named).out
        assert json.loads(scores)["accuracy"] == 1
    options = {"label_column": ["fruit", "sport"], "model": "tfidf-linear", "out": tmp_path / "two"}
    assert clue_tf.load(clue_tf.train(data, **options)).multi_label
    assert clue_tf.load(clue_tf.train(data, resume=True, **options)).labels == ["fruit", "sport"]


@pytest.mark.parametrize("label", ["label", "desk"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("inbox.csv", "text\nnew one\nnew two\n"),
        ("inbox.csv", "id,text,received\n1,new one,today\n2,new two,then\n"),
        ("inbox.csv", "text,ticket\nnew one,0\nnew two,0\n"),
        ("inbox.txt", "new one\nnew two\n"),
        ("inbox.jsonl", '{"text": "new one"}\n{"text": "new two"}\n'),
    ],
)
def test_a_file_with_no_label_column_is_unlabelled_beside_others(tmp_path, name, content, label):
    rows = [("text", "ticket", label), *((f"old {n}", n, n % 2) for n in range(6))]
    labelled, inbox = write_csv(tmp_path / "old.csv", rows), tmp_path / name
    inbox.write_text(content)
    for found in (read(labelled, inbox, label=label), read(labelled, inbox), read(inbox, labelled)):
        assert (found.labels, found.unlabelled) == ([*"010101"], ["new one", "new two"])
        assert found.columns.label == label
    with pytest.raises(clue_tf.ClueError, match="no column named 'kind'"):
        read(labelled, inbox, label="kind")


def test_a_file_that_may_have_labels_is_not_left_unlabelled(tmp_path):
    labelled = table("text,category,label", "t1,x,a", "t2,x,b")
    assert read(labelled, table("text,category", "t3,x")).unlabelled == ["t3"]
    assert read(labelled, table("text,desk", "t3,a")).labels == [*"aba"]
    unclear = table("text,channel", "t3,web", "t4,web")
    with pytest.raises(clue_tf.ClueError, match=r"may have labels in 'channel'.*--label-column"):
        read(labelled, unclear)
    assert read(labelled, unclear, label="label").unlabelled == ["t3", "t4"]


def test_an_inbox_needs_no_ids_or_groups(tmp_path):
    rows = [(text, label, n, n // 2) for n, (text, label) in enumerate(toy_rows(60))]
    labelled = write_csv(tmp_path / "a.csv", [("text", "label", "key", "who"), *rows])
    inbox = write_csv(tmp_path / "b.csv", [("text",), ("a new text",)])
    options = ["--id-column=key", "--group-column=who", "--model=tfidf-linear"]
    result = run_cli("train", inbox, labelled, *options, "--out", tmp_path / "run")
    assert (result.code, "1 row, of which 1 unlabelled" in result.err) == (0, True)
