"""`clue-tf tune`. Most searches here are of the model that fits quickest."""

import json
import os
import subprocess
import time
from itertools import count

import joblib
import pandas as pd
import pytest

from clue_tf.preparation.split import Split
from clue_tf.runs.finished import FinishedRun
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.tuning import search
from clue_tf.tuning.trials import search_space
from tests.helpers import (
    PROGRAM,
    TINY,
    free_port,
    metrics_of,
    run_cli,
    when_logged,
    write_toy_csv,
)

SVM = ["--model=tfidf-linear", "--search=max_length=1..3", "--search=weight_bits=2,16"]
GRID = {(length, bits) for length in (1, 2, 3) for bits in (2, 16)}


@pytest.fixture
def trained(monkeypatch):
    """The settings of each model that is trained, and whether it was shown any test rows."""

    def watched(plan, corpus, *others):
        calls.append(plan.settings | {"has_test": bool(corpus.split.test)})
        return carry_out(plan, corpus, *others)

    calls, carry_out = [], search.carry_out
    monkeypatch.setattr(search, "carry_out", watched)
    return calls


@pytest.fixture
def planned(monkeypatch):
    """The plan of each trial and of the final run. Nothing is trained, and wider scores better."""

    def pretend(plan, *_):
        plans.append(plan)
        config = plan.candidates[0].config
        score = config.width / 1000 / (config.max_steps or 1)
        return b"CLUE", {"holdout_accuracy": score, "holdout_accuracy_interval": [0, 1]}

    plans = []
    monkeypatch.setattr(search, "carry_out", pretend)
    monkeypatch.setattr(search, "save_sweeps", lambda *_: None)
    return plans


def tried(folder):
    trials = pd.read_csv(folder / "trials.csv")
    return sorted(zip(trials["max_length"], trials["weight_bits"], strict=True))


def test_a_grid_chooses_on_the_holdout_and_leaves_a_whole_run(toy_csv, tmp_path, trained):
    test = write_toy_csv(tmp_path / "test.csv", rows=30, seed=1)
    result = run_cli("tune", toy_csv, *SVM, "--test", test, "--out", tmp_path)
    assert result.code == 0, result.err
    assert tried(tmp_path) == sorted(GRID)
    assert [each["has_test"] for each in trained] == [False] * 6 + [True]

    trials, run = pd.read_csv(tmp_path / "trials.csv"), FinishedRun(tmp_path)
    assert run.metrics["holdout_accuracy"] == pytest.approx(trials["holdout_accuracy"].max())
    assert run.config["max_length"] == trials["max_length"][0] > 1
    assert f"--set max_length={run.config['max_length']}" in result.out
    assert {"max_length.png", "weight_bits.png", "model.clue"} <= {
        file.name for file in tmp_path.iterdir()
    }


@pytest.mark.parametrize("method", ["grid", "random", "bayesian"])
def test_a_search_goes_on_when_its_limits_are_raised(toy_csv, tmp_path, trained, method):
    command = ("tune", toy_csv, *SVM, "--out", tmp_path, f"--method={method}")
    assert run_cli(*command, "--time-limit=0.000001s").code == 0
    assert len(tried(tmp_path)) == 1
    assert run_cli(*command, "--max-trials=4").code == 0
    trials = [(x["max_length"], x["weight_bits"]) for x in trained if not x["final_pass"]]
    assert sorted(trials) == tried(tmp_path)
    assert len(set(trials)) == len(trials) == 4


def test_it_refuses_to_resume_on_other_data_or_settings(toy_csv, tmp_path):
    options = (*SVM, "--out", tmp_path / "search", "--max-trials=1")
    assert run_cli("tune", toy_csv, *options).code == 0
    changed = tmp_path / "toy.csv"
    changed.write_text(toy_csv.read_text().replace("plum", "fig", 1))
    assert "had other data" in run_cli("tune", changed, *options).err
    assert (
        "other settings (min_count)" in run_cli("tune", toy_csv, *options, "--set=min_count=2").err
    )


def test_a_failed_trial_is_listed_and_the_search_goes_on(toy_csv, tmp_path):
    command = ("tune", toy_csv, "--model=tfidf-linear", "--out")
    assert run_cli(*command, tmp_path / "a", "--search=min_count=9999,1").code == 0
    assert "No word occurs" in pd.read_csv(tmp_path / "a" / "trials.csv")["error"][1]
    assert (
        "No trial finished. No word"
        in run_cli(*command, tmp_path / "b", "--search=min_count=9999").err
    )


