"""`--max-size` lets the holdout choose among the models that fit."""

import json
import re
import signal
from dataclasses import replace

import numpy as np
import pytest
from clue_tf.methods.cluster_table import with_cluster_table
from clue_tf.methods.rare_words import PublicWords
from clue_tf.training.candidates import candidates, is_whole_encoder
from hypothesis import given
from hypothesis import strategies as st

import clue_tf
from clue_tf.config import Config
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.linear.fitting import minimised
from clue_tf.linear.tfidf_svm import fit_svm
from clue_tf.model_file.encodings import ENCODINGS, ascending_bytes
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.resuming import earlier_choices, inputs_of
from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.transformer import piece_vectors
from clue_tf.training import candidates as module
from tests.helpers import FINE_TUNING, TINY, metrics_of, run_cli, write_csv
from tests.linear.test_many_classes import write_rows
from tests.tiny_encoder import PIECES


def names(source, **settings):
    configs = (each.config for each in candidates(Corpus.read(source, None, settings)))
    return [
        f"{config.model} {'pretrained' if config.is_pretrained else config.encoder}"
        for config in configs
    ]


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"max_size": "50KiB"}, ["compact-me sum"]),
        ({"max_size": "1MiB"}, ["compact-me sum", "clue-cvae lstm"]),
        ({"max_size": "4MiB"}, ["compact-me sum", "clue-cvae lstm", "clue-cvae pretrained"]),
        ({"max_size": "4MiB", "vectors": "none"}, ["compact-me sum", "clue-cvae lstm"]),
        ({"max_size": "4MiB", "model": "clue-cae"}, ["clue-cae lstm", "clue-cae pretrained"]),
        ({"max_size": "4MiB", "model": "clue-cae", "encoder": "lstm"}, ["clue-cae lstm"]),
        ({"max_size": "4MiB", "model": "compact-me"}, ["compact-me sum"]),
        ({"max_size": "4MiB", "encoder": "gru"}, ["compact-me gru"]),
        ({"max_size": "4MiB", "num_clusters": 9}, ["compact-me sum"]),
        ({"max_size": "4MiB", "recipe": "paper"}, ["compact-me lstm"]),
    ],
    ids=str,
)
def test_the_candidates_follow_the_budget_and_what_is_named(toy_csv, settings, expected):
    assert names(toy_csv, **settings) == expected


@pytest.mark.usefixtures("hub")
def test_the_whole_encoder_needs_no_teacher(toy_csv):
    for size, expected in (("1MiB", False), ("4MiB", True)):
        corpus = Corpus.read(toy_csv, None, {"max_size": size})
        assert is_whole_encoder(candidates(corpus)[-1]) == expected


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize("named", [{}, {"model": "clue-cae"}], ids=str)
def test_a_resumed_run_has_the_candidates_that_it_had(toy_csv, tmp_path, named):
    settings, file = {"max_size": "4MiB"} | named, tmp_path / "inputs.json"
    inputs = inputs_of([], Corpus.read(toy_csv, None, settings).config.model_dump())
    file.write_text(json.dumps(inputs))
    assert names(toy_csv, **earlier_choices(file) | settings) == names(toy_csv, **settings)

    del inputs["settings"]["cluster_table"]  # as the first release wrote it
    file.write_text(json.dumps(inputs))
    [only] = candidates(Corpus.read(toy_csv, None, earlier_choices(file) | settings))
    assert not only.config.linear_path


@pytest.mark.usefixtures("hub")
def test_too_small_a_budget_is_refused_before_a_teacher_is_trained(toy_csv, tmp_path):
    err = run_cli("train", toy_csv, "--max-size=100", "--out", tmp_path / "run").err
    assert ("does not fit" in err, "teach" in err) == (True, False)


