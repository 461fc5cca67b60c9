"""A student learns from a teacher's probabilities, and its holdout's figures stay honest."""

import random
from shutil import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import clue_tf
from clue_tf.datasets.corpus import Columns, Rows
from clue_tf.plan import thresholds
from clue_tf.preparation.examples import Examples
from clue_tf.runs.overlap import unaware_of
from clue_tf.tasks import TASKS
from clue_tf.text.derived_texts import derived_texts
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.vectors import WordVectors
from tests.helpers import (
    TINY,
    TOPICS,
    metrics_of,
    run_cli,
    tagged_rows,
    tokens_of,
    toy_rows,
    write_csv,
    write_tagged_csv,
    write_toy_csv,
)
from tests.training.helpers import NGRAMS, eagerly

UNLABELLED_ONLY = {words[-1]: topic for topic, words in TOPICS.items()}


def write_partly_labelled(path, rows, cell=str):
    """No labelled row has a word of `UNLABELLED_ONLY`."""
    table = [
        (text, "" if UNLABELLED_ONLY.keys() & text.split() else cell(label)) for text, label in rows
    ]
    return write_csv(path, [("text", "label"), *table])


@pytest.fixture(autouse=True)
def few_derived_texts(monkeypatch):
    monkeypatch.setattr(thresholds, "DERIVED_TOKENS", (1000, 1000))


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    source = write_toy_csv(folder / "all.csv", seed=5)
    return clue_tf.train(source, model="tfidf-linear", out=folder / "run")


@pytest.mark.parametrize(
    "student",
    [
        NGRAMS,
        NGRAMS | {"model": "compact-ce"},
        {"model": "tfidf-linear"},
        TINY | {"model": "compact-se"},
    ],
    ids=["budget", "clusters", "tfidf-linear", "network"],
)
def test_a_student_knows_words_that_no_labelled_row_has(teacher, tmp_path, student):
    source = write_partly_labelled(tmp_path / "few.csv", toy_rows(90))
    student = student | {"cross_validate": False, "baseline": False}
    run = clue_tf.train(source, teacher=teacher, out=tmp_path / "run", **student)
    assert clue_tf.load(run).predict(UNLABELLED_ONLY) == [*UNLABELLED_ONLY.values()]
    metrics = metrics_of(run)
    assert metrics["teacher"]["unlabelled_rows"] == metrics["data"]["unlabelled_rows"] > 0
    assert metrics["train_rows"] + metrics["holdout_rows"] < 90


def test_several_labels_are_taught_too(tmp_path):
    everything = write_tagged_csv(tmp_path / "all.csv", seed=5)
    teacher = clue_tf.train(everything, model="tfidf-linear", out=tmp_path / "teacher")
    rows = [row for row in tagged_rows(200) if row[1]]
    source = write_partly_labelled(tmp_path / "few.csv", rows, "|".join)
    reading = {"label_separator": "|", "empty_is_unlabelled": True}
    run = clue_tf.train(source, teacher=teacher, out=tmp_path / "run", **reading, **NGRAMS)
    [answer] = clue_tf.load(run).predict(["cherry frost cherry frost"])
    assert sorted(answer) == ["fruit", "weather"]


@pytest.fixture(scope="module")
def memoriser(tmp_path_factory):
    """Random labels, which a teacher can only have learned by heart from each text's own word."""
    folder, rng = tmp_path_factory.mktemp("noise"), random.Random(0)
    rows = [(f"w{n}x", rng.choice("ab")) for n in range(300)]
    unlabelled = [(f"{text} .", "") for text, _ in rows]
    source = write_csv(folder / "noise.csv", [("text", "label"), *rows, *unlabelled])
    return source, clue_tf.train(source, model="tfidf-linear", out=folder / "run")


@pytest.mark.parametrize("case", ["its run", "a bare file", "another split"])
def test_what_the_teacher_learned_of_the_holdout_does_not_flatter_the_student(
    memoriser, tmp_path, case
):
    source, teacher = memoriser
    if case == "a bare file":
        teacher = copy(teacher / "model.clue", tmp_path / "teacher.clue")
    options = ["--teacher", teacher, "--seed", int(case == "another split"), "--max-size=30KiB"]
    options += ["--no-baseline", "--set=cross_validate=false"]
    result = run_cli("train", source, "--model=compact-pruned", *options, "--out", tmp_path / "run")
    metrics = metrics_of(tmp_path / "run")
    assert metrics["holdout_accuracy"] < 0.7
    assert metrics["teacher"]["may_know_holdout"] == (case != "its run")
    assert ("figures are without it" in result.out) == (case != "its run")

    holdout = pd.read_json(tmp_path / "run" / "holdout.jsonl", lines=True)
    scored = clue_tf.load(tmp_path / "run" / "before-final-pass.clue")
    assert scored.predict(holdout.text) == holdout.predicted.tolist()
    assert unaware_of(tmp_path / "run", ["a new text"]) is None  # for all that the run knows