def test_the_axes_follow_the_model_and_the_user():
    def axes(*named, **settings):
        return search_space(settings, list(named))

    assert axes() == {key: list(range(1, 9)) for key in ("num_clusters", "num_layers")}
    assert axes("lambda_kl=0, 1e-2", "num_clusters=2..3", num_layers=1) == {
        "num_clusters": [2, 3],
        "lambda_kl": [0, 0.01],
    }
    assert list(axes(max_size="50KiB")) == ["max_words", "num_clusters", "width"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--search=holdout=0.1,0.2", "cannot be searched"),
        ("--search=num_layer=1,2", "'num_layers'"),
        ("--search=dropout=0.5,2", "dropout cannot be '2'"),
        ("--search=num_layers=8..1", "LOW..HIGH"),
        ("--search=dropout=0.5..0.1", "LOW..HIGH"),
        ("--model=bilstm", "nothing to search"),
        ("--effort=quick", "nothing to search"),
        ("--search=teacher=a,b", "cannot be searched"),
    ],
)
def test_a_bad_axis_is_named(option, message):
    assert message in run_cli("tune", "sample", option).err


def test_hyperband_gives_its_first_trials_few_steps_and_reads_once(toy_csv, tmp_path, monkeypatch):
    reads, read, of_texts = [], Split.read, Tokenizer.of_texts
    monkeypatch.setattr(
        Split, "read", lambda *x, **named: reads.append("read") or read(*x, **named)
    )
    monkeypatch.setattr(
        Tokenizer, "of_texts", lambda *given: reads.append(len(given[1])) or of_texts(*given)
    )
    # A network that cannot learn, beside a linear path that can.
    settings = TINY | {"model": "textcnn", "max_steps": 9, "learning_rate": 1e-9}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    options += ["--set=linear_path=true", "--search=word_dropout=0,0.1", "--no-baseline"]
    options += ["--method=hyperband", "--max-trials=1"]
    result = run_cli("tune", toy_csv, *options, "--out", tmp_path)
    assert result.code == 0, result.err
    trial = pd.read_csv(tmp_path / "trials.csv").iloc[0]
    assert trial["max_steps"] == 1
    assert trial["network_score"] < 0.8 < trial["holdout_score"]
    assert (reads.count("read"), reads.count(216)) == (1, 1)  # the training rows


def test_a_new_test_file_is_scored_and_an_unchanged_one_is_not(toy_csv, tmp_path, trained):
    for rows, runs in ((30, 3), (45, 4), (45, 4)):
        test = write_toy_csv(tmp_path / "test.csv", rows=rows, seed=1)
        options = ["--model=tfidf-linear", "--search=seed=1,2", "--test", test]
        result = run_cli("tune", toy_csv, *options, "--out", tmp_path)
        assert (result.code, metrics_of(tmp_path)["test_rows"], len(trained)) == (0, rows, runs)


def test_it_says_how_many_trials_before_the_first(toy_csv, tmp_path):
    with when_logged("Trial:"):
        err = run_cli("tune", toy_csv, "--search=lambda_kl=0,0.1", "--out", tmp_path).err
    assert "has 128 trials, over 8 of num_clusters × 8 of num_layers × 2 of lambda_kl\n" in err


def test_a_range_of_fractions_has_five_values():
    named = ["dropout=0.1..0.5", "learning_rate=1e-4..0.01"]
    assert search_space({"model": "bilstm"}, named) == {
        "dropout": [0.1, 0.2, 0.3, 0.4, 0.5],
        "learning_rate": [0.0001, 0.000316, 0.001, 0.00316, 0.01],
    }


@pytest.mark.parametrize("values", [1, 2, 11, 30])
def test_hyperband_takes_the_best_on_to_full_length(toy_csv, tmp_path, planned, values):
    options = ["--model=bilstm", "--vectors=none", "--set=max_steps=90", "--method=hyperband"]
    err = run_cli(
        "tune", toy_csv, *options, f"--search=width=2..{values + 1}", "--out", tmp_path
    ).err
    *trials, final = [(plan.settings["width"], plan.settings["max_steps"]) for plan in planned]
    assert f"has {len(trials)} trials" in err
    assert final == (max(width for width, _ in trials), 90)
    assert final in trials


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize(
    ("options", "models"),
    [
        (["--search=dropout=0.1,0.2"], ["clue-cvae with {tiny}"] * 2),
        (["--search=width=4,8"], ["clue-cvae with lstm"] * 2),
        (["--search=encoder={tiny},lstm"], ["clue-cvae with {tiny}", "clue-cvae with lstm"]),
        (["--effort=quick", "--search=own_pieces=0,5"], ["frozen-encoder with {tiny}"] * 2),
        (["--search=max_size=2KiB,4KiB", "--vectors=none"], ["compact-me"] * 2),
        (["--max-size=2KiB", "--search=width=2,4", "--set=max_words=20"], ["compact-me"] * 2),
    ],
    ids=["usual", "the LSTM's", "encoders", "quick", "budgets", "one budget"],
)
def test_an_axis_chooses_the_model_as_a_named_setting_does(
    toy_csv, encoder, tmp_path, planned, options, models
):
    options = [each.format(tiny=encoder) for each in options]
    fixed = ["--set=num_clusters=2", "--set=num_layers=1"]
    err = run_cli("tune", toy_csv, *options, *fixed, "--out", tmp_path / "search").err
    names = [candidate.name for plan in planned[:-1] for candidate in plan.candidates]
    assert names == [each.format(tiny=encoder) for each in models], err
    assert not any(plan.teacher for plan in planned)


