"""`clue-tf tune`. Most searches here are of the model that fits quickest."""

import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

from clue_tf.config import Config
from clue_tf.preparation import corpus
from clue_tf.preparation.split import Split
from clue_tf.runs.finished import FinishedRun
from clue_tf.training import trainer
from clue_tf.tuning.space import search_space
from tests.helpers import PROGRAM, TINY, free_port, run_cli, write_toy_csv

SVM = ["--model=tfidf-linear", "--search=max_length=1..3", "--search=weight_bits=2,16"]
GRID = {(length, bits) for length in (1, 2, 3) for bits in (2, 16)}
NETWORK = [f"--set={key}={value}" for key, value in (TINY | {"max_steps": 9}).items()]


@pytest.fixture
def trained(monkeypatch):
    """The data and the settings of each model that is trained."""
    calls, train = [], trainer.train
    monkeypatch.setattr(trainer, "train", lambda *given: calls.append(given[:2]) or train(*given))
    return calls


def tried(folder):
    trials = pd.read_csv(folder / "trials.csv")
    return sorted(zip(trials["max_length"], trials["weight_bits"], strict=True))


def test_a_grid_chooses_on_the_holdout_and_leaves_a_whole_run(toy_csv, tmp_path, trained):
    test = write_toy_csv(tmp_path / "test.csv", rows=30, seed=1)
    result = run_cli("tune", toy_csv, *SVM, "--test", test, "--out", tmp_path)
    assert result.code == 0, result.err
    assert tried(tmp_path) == sorted(GRID)
    assert [bool(given.split.test) for given, _ in trained] == [False] * 6 + [True]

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
    trials = [(c.max_length, c.weight_bits) for _, c in trained if not c.final_pass]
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
        return search_space(Config.from_recipe(**settings), settings, list(named))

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
    ],
)
def test_a_bad_axis_is_named(option, message):
    assert message in run_cli("tune", "sample", option).err


@pytest.mark.slow
def test_hyperband_gives_its_first_trials_few_steps_and_reads_once(toy_csv, tmp_path, monkeypatch):
    reads, read, fit = [], Split.read, corpus.Tokenizer.of_texts
    monkeypatch.setattr(Split, "read", lambda *given: reads.append("read") or read(*given))
    monkeypatch.setattr(
        corpus.Tokenizer, "of_texts", lambda *given: reads.append(len(given[1])) or fit(*given)
    )
    options = ["--method=hyperband", "--max-trials=2", "--no-baseline", "--set=num_layers=1"]
    result = run_cli("tune", toy_csv, *NETWORK, *options, "--out", tmp_path)
    assert result.code == 0, result.err
    assert list(pd.read_csv(tmp_path / "trials.csv")["max_steps"]) == [1, 1]
    assert (reads.count("read"), reads.count(216)) == (1, 1)  # the training rows
    assert (tmp_path / "num_clusters.png").exists()


def test_a_new_test_file_is_scored_and_an_unchanged_one_is_not(toy_csv, tmp_path, trained):
    for rows, runs in ((30, 3), (45, 4), (45, 4)):
        test = write_toy_csv(tmp_path / "test.csv", rows=rows, seed=1)
        options = ["--model=tfidf-linear", "--search=seed=1,2", "--test", test]
        result = run_cli("tune", toy_csv, *options, "--out", tmp_path)
        assert (f"on {rows} rows" in result.out, len(trained)) == (True, runs)


def test_it_says_how_many_trials_before_the_first(toy_csv, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "train", lambda *_: sys.exit(9))
    err = run_cli("tune", toy_csv, "--search=lambda_kl=0,0.1", "--out", tmp_path).err
    assert "has 128 trials, over 8 of num_clusters × 8 of num_layers × 2 of lambda_kl\nTrial" in err


def test_a_range_of_fractions_has_five_values():
    named = ["dropout=0.1..0.5", "learning_rate=1e-4..0.01"]
    assert search_space(Config(model="bilstm"), {}, named) == {
        "dropout": [0.1, 0.2, 0.3, 0.4, 0.5],
        "learning_rate": [0.0001, 0.000316, 0.001, 0.00316, 0.01],
    }


@pytest.mark.parametrize("values", [1, 2, 8, 11, 30])
def test_hyperband_takes_the_best_on_to_full_length(toy_csv, tmp_path, monkeypatch, values):
    def train(corpus, config, recorder):
        runs.append((config.width, config.max_steps))
        score = config.width / 100 / config.max_steps
        return b"CLUE", {"holdout_accuracy": score, "holdout_accuracy_interval": [0, 1]}

    runs, options = [], ["--model=bilstm", "--vectors=none", "--set=max_steps=90"]
    monkeypatch.setattr(trainer, "train", train)
    axis = f"--search=width=2..{values + 1}"
    err = run_cli("tune", toy_csv, *options, axis, "--method=hyperband", "--out", tmp_path).err
    *trials, final = runs
    assert f"has {len(trials)} trials" in err
    assert final == (max(width for width, _ in trials), 90)
    assert final in trials


@pytest.mark.slow
def test_trials_list_the_networks_own_score(toy_csv, tmp_path):
    options = ["--set=num_layers=1", "--search=num_clusters=2", "--set=learning_rate=1e-9"]
    options += [each for each in NETWORK if "learning_rate" not in each]
    run_cli("tune", toy_csv, *options, "--no-baseline", "--out", tmp_path)
    trial = pd.read_csv(tmp_path / "trials.csv").iloc[0]
    assert trial["network_score"] < 0.8 < trial["holdout_score"]


def start(source, out, **variables):
    command = [PROGRAM, "tune", source, *SVM, "--out", out]
    return subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True)


@pytest.mark.slow
def test_an_interrupted_grid_resumes(tmp_path):
    source = write_toy_csv(tmp_path / "large.csv", rows=20_000)
    with start(source, tmp_path) as first:
        started = 0
        while started < 3:
            started += first.stderr.readline().startswith("Trial") + (first.poll() is not None)
        first.send_signal(signal.SIGINT)
        assert "The same command goes on" in first.stderr.read()
    assert 2 <= (done := len(list((tmp_path / "trials").glob("[!.]*")))) < 6
    assert (tmp_path / "model.clue").exists()
    with start(source, tmp_path) as second:
        assert second.stderr.read().count("Trial:") == 6 - done
    assert (second.returncode, tried(tmp_path)) == (0, sorted(GRID))


@pytest.mark.slow
def test_two_workers_finish_a_grid_with_no_trial_missing_or_repeated(tmp_path):
    source, port = write_toy_csv(tmp_path / "large.csv", rows=20_000), str(free_port())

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
    monkeypatch.setattr("clue_tf.tuning.workers._LONGEST_WAIT", 0.2)
    variables = {"TUNER_ID": "one", "ORACLE_IP": "127.0.0.1", "ORACLE_PORT": str(free_port())}
    for name, value in variables.items():
        monkeypatch.setenv(f"KERASTUNER_{name}", value)
    result = run_cli("tune", toy_csv, *SVM, "--out", tmp_path)
    assert result.code == 2
    assert "No chief answered" in result.err
