"""Training from the names of the classes, and from rows that are no fair sample."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import clue_tf
from clue_tf.datasets.classes import read_classes
from tests.helpers import TINY, TOPICS, run_cli, toy_rows, write_csv, write_toy_csv
from tests.training.helpers import corpus_for, table_of

pytestmark = pytest.mark.usefixtures("topical_hub")
CLASSES = {name: " ".join(words) for name, words in TOPICS.items()}
TEST = table_of(toy_rows(90, seed=9))


def accuracy(run):
    return np.mean(clue_tf.load(run).predict(TEST["text"]) == TEST["label"])


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


@pytest.fixture
def classes(tmp_path):
    lines = (f"{name}\t{description}\n" for name, description in CLASSES.items())
    (file := tmp_path / "classes.txt").write_text("".join(lines))
    return file


@pytest.fixture
def inbox(tmp_path):
    rows = [(text, f"customer {n % 4}") for n, (text, _) in enumerate(toy_rows(300))]
    return write_csv(tmp_path / "inbox.csv", [("text", "customer"), *rows])


def test_a_source_without_labels_is_told_what_to_do(tmp_path):
    source = write_csv(tmp_path / "inbox.csv", [("text", "label"), ("a text", ""), ("more", "")])
    assert "`clue-tf discover` finds the classes" in run_cli("train", source).err


@pytest.mark.parametrize("has_texts", [False, True])
def test_without_labels_it_learns_and_claims_nothing(classes, inbox, tmp_path, has_texts):
    run = tmp_path / "run"
    result = run_cli("train", *[inbox] * has_texts, "--classes", classes, "--out", run)
    assert result.code == 0, result.err
    assert accuracy(run) > 0.8
    metrics = metrics_of(run)
    assert (metrics["pseudo_labelled_rows"] > 0, metrics["holdout_rows"]) == (has_texts, 0)
    assert not any("accuracy" in key for key in metrics)
    assert ("%" in result.out + run_cli("info", run).out, "evaluate" in result.out) == (False, True)
    assert "has no scores" in run_cli("report", run).err
    with pytest.raises(clue_tf.ClueError, match="does not show a precision"):
        clue_tf.load(run).threshold_for(0.5)


def test_test_rows_give_it_a_score_and_a_report(inbox, tmp_path):
    run = clue_tf.train(inbox, classes=CLASSES, test=TEST, out=tmp_path / "run")
    assert metrics_of(run)["test_accuracy"] == accuracy(run)
    assert run_cli("report", run, "--time-limit=1s").code == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"max_size": "4KiB", "vectors": "none", "refinements": 1},
        {"model": "tfidf-linear"},
        pytest.param(TINY, marks=pytest.mark.slow),
    ],
    ids=["budget", "baseline", "lstm"],
)
def test_any_model_learns_from_the_guesses(classes, inbox, tmp_path, settings):
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    result = run_cli("train", inbox, "--classes", classes, "--out", tmp_path / "run", *flags)
    assert result.code == 0, result.err
    assert accuracy(tmp_path / "run") > 0.8
    assert "holdout accuracy" not in (result.out + result.err).lower()


def test_names_alone_give_several_labels(tmp_path):
    model = clue_tf.load(clue_tf.train(classes=CLASSES, multi_label=True, out=tmp_path))
    shares = model.predict_proba([CLASSES["fruit"], f"{CLASSES['fruit']} {CLASSES['sport']}"])
    assert (model.multi_label, shares[0].argmax(), shares[1].argmin()) == (True, 0, 2)


def test_a_class_without_rows_can_be_added_to_a_model(tmp_path):
    rows = table_of(row for row in toy_rows(300) if row[1] != "sport")
    first = clue_tf.train(rows, effort="quick", baseline=False, out=tmp_path / "first")
    added = {"sport": CLASSES["sport"]}
    run = clue_tf.train(rows, classes=added, start=first, baseline=False, out=tmp_path / "run")
    assert (accuracy(run) > 0.85, metrics_of(run)["holdout_rows"] > 0) == (True, True)


def test_the_first_suggestions_cover_the_classes_and_give_no_score(classes, inbox, tmp_path):
    first = clue_tf.train(inbox, classes=classes, out=tmp_path / "first")
    chosen = pd.read_csv(io.StringIO(run_cli("suggest", first, inbox, "--count=60").out))
    chosen["label"] = chosen["text"].map(dict(toy_rows(300)))
    assert (chosen["text"].nunique(), {*chosen["label"]}) == (60, {*TOPICS})
    chosen.to_csv(tmp_path / "to-label.csv", index=False)
    for source, start in (([inbox, tmp_path / "to-label.csv"], first), (chosen, None)):
        run = clue_tf.train(source, start=start, out=tmp_path / "run", overwrite=True)
        assert [metrics_of(run)[key] for key in ("train_rows", "holdout_rows")] == [60, 0]
        assert accuracy(run) > 0.9


def test_beside_other_rows_the_chosen_ones_are_never_scored(tmp_path):
    fair = write_toy_csv(tmp_path / "fair.csv", rows=60)
    chosen = table_of((f"{text} z", label) for text, label in toy_rows(90, seed=3))
    sources = [fair, chosen.assign(suggested="")]
    run = clue_tf.train(sources, model="tfidf-linear", classes=CLASSES, out=tmp_path / "run")
    held_out = pd.read_json(run / "holdout.jsonl", lines=True)["text"]
    assert (len(held_out), held_out.str.endswith(" z").any()) == (60, False)


def test_a_search_needs_labelled_rows(inbox):
    with pytest.raises(clue_tf.ClueError, match="Only `train` takes classes"):
        corpus_for(inbox, classes=CLASSES)


def test_a_file_of_classes_is_read_as_a_spreadsheet_saves_it(tmp_path):
    content = (
        '\ufeffName\tDescription\r\ncard_arrival\t"It is ""late"", or lost"\r\n'
        '\r\n"a, b"\t\r\n Fees \r\n'
    )
    (tmp_path / "classes.txt").write_bytes(content.encode())
    expected = {"card_arrival": 'It is "late", or lost', "a, b": "", "Fees": ""}
    assert read_classes(tmp_path / "classes.txt") == expected
    (tmp_path / "classes.csv").write_text('"a, b"\nfees;what things cost\n')
    with pytest.raises(clue_tf.ClueError, match=r"Line 2 .* has several columns"):
        read_classes(tmp_path / "classes.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("refund\nfees\nRefund\tagain\n", "Line 3 of .* repeats the class 'refund'"),
        ("refund\n\tno name\n", "Line 2 of .* has no name"),
        ("\n\n", "names no class"),
        ("refund\n", "needs at least two"),
        ("1\n2\tsecond\n", "No row has the classes '1', and their names say nothing"),
    ],
)
def test_bad_classes_get_a_message(tmp_path, content, message):
    (tmp_path / "classes.txt").write_text(content)
    with pytest.raises(clue_tf.ClueError, match=message):
        clue_tf.train(classes=tmp_path / "classes.txt", out=tmp_path / "run")