@pytest.fixture(scope="module")
def pairs_csv(tmp_path_factory):
    """Twenty-five classes, each a pair of words that never stand side by side."""
    rng, rows = np.random.default_rng(0), [("text", "label")]
    for _ in range(1000):
        first, second, *fillers = rng.integers(5, size=4)
        rows.append((f"a{first} x{fillers[0]} y{fillers[1]} b{second}", f"{first}{second}"))
    return write_csv(tmp_path_factory.mktemp("pairs") / "pairs.csv", rows)


def test_the_summary_names_the_winner_and_its_speed(pairs_csv, tmp_path):
    result = run_cli("train", pairs_csv, "--max-size=2KiB", "--vectors=none", "--out", tmp_path)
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
        return run_cli("train", pairs_csv, "--max-size", budget, *options)

    smallest = int(re.search(r"works is --max-size (\d+)", train(100).err)[1])
    assert train(smallest - 1).code == 2
    assert train(smallest).code == 0


def test_nearby_pairs_tell_what_no_word_or_adjacent_pair_does(tmp_path):
    rows = [(f"a{n % 2} x y b{n // 2 % 2}", str((n + n // 2) % 2)) for n in range(80)]
    source = write_csv(tmp_path / "xor.csv", [("text", "label"), *rows])
    run = clue_tf.train(source, model="compact-pruned", vectors="none", out=tmp_path / "run")
    assert clue_tf.load(run).predict(["a0 x b0", "b1 y y a0"]) == ["0", "1"]
    assert "nearby-pairs" in SavedModel.read(run / "model.clue").requires


@pytest.mark.slow
def test_a_network_is_tried_briefly_and_wins_where_order_matters(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(module, "_NARROWEST", 16)
    monkeypatch.setattr("clue_tf.methods.network._TRIAL_SHARE", 2)
    rng, rows = np.random.default_rng(0), [("text", "label")]
    for row in range(3300):
        words = [f"f{n}" for n in rng.integers(9, size=16)]
        start = rng.integers(1, 9)
        words[start], words[start + 3] = ("up", "down") if row % 2 else ("down", "up")
        rows.append((" ".join(words[: start + 6]), str(row % 2)))
    source = write_csv(tmp_path / "order.csv", rows)
    run = clue_tf.train(source, max_size="40KiB", vectors="none", out=tmp_path / "run")
    metrics = metrics_of(run)
    assert [each["model"] for each in metrics["candidates"]] == [
        "clue-cvae with lstm",
        "compact-me",
    ]
    assert metrics["holdout_accuracy"] > 0.98
    assert metrics["model_bytes"] <= 40 * 1024


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    settings = TINY | {
        "model": "clue-cae",
        "max_size": "14KiB",
        "cluster_table": True,
        "linear_path": True,
    }
    return clue_tf.train("sample", out=tmp_path_factory.mktemp("table"), baseline=False, **settings)


def test_a_network_shares_its_budget_with_clusters_of_words_and_a_path(table_run):
    saved = SavedModel.read(table_run / "model.clue")
    assert 13 * 1024 < metrics_of(table_run)["model_bytes"] <= 14 * 1024
    assert {"words.own", "words.pointers"} <= saved.parts[0].weights.keys()
    assert "classes.cells" in saved.parts[1].weights
    assert clue_tf.load(table_run).word_clusters()
    assert metrics_of(table_run)["test_accuracy"] > 0.45  # of six classes


@pytest.mark.parametrize("budget", [5000, 5500, 6000, 99_000])
def test_a_cluster_table_fits_and_answers_much_as_the_whole_one(toy_run, budget):
    saved = SavedModel.read(toy_run.folder / "model.clue")
    rng, words = np.random.default_rng(0), saved.vocabulary.words
    table = np.vstack([saved.parts[0].weights["words"], rng.normal(size=(900, 12)).astype("f")])
    saved = replace(saved, parts=saved.parts[:1]).with_first_part(factor=1)
    vocabulary = type(saved.vocabulary)([*words, *(f"rare{n}" for n in range(900))])
    whole = saved.with_first_part(
        weights=saved.parts[0].weights | {"words": table}, vocabulary=vocabulary
    )
    stored = with_cluster_table(
        whole, PublicWords(words), Config(max_size=budget, linear_path=False), confidence_bytes=0
    )
    assert stored.size() <= budget
    texts = ["apple pear plum", "goal match", "rain and snow"]
    assert Classifier(stored.as_stored()).predict(texts) == Classifier(whole).predict(texts)


def test_a_named_encoder_loses_bits_and_then_layers_to_fit(toy_csv, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("clue_tf.encoders.table._CLUSTERS", 24)  # or they outweigh the layers

    def train(budget):
        options = ["--encoder", encoder, "--no-baseline", "--teacher=none", *FINE_TUNING]
        return run_cli("train", toy_csv, "--max-size", budget, *options, "--out", tmp_path / "run")

    smallest = int(re.search(r"works is --max-size (\d+)", train(100).err)[1])
    assert train(smallest).code == 0
    saved = SavedModel.read(tmp_path / "run" / "model.clue")
    assert saved.size() <= smallest
    assert (
        saved.parts[0].architecture["depth"],
        saved.parts[0].encodings["encoder.0.ffn_in.kernel"],
    ) == (
        1,
        "columns4",
    )
    assert "encoder.1.ffn_in.kernel" not in saved.parts[0].weights
    table, plum = PretrainedEncoder.read(str(encoder)).table, PIECES.index("plum")
    own = piece_vectors(saved.parts[0].weights, np.array([1 + plum]))[0]
    assert np.abs(own - table[plum]).max() < 0.2
    assert "own-pieces" in saved.requires
    assert json.loads((tmp_path / "run" / "config.json").read_text())["encoder_layers"] == 1
    assert metrics_of(tmp_path / "run")["holdout_accuracy"] > 0.9


def test_a_cap_that_drops_a_classs_own_words_is_reported(tmp_path, caplog):
    rows = Corpus.read(write_rows(tmp_path / "a.csv", 0), None, {}).train
    fit_svm(rows, 99, 0)
    assert "has room" not in caplog.text
    fit_svm(rows, 99, 0, most_weights=2000)
    assert "has room for 100 n-grams" in caplog.text


@given(st.sets(st.integers(0, 2**20), min_size=1), st.integers(1, 2**24))
def test_ascending_numbers_take_no_more_than_is_reckoned(numbers, beyond):
    stored = ENCODINGS["ascending"].encode(np.array(sorted(numbers)))
    assert len(stored) <= ascending_bytes(len(numbers), max(numbers) + beyond)


def test_the_minimiser_solves_least_squares():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(50, 8)) * np.arange(1, 9), rng.normal(size=(50, 3))

    def objective(weights):
        errors = features @ weights - targets
        return np.sum(errors**2) / 2, (features.T @ errors).astype("f")

    found = minimised(objective, np.zeros((8, 3)), 100)
    np.testing.assert_allclose(found, np.linalg.lstsq(features, targets)[0], atol=0.01)


@pytest.mark.slow
def test_a_chosen_network_resumes_without_the_trials(tmp_path, toy_csv, monkeypatch, caplog):
    import keras

    def prefer_networks(trial, corpus):
        return (0, -corpus.config.kind.uses_tensorflow), {}

    monkeypatch.setattr(module, "_NARROWEST", 16)
    monkeypatch.setattr("clue_tf.training.choice._scored", prefer_networks)
    options = {"max_size": "20KiB", "vectors": "none", "out": tmp_path, "baseline": False}
    interrupt = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: signal.raise_signal(signal.SIGINT)
    )
    with pytest.raises(KeyboardInterrupt):
        clue_tf.train(toy_csv, callbacks=[interrupt], **options)
    caplog.set_level("INFO", "clue_tf")
    caplog.clear()
    clue_tf.train(toy_csv, resume=True, **options)
    assert ("Resuming after" in caplog.text, "Trying" in caplog.text) == (True, False)
    assert metrics_of(tmp_path)["model_bytes"] <= 20 * 1024
