"""`--max-size` lets the holdout choose among the models that fit."""

import re
import signal

import numpy as np
import pytest

import clue_tf
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.plan import thresholds
from tests.helpers import metrics_of, run_cli, write_csv
from tests.training.helpers import smallest_budget, table_of


@pytest.mark.usefixtures("hub")
def test_too_small_a_budget_is_refused_before_a_teacher_is_trained(toy_csv, tmp_path):
    err = run_cli("train", toy_csv, "--max-size=100", "--out", tmp_path / "run").err
    assert "as a teacher" in err  # in the plan
    assert "Training the teacher" not in err
    assert "does not fit" in err


@pytest.fixture(scope="module")
def pairs_csv(tmp_path_factory):
    """Twenty-five classes, each a pair of words that never stand side by side."""
    rng, rows = np.random.default_rng(0), [("text", "label")]
    for _ in range(1000):
        first, second, *fillers = rng.integers(5, size=4)
        rows.append((f"a{first} x{fillers[0]} y{fillers[1]} b{second}", f"{first}{second}"))
    return write_csv(tmp_path_factory.mktemp("pairs") / "pairs.csv", rows)


def test_the_summary_names_the_winner_and_its_speed(pairs_csv, tmp_path):
    options = ["--vectors=none", "--no-baseline", "--set=cross_validate=false"]
    result = run_cli("train", pairs_csv, "--max-size=2KiB", *options, "--out", tmp_path)
    metrics = metrics_of(tmp_path)
    best, other = metrics["candidates"]
    assert 0.95 * best["holdout_loss"] < other["holdout_loss"]
    assert SavedModel.read(tmp_path / "model.clue").model == best["model"]
    assert f"Chose {best['model']}, after short trials" in result.out
    assert re.search(r"predicts about [\d,]+ texts a second", result.out)
    assert metrics["model_bytes"] <= 2048
    assert metrics["holdout_accuracy"] > 0.95


def test_a_refusal_names_the_least_that_any_candidate_needs(pairs_csv, tmp_path):
    def train(budget):
        options = ["--vectors=none", "--time-limit=0.001s", "--out", tmp_path / "run"]
        options += ["--no-baseline", "--set=cross_validate=false"]
        return run_cli("train", pairs_csv, "--max-size", budget, *options)

    smallest = smallest_budget(train(100).err)
    assert train(smallest - 1).code == 2
    assert train(smallest).code == 0


def test_nearby_pairs_tell_what_no_word_or_adjacent_pair_does(tmp_path):
    rows = [(f"a{n % 2} x y b{n // 2 % 2}", str((n + n // 2) % 2)) for n in range(80)]
    source = write_csv(tmp_path / "xor.csv", [("text", "label"), *rows])
    run = clue_tf.train(source, model="compact-pruned", vectors="none", out=tmp_path / "run")
    assert clue_tf.load(run).predict(["a0 x b0", "b1 y y a0"]) == ["0", "1"]
    assert "nearby-pairs" in SavedModel.read(run / "model.clue").requires


@pytest.mark.slow
def test_a_network_wins_where_order_matters_and_resumes_without_the_trials(
    tmp_path, monkeypatch, caplog
):
    import keras

    monkeypatch.setattr(thresholds, "NARROWEST_LSTM", 16)
    monkeypatch.setattr(thresholds, "TRIAL_SHARE", 1)
    rng, rows = np.random.default_rng(0), []
    for row in range(1200):
        words = [f"f{n}" for n in rng.integers(5, size=8)]
        start = rng.integers(1, 4)
        words[start], words[start + 3] = ("up", "down") if row % 2 else ("down", "up")
        rows.append((" ".join(words), str(row % 2)))
    settings = {"max_size": "40KiB", "vectors": "none", "baseline": False, "out": tmp_path}
    settings |= {"max_steps": 120, "learning_rate": 0.02, "dropout": 0, "word_dropout": 0}
    settings |= {"refinements": 1, "cross_validate": False, "final_pass": False}
    interrupt = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: signal.raise_signal(signal.SIGINT)
    )
    with pytest.raises(KeyboardInterrupt):
        clue_tf.train(table_of(rows), callbacks=[interrupt], **settings)

    caplog.set_level("INFO", "clue_tf")
    caplog.clear()
    metrics = metrics_of(clue_tf.train(table_of(rows), resume=True, **settings))
    assert "Resuming after" in caplog.text
    assert "Trying" not in caplog.text
    tried = [each["model"] for each in metrics["candidates"]]
    assert tried == ["clue-cvae with lstm", "compact-me"]
    assert metrics["holdout_accuracy"] > 0.98
    assert metrics["model_bytes"] <= 40 * 1024
