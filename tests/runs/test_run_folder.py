"""A run never destroys a user's file, or an earlier run that it has not yet replaced."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import clue_tf
from clue_tf.runs import folder, recorder
from tests.helpers import PROGRAM, RELEASED, run_cli, toy_rows, when_logged

SVM = "--model=tfidf-linear"
SEARCH = (SVM, "--search=max_length=2,9")
JSON_ROWS = "".join(json.dumps({"text": t, "label": c}) + "\n" for t, c in toy_rows(30, seed=1))


def contents(path):
    return {each: each.read_bytes() for each in path.rglob("*") if each.is_file()}


@pytest.fixture(scope="module")
def finished(toy_csv, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    return clue_tf.train(toy_csv, test=toy_csv, out=out, model="tfidf-linear")


@pytest.fixture
def old(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def fail_at_the_end(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(recorder.Recorder, "finish", fail)


def test_every_file_of_a_released_run_is_known_for_ours():
    runs = [*RELEASED.glob("1/runs/*/"), *RELEASED.glob("1/interrupted/*"), RELEASED / "1/search"]
    runs += RELEASED.glob("4/interrupted/*/")
    names = [*folder.RUN_FILES, "search.json", "trials.csv"]
    found = {name for run in runs for name in folder.replaceable(run, names)}
    assert found == set(names) - {"report.html"}


@pytest.mark.parametrize("name", folder.RUN_FILES)
@pytest.mark.parametrize("in_a_run", [False, True])
def test_a_users_file_with_the_name_of_a_runs_is_kept(toy_csv, old, name, in_a_run):
    out = old if in_a_run else old.parent
    (out / name).write_text(JSON_ROWS)
    before = contents(out)
    for flags in ([], ["--overwrite"], ["--resume"]):
        code, _, err = run_cli("train", toy_csv, SVM, "--out", out, *flags)
        assert (code, "--overwrite" in err, "not from a run" in err) == (2, False, True)
    assert contents(out) == before


def test_a_plan_that_the_user_has_saved_is_kept(toy_csv, old, tmp_path):
    printed = run_cli("train", toy_csv, SVM, "--dry-run", "--json").out
    for plan in (printed, (old / "plan.json").read_text()):
        (tmp_path / "plan.json").write_text(plan)
        for flag in ("--overwrite", "--resume"):
            assert "not from a run" in run_cli("train", toy_csv, SVM, "--out", tmp_path, flag).err
        assert (tmp_path / "plan.json").read_text() == plan


def test_a_new_run_that_is_refused_leaves_its_folder_as_it_was(toy_csv, old, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for flags in ([], ["--out=new"], ["--out=mine"], ["--out", old, "--overwrite"]):
        result = run_cli("train", toy_csv, "--max-size=20", "--vectors=none", *flags)
        assert (result.code, "smallest budget" in result.err) == (2, True)
    assert contents(tmp_path) == before
    assert not [*tmp_path.glob("new"), *tmp_path.glob("runs/*"), *old.glob(".*")]


def test_a_model_that_was_copied_out_of_its_run_is_kept(toy_csv, old, tmp_path):
    shutil.copy(old / "model.clue", tmp_path)
    assert run_cli("train", toy_csv, SVM, "--out", tmp_path, "--overwrite").code == 2


def test_an_input_is_never_replaced_even_if_a_run_wrote_it(toy_csv, old, tmp_path):
    (tmp_path / "link.jsonl").symlink_to(old / "test.jsonl")
    for given in ([old / "holdout.jsonl"], [toy_csv, "--test", tmp_path / "link.jsonl"]):
        assert "its input" in run_cli("train", *given, SVM, "--out", old, "--overwrite").err


@pytest.mark.parametrize("name", ["trials.csv", "max_length.png", "search.json", "config.json"])
def test_a_search_keeps_a_users_files(toy_csv, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert run_cli("tune", toy_csv, *SEARCH, "--out", tmp_path).code == 2
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_report_keeps_a_users_page(old):
    (old / "report.html").write_text("mine")
    assert (run_cli("report", old).code, (old / "report.html").read_text()) == (2, "mine")


@pytest.mark.parametrize("error", [clue_tf.ClueError("failed"), KeyboardInterrupt()], ids=repr)
def test_the_old_run_stays_whole_until_the_new_one_is(toy_csv, old, monkeypatch, error):
    before, command = contents(old), ("train", toy_csv, SVM, "--out", old, "--seed=1")
    with monkeypatch.context() as failing:
        fail_at_the_end(failing, error)
        assert run_cli(*command, "--overwrite").code in (2, 130)
    assert contents(old).items() >= before.items()

    assert run_cli(*command, "--resume").code == 0
    assert json.loads((old / "config.json").read_text())["seed"] == 1
    assert set(contents(old)) == set(before) - {old / "test.jsonl"}


@pytest.mark.parametrize("moves", [0, 1, 5, 7])
def test_a_swap_that_was_cut_short_is_finished_by_the_next_run(toy_csv, old, monkeypatch, moves):
    def replace(file, target):
        if target.parent == old and next(done) == moves:
            raise KeyboardInterrupt
        return move(file, target)

    move, done = Path.replace, iter(range(99))
    command = ("train", toy_csv, SVM, "--out", old, "--seed=1")
    with monkeypatch.context() as failing:
        failing.setattr(Path, "replace", replace)
        assert run_cli(*command, "--overwrite").code == 130
    assert clue_tf.load(old).predict(["rain"]) == ["weather"]
    result = run_cli(*command, "--resume")
    assert (result.code, "Fitting" in result.err) == (0, False)
    assert not [*old.glob(".*"), *old.glob("test.jsonl")]


def test_a_searchs_run_stays_whole_until_a_better_one_is(toy_csv, tmp_path):
    def stop_once_staged():
        if folder.newest_run(tmp_path) != tmp_path:
            raise KeyboardInterrupt

    assert run_cli("tune", toy_csv, SVM, "--search=max_length=1", "--out", tmp_path).code == 0
    names = ("model.clue", "metrics.json", "config.json")
    before = [(tmp_path / name).read_bytes() for name in names]
    with when_logged("Refitting", stop_once_staged):
        assert run_cli("tune", toy_csv, *SEARCH, "--out", tmp_path).code == 130
    assert [(tmp_path / name).read_bytes() for name in names] == before


def test_a_second_run_is_refused_or_gets_the_next_number(toy_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with folder.locked(Path("runs", "toy"), numbered=True) as first:
        command = [PROGRAM, "train", toy_csv, SVM, "--out", first, "--overwrite"]
        assert b"Another run is writing" in subprocess.run(command, capture_output=True).stderr
        assert "Another run is writing" in run_cli("tune", toy_csv, *SEARCH, "--out", first).err
        assert clue_tf.train(toy_csv, model="tfidf-linear") == Path("runs", "toy-2")


def test_the_next_run_removes_the_scratch_files_of_a_killed_one_and_no_others(toy_csv, old):
    for name in (".a1b_c2d3", ".original"):
        shutil.copytree(old, old.parent / name).rename(old / name)
    (old / ".a1b_c2d3" / "inputs.json").unlink()
    (old / folder.SCRATCH).mkdir()
    for name in (
        ".0123abcd.test.jsonl",
        ".my-notes.test.jsonl",
        ".0123abcd.notes",
        ".clue_tf-lock",
    ):
        (old / name).write_text("a text")
    assert run_cli("train", toy_csv, SVM, "--out", old, "--overwrite").code == 0
    kept = {".original", ".my-notes.test.jsonl", ".0123abcd.notes"}
    assert {each.name for each in old.glob(".*")} == kept


def test_a_history_that_windows_keeps_open_does_not_stop_the_run(
    toy_csv, tmp_path, monkeypatch, caplog
):
    def replace(path, target):
        if target.name == "history.csv" and target.exists():
            raise PermissionError(13, "Access is denied")
        return usual(path, target)

    usual = type(tmp_path).replace
    monkeypatch.setattr(type(tmp_path), "replace", replace)
    run = clue_tf.train(toy_csv, out=tmp_path, max_size="1KiB", vectors="none", refinements=0)
    assert (run / "metrics.json").exists()
    assert "history.csv is open in another program" in caplog.text
