"""`--level-column` and `--level-separator`"""

import json

import numpy as np
import pandas as pd
import pytest

import clue_tf
from clue_tf.confidence import PRECISIONS, Confidence, thresholds
from clue_tf.tasks.label_tree import LabelTree
from tests.helpers import hard_rows, metrics_of, run_cli

LEVELS = ["--level-column=area", "--level-column=topic"]
PATHS = ["food>fruit", "food>bread", "sport>ball", "sport>race", "weather"]


def table(rows=60, seed=0):
    """Every text tells its area, and many do not tell their topic. Weather has no topics."""
    found = hard_rows(dict.fromkeys("abcde", rows), seed, telling=0.3)
    paths = [PATHS["abcde".index(label)].partition(">")[::2] for _, label in found]
    texts = [f"{text} {area}" for (text, _), (area, _) in zip(found, paths, strict=True)]
    return pd.DataFrame(paths, columns=["area", "topic"]).assign(text=texts)


def trained(folder, rows, *flags):
    rows.to_csv(folder / "train.csv", index=False)
    return run_cli(
        "train", folder / "train.csv", "--model=tfidf-linear", "--out", folder / "run", *flags
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    table(100, seed=1).to_csv(folder / "test.csv", index=False)
    result = trained(folder, table(), *LEVELS, "--test", folder / "test.csv")
    assert "At level 2, the accuracy is" in result.out, result.err
    return folder / "run"


def test_the_deepest_label_that_is_sure_enough_is_given():
    tree, classes = LabelTree("/"), ["a/x/1", "a/x/2", "a/y", "b"]
    [own] = tree.candidates(np.array([[0.4, 0.3, 0.2, 0.1]]), classes, Confidence())
    given = [[name for name, _ in tree.given(own, each)] for each in (0, 0.5, 0.8, 0.95)]
    assert given == [["a/x/1"], ["a/x"], ["a"], []]
    found = tree.abstention(["a/x/2"], [own], [True])
    assert [found.at(each)["precision"] for each in (0, 0.5, 0.8, 0.95)] == [0, 1, 1, None]


def test_a_threshold_counts_each_row_once():
    # Every parent is right and every leaf is wrong, so only the parents can prove anything.
    leaves, parents = np.linspace(0.3, 0.5, 200), np.linspace(0.8, 0.9, 200)
    found = thresholds(np.r_[leaves, parents], np.arange(400) >= 200, np.r_[[-1] * 200, leaves])
    assert 0.49 < found[PRECISIONS.index(0.95)] <= 0.8
    assert 0.4 < found[0] < 0.43


def test_a_model_falls_back_to_a_parent_and_keeps_its_precision(run):
    model, test = clue_tf.load(run), run.with_name("test.csv")
    rows, flag = pd.read_csv(test, keep_default_na=False), "--min-precision=0.97"
    assert sorted(model.labels) == sorted(PATHS)
    lines = run_cli("predict", run, test, flag, "--format=jsonl").out.splitlines()
    given = [json.loads(line)["label"] for line in lines]
    assert given == model.predict(rows, min_precision=0.97)
    assert {"food", "sport", "food>fruit"} < {*given} <= {*PATHS, "food", "sport", None}
    truths = zip(given, rows["area"], rows["topic"], strict=True)
    right = [label in (area, f"{area}>{topic}") for label, area, topic in truths if label]
    scores = json.loads(run_cli("evaluate", run, test, flag, "--json").out)
    assert scores["precision"] == np.mean(right) >= 0.97 > scores["accuracy"]
    assert scores["answered"] == len(right) > 0.85 * len(rows)
    assert "food " in run_cli("evaluate", run, test, flag).out


def test_the_scores_and_the_report_go_level_by_level(run):
    first, second = metrics_of(run)["test_levels"]
    assert (first["rows"], second["rows"], [*first["classes"]]) == (
        500,
        400,
        ["food", "sport", "weather"],
    )
    assert first["accuracy"] > 0.98 > second["accuracy"]
    assert run_cli("report", run).code == 0
    assert "Level 1 of the tree" in (run / "report.html").read_text("utf-8")


def test_paths_in_one_cell_are_tidied(tmp_path):
    rows = table(20)
    paths = rows["area"] + " / " + rows["topic"]
    paths[:5] = paths[:5].str.replace(" ", "").str.upper()
    result = trained(tmp_path, rows[["text"]].assign(label=paths), "--level-separator= / ")
    assert result.code == 0, result.err
    assert {*clue_tf.load(tmp_path / "run").labels} == {x.replace(">", " / ") for x in PATHS}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("sport", "fruit"), "Row 8 has 'sport>fruit', but other rows have 'food>fruit'"),
        (("", "fruit"), "row 8, has 'fruit', but no label at a level above"),
        (("food", "a>b"), "row 8, has 'a>b', but '>' parts"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, cells, cause):
    rows = table(20)
    rows.loc[7, ["area", "topic"]] = cells
    result = trained(tmp_path, rows, *LEVELS)
    assert (result.code, cause in result.err) == (2, True), result.err


def test_in_paths_a_name_may_have_two_parents_unless_one_is_a_stray(tmp_path):
    rows = table(20)
    rows = rows[["text"]].assign(label=rows["area"] + ">" + rows["topic"].replace("race", "bread"))
    result = trained(tmp_path, rows, "--level-separator=>", "--dry-run")
    assert (result.code, "has two parents" in result.err) == (0, True)
    rows.loc[7, "label"] = "sport>fruit"
    result = trained(tmp_path, rows, "--level-separator=>", "--dry-run")
    assert (result.code, "Row 8 has 'sport>fruit'" in result.err) == (2, True)