def test_a_named_teacher_labels_its_texts_once_for_all_trials(toy_csv, tmp_path):
    options = ["--model=tfidf-linear", "--vectors=none", "--set=final_pass=false"]
    assert run_cli("train", toy_csv, *options, "--out", tmp_path / "teacher").code == 0
    options += ["--teacher", tmp_path / "teacher", "--search=max_length=2,9"]
    result = run_cli("tune", toy_csv, *options, "--out", tmp_path / "search")
    assert (result.code, result.err.count("The teacher labels")) == (0, 1), result.err
    assert metrics_of(tmp_path / "search")["teacher"]["derived_texts"] > 0


def test_an_earlier_releases_search_keeps_its_epochs_of_fine_tuning(
    toy_csv, encoder, tmp_path, planned
):
    command = (
        "tune",
        toy_csv,
        "--encoder",
        encoder,
        "--search=num_clusters=2,3",
        "--out",
        tmp_path,
    )
    run_cli(*command, "--max-trials=1")
    stored = json.loads((tmp_path / "search.json").read_text())
    del stored["machine"]
    stored["settings"] |= {"max_steps": 42, "eval_every": 11}
    (tmp_path / "search.json").write_text(json.dumps(stored))
    run_cli(*command, "--max-trials=2")
    assert planned[-1].settings["max_steps"] == 42


def test_a_search_plans_for_the_machine_that_began_it(toy_csv, tmp_path, planned, monkeypatch):
    command = ("tune", toy_csv, "--model=bilstm", "--vectors=none", "--search=seed=1,2")
    for cores, trials in ((64, 1), (1, 2)):
        monkeypatch.setattr(joblib, "cpu_count", lambda cores=cores: cores)
        run_cli(*command, f"--max-trials={trials}", "--out", tmp_path)
    assert {plan.settings["seed"] for plan in planned} == {1, 2}
    assert len({plan.seconds for plan in planned if not plan.baseline}) == 1

    stored = json.loads((tmp_path / "search.json").read_text())
    for change, message in (({"machine": 1}, "is damaged"), ({"search_format": 2}, "a newer")):
        (tmp_path / "search.json").write_text(json.dumps(stored | change))
        assert message in run_cli(*command, "--out", tmp_path).err


def test_an_interrupted_grid_resumes(toy_csv, tmp_path):
    command = ("tune", toy_csv, *SVM, "--out", tmp_path)
    with when_logged("Trial: max_length=2, weight_bits=16"):
        assert "The same command goes on" in run_cli(*command).err
    assert (len(tried(tmp_path)), (tmp_path / "model.clue").exists()) == (3, True)
    result = run_cli(*command)
    assert (result.code, result.err.count("Trial:"), tried(tmp_path)) == (0, 3, sorted(GRID))


def start(source, out, **variables):
    command = [PROGRAM, "tune", source, *SVM, "--out", out]
    return subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True)


@pytest.mark.slow
def test_two_workers_finish_a_grid_with_no_trial_missing_or_repeated(tmp_path):
    source, port = write_toy_csv(tmp_path / "large.csv", rows=8000), str(free_port())

    def join(name):
        return start(source, tmp_path, KERASTUNER_TUNER_ID=name, KERASTUNER_ORACLE_PORT=port)

    processes = [join("one"), join("two")]
    try:
        for worker in processes:
            assert any(line.startswith("Waiting for the chief") for line in worker.stderr)
        processes.append(join("chief"))
        logs = [each.communicate(timeout=300)[1] for each in processes]
    finally:
        for each in processes:
            each.kill()
    assert [each.returncode for each in processes] == [0, 0, 0], logs
    trials = [line for log in logs for line in log.splitlines() if line.startswith("Trial:")]
    assert len(trials) == len(set(trials)) == 6
    assert tried(tmp_path) == sorted(GRID)
    assert set(pd.read_csv(tmp_path / "trials.csv")["worker"]) == {"one", "two"}
    assert (tmp_path / "metrics.json").exists()


def test_a_worker_gives_up_on_a_missing_chief(toy_csv, tmp_path, monkeypatch):
    now = count(time.monotonic(), 1000)  # each look at the clock finds it much later
    monkeypatch.setattr(time, "monotonic", lambda: next(now))
    variables = {"TUNER_ID": "one", "ORACLE_IP": "127.0.0.1", "ORACLE_PORT": str(free_port())}
    for name, value in variables.items():
        monkeypatch.setenv(f"KERASTUNER_{name}", value)
    result = run_cli("tune", toy_csv, *SVM, "--out", tmp_path)
    assert result.code == 2
    assert "No chief answered" in result.err
