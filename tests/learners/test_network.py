"""What the default recipe adds to the paper's CluE."""

import json
from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax

import clue_tf
from clue_tf.config import Config
from clue_tf.engine.schedule import Schedule
from clue_tf.learners.clusters import cluster_report, warn_of_collapse
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, raw_scores
from clue_tf.tasks import SINGLE_LABEL
from clue_tf.text.vocabulary import Vocabulary
from clue_tf.training.combining import mixing_factors
from experiments.literal import literal_inputs
from experiments.parts import without
from tests.helpers import (
    TINY,
    TOPICS,
    inputs_of,
    randomise,
    run_cli,
    tokens_of,
    toy_rows,
    train_batches,
    write_csv,
)
from tests.training.helpers import flags_for, pipeline_for, table_of

SETTINGS = flags_for(TINY | {"baseline": False, "cross_validate": False})


def test_the_scores_are_the_networks_and_the_linear_paths(toy_run, toy_data):
    saved = SavedModel.read(toy_run.folder / "model.clue")
    texts = toy_data.corpus.split.holdout.texts[:16]
    network = keras.saving.load_model(toy_run.folder / "network.keras")
    assert not network.compiled
    of_network = np.log(network(inputs_of(toy_data, texts)))
    path = replace(saved, parts=(replace(saved.parts[1], factor=1),))
    of_path = raw_scores(Classifier(path), tokens_of(texts))
    factors = [part.factor for part in saved.parts]
    expected = saved.confidence.factor * (factors[0] * of_network + factors[1] * of_path)
    found = clue_tf.load(toy_run.folder).predict_proba(texts)
    assert_allclose(np.log(found), log_softmax(expected, axis=1), atol=0.1)  # 8-bit weights
    alone = raw_scores(Classifier(without(saved, "linear")), tokens_of(texts))
    assert_allclose(softmax(alone, axis=1), np.exp(of_network), atol=0.01)


def test_the_linear_path_reads_past_the_networks_length(toy_run):
    text = "the " * 300 + "rain snow wind cloud storm frost " * 100
    model, network = clue_tf.load(toy_run.folder), SavedModel.read(toy_run.folder / "model.clue")
    both = [text, "the " * 300]
    assert model.predict_proba(both)[:, 2].argmax() == 0
    assert not np.allclose(*model.predict_proba(both), atol=1e-3)
    assert_allclose(*Classifier(without(network, "linear")).predict_proba(both), atol=1e-6)


def test_the_holdout_gives_the_better_part_the_greater_say():
    rng, labels = np.random.default_rng(0), np.arange(3000) % 3
    good, noise = 2 * np.eye(3)[labels] + rng.normal(size=(3000, 3)), rng.normal(size=(3000, 3))
    for select_by in ("accuracy", "macro_f1"):
        first, second = mixing_factors([good, noise], SINGLE_LABEL, labels, select_by)
        assert first > 10 * second


def test_the_network_knows_pretrained_words_that_no_training_text_holds(toy_csv, tmp_path):
    unseen = {"fruit": "mango", "sport": "tennis", "weather": "drizzle"}
    lines = [
        f"{word} {' '.join(map(str, np.eye(3)[n].repeat(2)))}\n"
        for n, (topic, words) in enumerate(TOPICS.items())
        for word in [*words, unseen[topic]]
    ]
    (tmp_path / "vectors.txt").write_text("".join(lines))
    options = [f"--set=vectors={tmp_path / 'vectors.txt'}", "--set=unseen_words=true"]
    options += [each for each in SETTINGS if "vectors" not in each]
    run_cli(
        "train",
        toy_csv,
        "--out",
        tmp_path,
        *options,
        "--set=select_by=macro_f1",
        "--model=compact-se",
    )
    assert clue_tf.load(tmp_path).predict(f"{w} {w}" for w in unseen.values()) == list(unseen)
    history, metrics = pd.read_csv(tmp_path / "history.csv"), (tmp_path / "metrics.json")
    best_f1 = json.loads(metrics.read_text())["holdout_macro_f1"]
    assert best_f1 == pytest.approx(history["holdout_macro_f1"].max(), abs=1e-4)


@pytest.mark.parametrize(
    ("word", "pieces"),
    [("rainy", ["rain", "##y"]), ("rainfally", ["rainfall", "##y"]), ("rainz", []), ("y", [])],
)
def test_an_unknown_word_is_spelled_from_the_longest_pieces(word, pieces):
    vocabulary = Vocabulary(["ra", "rain", "rainfall", "##y", "##in"])
    assert [vocabulary.words[id_ - 2] for id_ in vocabulary.pieces(word)] == pieces


