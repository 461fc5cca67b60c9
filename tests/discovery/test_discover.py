"""`discover`, with the tiny encoder, whose words' vectors are random."""

import csv
import random

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import clue_tf
from clue_tf.discovery import discovering
from tests.helpers import TOPICS, run_cli, write_csv

pytestmark = pytest.mark.usefixtures("hub")
KEYS = [words[0] for words in TOPICS.values()]
HOSTILE = ['=HYPERLINK("x") rain rain', "<script>alert(1)</script> goal goal goal"]


def texts_about(keys, each=40):
    rng, others = random.Random(0), [word for words in TOPICS.values() for word in words[1:]]
    return [f"{key} " * 6 + " ".join(rng.sample(others, 2)) for _ in range(each) for key in keys]


@pytest.fixture
def inbox(tmp_path):
    rows = [(f"t{n}", text, "web") for n, text in enumerate([*texts_about(KEYS), "", *HOSTILE])]
    return write_csv(tmp_path / "inbox.csv", [("ticket", "message", "channel"), *rows])


def test_a_list_of_texts_gets_named_groups_and_a_model_that_agrees():
    texts = texts_about(KEYS)
    found = clue_tf.discover(texts, 3)
    assert adjusted_rand_score(KEYS * 40, found.rows["group"]) == 1
    assert {name.split(",")[0].split()[0] for name in found.groups["name"]} == {*KEYS}
    assert found.model.predict(texts) == found.rows["name"].tolist()
    assert_allclose(found.model.predict_proba(texts).max(1), found.rows["probability"], atol=1e-4)
    for group in found.groups.itertuples():
        assert {*found.model.predict(group.typical)} == {group.name}


def test_the_folder_has_a_row_for_every_row_and_keeps_text_as_text(inbox, tmp_path):
    out = tmp_path / "groups"
    result = run_cli("discover", inbox, "--out", out, "--id-column", "ticket")
    assert result.code == 0, result.err
    for name in ("groups.csv", "coarse-groups.csv"):
        header, *rows = csv.reader((out / name).read_text().splitlines())
        assert header == ["id", "text", "group", "name", "probability"]
        assert [row[0] for row in rows] == [f"t{n}" for n in range(123)]
        assert [row[1] for row in rows[-3:]] == ["", f"'{HOSTILE[0]}", HOSTILE[1]]
    page = (out / "report.html").read_text()
    assert ("<script" in page, "&lt;script&gt;alert" in page) == (False, True)
    assert run_cli("predict", out, inbox).out.count("\n") == 124


@pytest.mark.parametrize("own_source", [True, False])
def test_its_classes_can_be_edited_and_trained(inbox, tmp_path, own_source):
    groups = clue_tf.discover(inbox, 3, out=tmp_path / "groups").groups
    file = tmp_path / "groups" / "classes.txt"
    file.write_text(file.read_text().replace(groups["name"][0] + "\t", "renamed\t"))
    source = inbox if own_source else file.with_name("groups.csv")
    model = clue_tf.load(clue_tf.train(source, classes=file, out=tmp_path / "run"))
    assert model.predict([texts[0] for texts in groups["typical"]]) == model.labels
    assert model.labels == ["renamed", *groups["name"][1:]]


def test_it_replaces_only_its_own_files_as_it_left_them(inbox, tmp_path):
    command = ["discover", inbox, "--out", tmp_path / "out", "--groups=3"]
    assert run_cli(*command).code == 0
    assert "already holds groups" in run_cli(*command).err
    assert run_cli(*command, "--overwrite").code == 0
    (tmp_path / "out" / "classes.txt").write_text("mine\n")
    assert "classes.txt has been edited" in run_cli(*command, "--overwrite").err
    assert (tmp_path / "out" / "classes.txt").read_text() == "mine\n"


def test_a_large_source_is_grouped_from_a_sample_whatever_its_order(monkeypatch):
    monkeypatch.setattr(discovering, "MOST_TEXTS", 60)
    monkeypatch.setattr(discovering, "_TEXTS_AT_ONCE", 50)
    table = pd.DataFrame({"text": texts_about(KEYS)})
    forward, backward = (clue_tf.discover(each, 3).rows for each in (table, table[::-1]))
    assert adjusted_rand_score(KEYS * 40, forward["group"]) == 1
    assert forward["name"].tolist() == backward["name"].tolist()[::-1]


@pytest.mark.parametrize(
    ("texts", "groups", "message"),
    [
        (texts_about(KEYS, 3), None, "at least 20 different texts, and there are 9"),
        ([], None, "and there are 0"),
        (["Same text", "same  TEXT"] * 50, None, "All the texts are the same"),
        ([f"{'rain ' * 20}{n}" for n in range(50)], None, "so alike"),
        (texts_about(KEYS, 10), 20, "too few for more than"),
        (texts_about(KEYS), 1, "at least 2 groups"),
        (["inbox.cvs"], None, "inbox.cvs.* is not a file"),
    ],
)
def test_texts_that_have_no_groups_get_a_message(texts, groups, message):
    with pytest.raises(clue_tf.ClueError, match=message):
        clue_tf.discover(texts, groups)
