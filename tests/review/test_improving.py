"""The loop of docs/guide/improving.md: audit, suggest, compare, calibrate and holdouts to trust."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clue_tf
from clue_tf.clustering.choosing import unlike_each_other
from clue_tf.comparison import paired_difference
from clue_tf.preparation.split import Split
from clue_tf.settings import SourceSettings
from tests.helpers import (
    TOPICS,
    metrics_of,
    run_cli,
    tagged_rows,
    toy_rows,
    write_csv,
    write_tagged_csv,
)

SVM = {"model": "tfidf-linear"}


def tickets(rows=240, seed=0):
    table = pd.DataFrame(toy_rows(rows, seed), columns=["text", "label"])
    table["text"] += [f" n{seed}x{n}" for n in range(rows)]
    table.insert(0, "ticket", [f"T-{seed}-{n:03}" for n in range(rows)])
    return table.assign(customer=[f"c{n // 6}" for n in range(rows)])


def saved_as(table, path):
    table.to_csv(path, index=False)
    return path


def rows_of(result):
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return clue_tf.train(tickets(), out=tmp_path_factory.mktemp("first"), id_column="ticket", **SVM)


def test_a_run_keeps_the_ids(run):
    holdout = pd.read_json(run / "holdout.jsonl", lines=True)
    assert holdout.text.tolist() == tickets().set_index("ticket").text[holdout.id].tolist()


def test_a_group_stays_on_one_side_and_ids_follow_dropped_rows():
    table = tickets().assign(label=lambda table: table.label.mask(table.index % 7 == 0))
    settings = {"group_column": "customer", "id_column": "ticket", "label_map": {"sport": ""}}
    split = Split.read(table, None, SourceSettings(**settings))
    assert not {*split.train.extras["group"]} & {*split.holdout.extras["group"]}
    assert 0.1 <= len(split.holdout) / (len(split.train) + len(split.holdout)) <= 0.2
    assert split.train.texts == table.set_index("ticket").text[split.train.extras["id"]].tolist()


@pytest.mark.parametrize(
    "dates",
    [pd.date_range("2026-01-01", periods=240).astype(str), range(240)],
    ids=["iso", "numbers"],
)
def test_the_newest_rows_are_held_out_but_not_a_whole_class(dates):
    table = tickets().assign(day=dates)
    table.loc[239, "label"] = "new"
    split = Split.read(
        table.sample(frac=1, random_state=0), None, SourceSettings(date_column="day")
    )
    assert sorted(split.holdout.texts) == sorted(table.text[215:239])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"date_column": "customer"}, "The date 'c0' is not written as"),
        ({"group_column": "thread"}, "no column named 'thread'"),
        ({"group_column": "label", "label_column": "label"}, "No group can be set aside"),
        ({"group_column": "customer", "split": "80-20"}, "ignores groups"),
    ],
)
def test_groups_and_dates_that_cannot_work_are_named(settings, message):
    with pytest.raises(clue_tf.ClueError, match=message):
        Split.read(tickets(), None, SourceSettings(**settings))


def test_a_validation_file_is_the_holdout_and_is_not_trained_on(tmp_path, caplog):
    later = tickets(31, seed=1).assign(label=lambda table: [*table.label[:30], "new"])
    run = clue_tf.train(tickets(), validation=later, out=tmp_path, **SVM)
    metrics = metrics_of(run)
    assert [metrics[key] for key in ("train_rows", "holdout_rows", "final_pass")] == [
        240,
        30,
        False,
    ]
    assert "new labels: 'new'" in caplog.text


@pytest.mark.parametrize("with_encoder", [False, True])
def test_the_audit_puts_wrong_labels_first_and_names_conflicts(tmp_path, encoder, with_encoder):
    table = tickets()
    table.loc[[9, 30], "label"] = "sport"
    table.loc[240] = ["=cmd", table.text[4].upper(), "weather", "c"]
    table.loc[241] = ["alone", "a class of one", "odd", "c"]
    options = ["--id-column=ticket", "--encoder", encoder if with_encoder else "lstm"]
    result = run_cli("audit", saved_as(table, tmp_path / "a.csv"), *options)
    rows = rows_of(result)
    assert [*rows[0]] == ["id", "text", "label", "suggested", "score"]
    assert {(row["id"], row["suggested"]) for row in rows[:3]} == {
        ("T-0-009", "fruit"),
        ("T-0-030", "fruit"),
        ("'=cmd", "sport"),
    }
    assert (len(rows), rows[-1]["id"], rows[-1]["score"]) == (242, "alone", "")
    assert "sport (T-0-004), weather (=cmd)" in result.err


def test_the_audit_takes_several_labels_and_numbers_the_rows(tmp_path):
    rows = [(text, "|".join(labels)) for text, labels in tagged_rows()]
    rows[50] = "apple plum rain snow", "fruit"
    source = write_csv(tmp_path / "a.csv", [("text", "labels"), *rows])
    first = rows_of(run_cli("audit", source, "--label-separator=|", "--encoder=lstm"))[0]
    assert (first["id"], sorted(json.loads(first["suggested"]))) == ("51", ["fruit", "weather"])


def test_classes_that_cannot_be_told_apart_overlap():
    table = tickets()
    table.loc[table.index % 6 == 0, "label"] = "food"
    overlaps = clue_tf.audit(table, encoder="lstm").overlaps
    assert overlaps[["label", "other"]].to_numpy().tolist() == [["food", "fruit"]]


def test_suggestions_are_uncertain_and_new_and_train_once_labelled(run, tmp_path):
    unclear = ["apple goal", "rain match", "plum snow"]
    inbox = pd.DataFrame({"text": [*tickets(9, 1).text, *unclear * 2, "", tickets().text[0]]})
    inbox = saved_as(inbox.assign(ticket=inbox.index), tmp_path / "inbox.csv")
    rows = rows_of(run_cli("suggest", run, inbox, "--count=99", "--id-column=ticket"))
    assert (len(rows), [*rows[0]]) == (12, ["id", "text", "suggested", "label"])
    assert {(row["id"], row["text"]) for row in rows[:3]} == {
        *zip(("9", "10", "11"), unclear, strict=True)
    }
    assert len(clue_tf.suggest(run, tickets(40, 1).text, 5)) == 5

    filled = saved_as(pd.DataFrame(rows).assign(label="fruit"), tmp_path / "filled.csv")
    again = metrics_of(clue_tf.train([tickets(), filled], out=tmp_path / "run", **SVM))
    assert again["train_rows"] + again["holdout_rows"] == 252


def test_suggestions_are_unlike_each_other():
    vectors = np.eye(3)[[0, 0, 0, 0, 1, 1, 2]] + np.random.default_rng(0).normal(0, 0.01, (7, 3))
    assert vectors[unlike_each_other(vectors, np.ones(7), 3)].argmax(axis=1).tolist() == [0, 1, 2]
    assert len({*unlike_each_other(np.ones((7, 3)), np.ones(7), 3)}) == 3


def test_the_interval_is_that_of_the_paired_difference():
    ours, theirs = np.zeros((2, 1000), int)
    ours[:100], theirs[70:220] = 1, 1
    names = ([(str(each),) for each in row] for row in (0 * ours, ours, theirs))
    error = np.std(theirs - ours) / np.sqrt(1000)
    assert paired_difference(*names) == pytest.approx(
        (0.05, 0.05 - 1.96 * error, 0.05 + 1.96 * error), abs=0.003
    )


def test_a_comparison_has_the_flips_the_classes_and_a_warning(run, tmp_path):
    worse = clue_tf.train(
        tickets(seed=1), label_map={"sport": "fruit"}, out=tmp_path / "worse", **SVM
    )
    source = saved_as(tickets(60, seed=1), tmp_path / "recent.csv")
    result = run_cli("evaluate", run, source, "--against", worse, "--id-column=ticket")
    assert re.search(
        r"On 60 rows, .* \+33 points \(95% interval \+\d\d to \+4\d\). It is better", result.out
    )
    assert f"{worse} trained on the texts of 60 of these 60" in result.err
    assert f"{run} trained" not in result.err

    found = json.loads(run_cli("evaluate", run, source, "--against", worse, "--json").out)
    assert [row["id"] for row in found["flipped"]] == [str(n) for n in range(2, 61, 3)]
    assert (found["classes"][-1]["label"], found["classes"][-1]["change"]) == ("sport", 1)
    assert "may be chance" in run_cli("evaluate", run, source, "--against", run).out


def test_several_labels_are_compared_calibrated_and_suggested(run, tmp_path):
    tagged = clue_tf.train(write_tagged_csv(tmp_path / "a.csv", 40), out=tmp_path / "run", **SVM)
    later = write_tagged_csv(tmp_path / "b.csv", seed=1)
    found = clue_tf.compare(
        clue_tf.calibrate(tagged, later, out=tmp_path / "m.clue"), tagged, later
    )
    assert (found.measure, found.score > found.other_score, len(found.flipped) > 0) == (
        "micro_f1",
        True,
        True,
    )
    assert len(rows_of(run_cli("suggest", tagged, later, "--count=4"))) == 4
    with pytest.raises(clue_tf.ClueError, match="is multi-label, and"):
        clue_tf.compare(tagged, run, later)


def test_calibrating_on_harder_rows_makes_a_model_less_sure_and_replaces_nothing(run, tmp_path):
    harder = tickets(300, seed=2)
    harder.loc[harder.index % 4 == 0, "label"] = "weather"
    harder.loc[7, "label"] = "new"
    source, out = saved_as(harder, tmp_path / "a.csv"), tmp_path / "new.clue"
    assert run_cli("calibrate", run, source, "--out", out).code == 0
    before, after = (clue_tf.load(each).predict_proba(harder.text) for each in (run, out))
    assert (before.argmax(axis=1) == after.argmax(axis=1)).all()
    assert after.max(axis=1).mean() == pytest.approx(5 / 6, abs=0.04) != before.max(axis=1).mean()
    assert "already exists" in run_cli("calibrate", run, source, "--out", source).err
    assert "rejects nothing" in run_cli("predict", out, source, "--min-precision=0.5").err


def test_the_commands_of_the_page_run_in_order(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/guide/improving.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("tickets", "recent", "latest")):
        saved_as(tickets(120, seed), f"{name}.csv")
    saved_as(tickets(120, 9).drop(columns="label"), "inbox.csv")
    for line in re.findall(r"(?m)^clue-tf (.*)", page):
        command, _, output = line.partition(" > ")
        # The quickest model will do. The later runs start from the first, and so keep its kind.
        model = ["--model=tfidf-linear"] if command.endswith("--out runs/first") else []
        result = run_cli(*shlex.split(command), *model)
        assert result.code == 0, result.err
        if output == "to-label.csv":
            saved_as(pd.DataFrame(rows_of(result)).assign(label=lambda x: x.suggested), output)
        elif output:
            Path(output).write_text(result.out, "utf-8")
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], {})
    assert {*pd.read_csv("answers.csv").label.dropna()} == {*TOPICS}
    assert Path("again.clue").read_bytes() == Path("router.clue").read_bytes()


def test_a_search_takes_validation_rows(tmp_path):
    files = [saved_as(tickets(rows, rows), tmp_path / f"{rows}.csv") for rows in (90, 21)]
    options = ["--model=tfidf-linear", "--search=max_length=2,9", "--id-column=ticket"]
    result = run_cli("tune", files[0], "--validation", files[1], "--out", tmp_path / "a", *options)
    assert result.code == 0, result.err
    assert [metrics_of(tmp_path / "a")[f"{x}_rows"] for x in ("train", "holdout")] == [90, 21]