def test_a_spelled_word_has_the_mean_of_its_pieces_vectors(toy_run):
    saved = without(SavedModel.read(toy_run.folder / "model.clue"), "linear")
    table, words = saved.parts[0].weights["words"], saved.vocabulary.words
    piece, rain = np.full_like(table[0], 0.7), table[2 + words.index("rain")]

    def scores(word, vector):
        weights = saved.parts[0].weights | {"words": np.vstack([table, vector])}
        model = Classifier(
            saved.with_first_part(vocabulary=Vocabulary([*words, word]), weights=weights)
        )
        return raw_scores(model, tokens_of(["a rainy goal", "rainy", "rainz"]))

    assert_allclose(scores("##y", piece), scores("rainy", (rain + piece) / 2), atol=1e-5)


def test_the_reconstruction_is_the_cross_entropy_of_the_texts_words(toy_data):
    network = randomise(clue_tf.build_model("clue-cvae", toy_data))
    coder, (inputs, _) = network.autoencoder, train_batches(toy_data).in_order(0)
    tfidf = literal_inputs(inputs, len(toy_data.words), toy_data.corpus.max_length)["tfidf"]
    encoder, decoder, bias = (
        table.embeddings.numpy()
        for table in (coder.encoder_kernel, coder.decoder_kernel, coder.decoder_bias)
    )
    logs = log_softmax((tfidf @ encoder + coder.encoder_bias.numpy()) @ decoder.T + bias.T, axis=1)
    network(inputs)
    expected = np.mean(-(tfidf * logs).sum(axis=1) / tfidf.sum(axis=1))
    assert float(coder.reconstruction_loss.losses[0]) == pytest.approx(expected, rel=1e-4)


def test_the_clusters_find_the_topics(toy_run):
    report = json.loads((toy_run.folder / "metrics.json").read_text())["test_clusters"]
    assert report["peak"] > 0.7
    assert report["label_nmi"] > 0.7
    assert "collapsed" not in toy_run.result.err


@pytest.mark.parametrize(
    ("assignment", "centroids", "sign"),
    [
        (0.33 + 0.01 * np.eye(3), np.eye(3), "nearly uniform"),
        (np.eye(3)[[0, 1, 1]], np.eye(3), "1 of 3 are empty"),
        (np.eye(3), np.eye(3)[[0, 1, 1]], "nearly coincide"),
    ],
)
def test_each_kind_of_collapse_is_named(assignment, centroids, sign, caplog):
    warn_of_collapse(cluster_report(assignment, centroids, np.arange(3)), texts=100)
    assert sign in caplog.text
    assert ";" not in caplog.text


def test_unlabelled_rows_teach_words_that_no_labelled_row_holds(tmp_path):
    new = {"fruit": "mango", "sport": "tennis", "weather": "drizzle"}
    unlabelled = [(f"{text} {new[label]}", "") for text, label in toy_rows(300, seed=1)]
    source = write_csv(tmp_path / "data.csv", [("text", "label"), *toy_rows(60), *unlabelled])
    result = run_cli("train", source, "--out", tmp_path, *SETTINGS)
    assert result.code == 0, result.err
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["train_rows"] == 54
    assert metrics["pseudo_labelled_rows"] == pytest.approx(240, abs=5)
    assert clue_tf.load(tmp_path).predict(new.values()) == list(new)

    ignoring = run_cli("train", source, "--out", tmp_path / "svm", "--model=tfidf-linear")
    assert "Left out 300 rows with no label" in ignoring.err


def test_the_learning_rate_warms_up_and_falls_to_nothing():
    schedule, rates = Schedule(Config(max_steps=100, eval_every=50, learning_rate=2)), []
    schedule.set_model(SimpleNamespace(optimizer=SimpleNamespace()))
    for schedule.step in range(100):
        schedule.on_train_batch_begin(schedule.step)
        rates.append(schedule.model.optimizer.learning_rate)
    assert rates[:6] == pytest.approx([0.4, 0.8, 1.2, 1.6, 2, 2])
    assert rates[5:] == pytest.approx(np.linspace(2, 0, 96)[:-1].tolist())


def test_without_vectors_the_linear_path_learns_from_parts_of_words():
    # No word occurs twice, and only the stem in its middle tells the class.
    rng, stems = np.random.default_rng(0), {"fruit": "obst", "sport": "ball", "weather": "wind"}
    rows = [
        (stem.join("".join(rng.choice([*"cfghjkmpqr"], 4)) for _ in "ab"), label)
        for label, stem in [*stems.items()] * 40
    ]
    path = pipeline_for(table_of(rows), model="clue-baseline", **TINY).learners[1]
    saved = path.saved(path.fit(path.corpus.train, Recorder()))
    assert Classifier(saved).predict(["fußballspiel", "nordwindes"]) == ["sport", "weather"]
    assert "character-ngrams" in SavedModel.from_bytes(saved.to_bytes()).requires
