"""`--out-of-scope-label`"""

import json
import random

import numpy as np
import pytest

import clue_tf
from tests.helpers import FILLERS, TOPICS, metrics_of, run_cli, toy_rows, write_csv

FLAG = "--out-of-scope-label=none"


def rows(count, seed):
    """The texts of no class have only known words, and two of a topic where others have three."""
    rng, topics = random.Random(seed), [*TOPICS.values()] * (count // 9)
    outside = [" ".join(rng.choices(FILLERS, k=3) + rng.sample(words, 2)) for words in topics]
    return [("text", "label"), *toy_rows(count, seed), *((text, "none") for text in outside)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scope")
    test, both = write_csv(folder / "test.csv", rows(90, seed=1)), rows(150, seed=0)
    for name, own in {"taught": both, "plain": both[:151]}.items():
        source, flags = write_csv(folder / f"{name}.csv", own), ["--model=tfidf-linear", FLAG]
        result = run_cli("train", source, *flags, "--test", test, "--out", folder / name)
        assert ("rows of no class" in result.out, "count as wrong." in result.err) == (True, False)
    return folder


def test_a_row_of_no_class_is_right_if_it_is_flagged(folder):
    model, (_, *test) = clue_tf.load(folder / "taught"), rows(90, seed=1)
    texts, labels = zip(*test, strict=True)
    answers = np.where(model.in_scope(texts), model.predict(texts), "none")
    scores = json.loads(run_cli("evaluate", folder / "taught", folder / "test.csv", "--json").out)
    assert (model.labels, scores["rows"]) == ([*TOPICS], 120)
    assert scores["accuracy"] == np.mean(answers == labels) > 0.75
    assert scores["accuracy"] == metrics_of(folder / "taught")["test_accuracy"]
    assert (
        clue_tf.compare(folder / "taught", folder / "plain", folder / "test.csv").score
        == scores["accuracy"]
    )
    assert run_cli("report", folder / "taught").code == 0
    strict = run_cli("evaluate", folder / "taught", folder / "test.csv", "--json", "--threshold=1")
    assert json.loads(strict.out)["out_of_scope"]["recall"] == 1


def test_such_rows_teach_the_scope_in_training_and_in_calibration(folder):
    source = write_csv(folder / "more.csv", rows(150, seed=2))
    assert run_cli("calibrate", folder / "plain", source, "--out", folder / "new.clue").code == 0
    plain, *taught = (
        json.loads(run_cli("evaluate", folder / name, folder / "test.csv", "--json").out)
        for name in ("plain", "taught", "new.clue")
    )
    assert all(x["out_of_scope"]["recall"] > plain["out_of_scope"]["recall"] for x in taught)


def test_with_several_labels_it_is_refused(folder):
    result = run_cli("train", folder / "taught.csv", FLAG, "--multi-label", "--dry-run")
    assert (result.code, "--label-map none=" in result.err) == (2, True)