def test_a_teacher_that_cannot_teach_these_rows_is_refused_at_once(teacher, tmp_path):
    def refusal(source, teacher):
        result = run_cli("train", source, "--teacher", teacher, "--out", tmp_path / "run")
        assert result.code == 2
        assert not (tmp_path / "run").exists()
        return result.err

    rows = [(text, label.replace("fruit", "food")) for text, label in toy_rows()]
    renamed = write_csv(tmp_path / "food.csv", [("text", "label"), *rows])
    assert "only the rows have 'food'" in refusal(renamed, teacher)
    assert "is not multi-label" in refusal(write_tagged_csv(tmp_path / "tags.csv"), teacher)
    assert "is not a .clue model file" in refusal(renamed, renamed)


def test_a_run_does_not_replace_its_teacher_or_resume_under_another(toy_csv, tmp_path):
    options = {"model": "tfidf-linear", "baseline": False}
    first = clue_tf.train(toy_csv, out=tmp_path / "first", **options)
    with pytest.raises(clue_tf.ClueError, match="input"):
        clue_tf.train(toy_csv, teacher=first, out=first, overwrite=True, **options)
    clue_tf.train(toy_csv, teacher=first, out=tmp_path / "second", **options)
    clue_tf.train(toy_csv, seed=1, out=first, overwrite=True, **options)
    with pytest.raises(clue_tf.ClueError, match="another --teacher"):
        clue_tf.train(toy_csv, teacher=first, out=tmp_path / "second", resume=True, **options)


@pytest.mark.usefixtures("hub")
def test_under_a_budget_the_default_model_teaches_a_few_rows(tmp_path):
    source = write_toy_csv(tmp_path / "few.csv", 45)
    options = ["--max-size=4KiB", "--effort=quick", "--set=refinements=1", "--no-baseline"]
    result = run_cli("train", source, *options, "--out", tmp_path / "run")
    assert "Training the teacher" in result.err
    tried = [each["model"] for each in metrics_of(tmp_path / "run")["candidates"]]
    assert sorted(tried) == ["compact-me", "compact-me without the teacher", "compact-pruned"]
    is_taught = "was the default model, with tiny" in result.out
    assert is_taught == ("without" not in tried[0])
    assert metrics_of(tmp_path / "run")["holdout_accuracy"] > 0.7


@pytest.mark.parametrize(("settings", "unlabelled"), [({}, 0), ({"teacher": "none"}, 9)], ids=str)
def test_with_nothing_to_learn_or_no_wish_to_there_is_no_teacher(
    tmp_path, settings, unlabelled, caplog
):
    rows = [("text", "label"), *toy_rows(60), *[("rain", "")] * unlabelled]
    source = write_csv(tmp_path / "a.csv", rows)
    assert "teacher" not in metrics_of(
        clue_tf.train(source, out=tmp_path / "r", **NGRAMS | settings)
    )
    assert ("Left out 9 rows" in caplog.text) == bool(unlabelled)


def test_derived_texts_bring_in_neighbours_and_keep_a_scripts_spacing():
    words = ["cat", "dog", "tiger", "wolf"]
    found = np.ones(4, bool)
    vectors = WordVectors("", np.array([[1, 0], [0, 1], [1, 0.1], [0.1, 1]], "f"), found, found)
    texts = derived_texts(["The cat,dog sat", ""], words, vectors, Tokenizer(), 999, 0)
    assert texts[:4] == words
    assert any("tiger" in text and "sat" in text for text in texts)
    assert {token for text in texts for token in Tokenizer()(text)} <= {*words, "the", ",", "sat"}

    chinese = derived_texts(["今天天气很好"], ["雨"], WordVectors.none(1, 2), Tokenizer(), 99, 0)
    assert len(chinese) > 9
    assert not any(" " in text for text in chinese)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_hard_labels_add_up_to_the_soft_ones(task):
    probabilities = csr_array(np.array([[2, 1, 0], [0, 0, 3], [1, 1, 1]], "f") / 3)
    texts = ["x", "y", "z"]
    rows = Rows(texts, [task.label_of("a")] * 3, Columns(), task=task)
    hard = Examples(rows, tokens_of(texts), [*"abc"], soft_targets=probabilities).hardened()
    weighted = pd.DataFrame(hard.indicators.toarray() * np.array(hard.rows.weights)[:, None])
    assert_allclose(weighted.groupby(hard.rows.texts).sum(), probabilities.toarray(), atol=1e-6)


@pytest.mark.slow
@pytest.mark.usefixtures("hub")
def test_every_candidate_of_a_budget_learns_from_the_default_network(tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "NARROWEST_LSTM", 16)
    monkeypatch.setattr(thresholds, "SMALLEST_ENGLISH_ENCODER", 0)
    monkeypatch.setitem(thresholds.FINE_TUNING_EPOCHS, "normal", (1, 1))
    source = write_partly_labelled(tmp_path / "few.csv", toy_rows(90))
    settings = {"max_size": "30KiB", "max_steps": 2, "refinements": 1, "encoder_layers": 1}
    settings |= {"baseline": False, "cross_validate": False}
    with eagerly():
        metrics = metrics_of(clue_tf.train(source, out=tmp_path / "run", **settings))
    taught = [each for each in metrics["candidates"] if "without" not in each["model"]]
    assert len(taught) == 4
    assert min(each["holdout_accuracy"] for each in taught) > 0.6
