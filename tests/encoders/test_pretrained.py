"""CluE over a pretrained encoder, here a tiny random one: its arithmetic, and what a run can do."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit, softmax

import clue_tf
from clue_tf.engine.schedule import Schedule
from clue_tf.layers import kernels
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.pretrained import piece_featurizer
from clue_tf.runtime.transformer import TransformerEncoder
from tests import tiny_encoder
from tests.helpers import (
    FINE_TUNING,
    GRAPH_FORMATS,
    exported_graph,
    inputs_of,
    randomise,
    run_cli,
    tokens_of,
    toy_rows,
    train_batches,
    write_csv,
)
from tests.tiny_encoder import Running

TEXTS = ["Rainy goal, plum", "", "☃ \ud800", "rain " * 400, "a pear"]


@pytest.fixture(scope="module")
def data(toy_csv, encoder):
    return clue_tf.prepare(toy_csv, encoder=encoder)


@pytest.fixture(scope="module")
def model(encoder_run):
    return clue_tf.load(encoder_run.folder)


@pytest.mark.parametrize(("model_type", "first"), [("bert", 0), ("roberta", 2), ("xlm-roberta", 2)])
def test_the_states_are_berts_in_numpy_and_in_keras(
    toy_csv, tmp_path, monkeypatch, model_type, first
):
    folder = tiny_encoder.write_encoder(tmp_path, model_type)
    pieces = np.array([[3, 9, 20, 31, 4], [3, 8, 7, 12, 4], [3, 4, 0, 0, 0]], np.int32)
    expected = np.zeros((3, 5, 12))
    for row, ids in zip(expected, pieces, strict=True):
        row[ids > 0] = tiny_encoder.states(folder, ids[ids > 0] - 1, first)

    assert_allclose(Running(folder).encoder(pieces[:2]), expected[:2], atol=2e-4)

    data = clue_tf.prepare(toy_csv, encoder=folder, weight_bits=None)
    network = clue_tf.build_model("clue-baseline", data, trained_layers=1)
    for each in (kernels.current(), kernels.portable):
        monkeypatch.setattr(kernels, "current", lambda each=each: each)
        texts, states = network.read({"pieces": pieces})
        assert_allclose(texts.windows.padded(states), expected, atol=1e-4)


@pytest.mark.parametrize(
    "settings", [{"score": "concat", "num_layers": 2}, {"head": "mean"}], ids=str
)
def test_a_researchers_network_is_saved_and_explained_as_it_answers(data, tmp_path, settings):
    network = randomise(clue_tf.build_model("clue-cvae", data, **settings))
    clue_tf.save(network, data, tmp_path / "mine.clue")
    saved, live = clue_tf.load(tmp_path / "mine.clue"), clue_tf.from_keras(network, data)
    assert_allclose(saved.predict_proba(TEXTS), network(inputs_of(data, TEXTS)), atol=1e-4)
    for field in ("scores", "alignments"):
        assert_allclose(*(getattr(m.explain(TEXTS[0]), field) for m in (saved, live)), atol=2e-3)


def test_only_the_top_layers_train_and_at_their_own_rate(data):
    network = clue_tf.build_model("clue-cae", data, trained_layers=1, encoder_rate=1e-5)
    randomise(network.classify)
    layers = (network.block0.part("ffn_in"), network.block1.part("ffn_in"), network.project)
    before, network.run_eagerly = [layer.get_weights()[0] for layer in layers], True
    network.train_on_batch(*train_batches(data).in_order(0))
    moves = [
        np.abs(each.get_weights()[0] - was).max() for each, was in zip(layers, before, strict=True)
    ]
    assert_allclose(moves, [0, 1e-5, 2e-3], rtol=0.05)


def test_a_run_learns_names_its_encoder_and_compares_itself_with_the_frozen_one(
    encoder_run, encoder
):
    metrics = json.loads((encoder_run.folder / "metrics.json").read_text())
    assert (metrics["test_accuracy"] > 0.95, metrics["network_score"] > 0.5) == (True, True)
    frozen = metrics["encoder"]["frozen_test_accuracy"]
    assert f"the frozen encoder's accuracy is {frozen:.0%} (" in encoder_run.result.out
    shown = run_cli("info", encoder_run.folder).out
    assert ("encoder=tiny," in shown, "licence=mit" in shown, str(encoder) in shown) == (
        True,
        True,
        False,
    )
    assert SavedModel.read(encoder_run.folder / "model.clue").parts[0].kind == "aligned"


def test_with_few_rows_the_final_pass_trains_the_top_layers_again(encoder_run):
    names = ("model.clue", "before-final-pass.clue")
    last, first = (SavedModel.read(encoder_run.folder / name).parts[0].weights for name in names)
    assert_allclose(last["encoder.0.ffn_in.kernel"], first["encoder.0.ffn_in.kernel"], atol=1e-6)
    assert not np.allclose(last["encoder.1.ffn_in.kernel"], first["encoder.1.ffn_in.kernel"])


def test_its_keras_network_also_takes_the_word_ids_of_any_prepared_data(encoder_run, data, toy_csv):
    network = keras.saving.load_model(encoder_run.folder / "network.keras")
    texts = ["rain with snow", "goal"]
    plain = inputs_of(clue_tf.prepare(toy_csv), texts)
    assert_allclose(network(plain), network(inputs_of(data, texts)), atol=1e-5)


def test_scores_and_alignments_are_by_whole_words(model):
    found = model.explain("Rainy goal, rainy")
    assert found.tokens == ["rainy", "goal", ",", "rainy"]
    without = model.predict_proba([" goal, ", "Rainy , rainy", "Rainy goal rainy", " goal, "])
    falls = logit(found.probability) - logit(without[:, model.labels.index(found.label)])
    assert_allclose(found.scores, falls, atol=0.01)

    pieces = model.encode(["Rainy goal, rainy"])["pieces"]  # [CLS] rain ##y goal , rain ##y [SEP]
    part = model.saved.parts[0]
    states = TransformerEncoder(part, piece_featurizer(part, model.saved.tokenizer))(pieces)
    by_piece = softmax(states[0] @ part.weights["alignment.kernel"], axis=1)
    expected = [by_piece[1:3].mean(0), by_piece[3], by_piece[4], by_piece[5:7].mean(0)]
    assert_allclose(found.alignments[0].T, expected, atol=1e-6)
    assert model.explain("").alignments.shape == (1, 3, 0)


def test_the_encoder_reads_and_aligns_the_words_past_its_first_window(model):
    texts = ["the " * 40 + word for word in ("rain", "goal")]
    assert_allclose(model.explain(texts[0]).alignments[0].sum(axis=0), np.ones(41), atol=1e-5)
    assert np.abs(np.subtract(*model.embed(texts))).max() > 0.01


def test_embeddings_have_unit_length_and_bring_a_topics_texts_together(model):
    texts, labels = map(np.array, zip(*toy_rows(30, seed=1), strict=True))
    vectors = model.embed(texts.tolist())
    assert (vectors.shape, vectors.dtype, model.embed([]).shape) == ((30, 12), np.float32, (0, 12))
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-6)
    similarities, is_same = vectors @ vectors.T, labels == labels[:, None]
    assert similarities[is_same & ~np.eye(30, dtype=bool)].mean() > similarities[~is_same].mean()


def test_the_linear_path_reads_into_unknown_words(model):
    path = model.scorer.scorers[1](tokens_of(["xxcherryxx", "xxleaguexx", "xxstormxx"]))
    assert path.argmax(axis=1).tolist() == [0, 1, 2]
    assert model.has_known_word(["xqzv", "Rain"]) == [False, True]


def test_texts_that_the_encoder_cuts_are_counted(encoder, tmp_path):
    rows = [
        (f"{text} " * (9 if n < 10 else 1), label) for n, (text, label) in enumerate(toy_rows(60))
    ]
    unlabelled = [(text, "") for text, _ in toy_rows(40, seed=3)]
    source = write_csv(tmp_path / "data.csv", [("text", "label"), *rows, *unlabelled])
    options = ["--set=max_steps=1", "--set=final_pass=false", "--set=linear_path=false"]
    options += ["--set=trained_layers=0", "--no-baseline", "--set=max_length=40"]
    err = run_cli("train", source, "--encoder", encoder, "--out", tmp_path, *options).err
    assert "training texts go on past the 40 pieces" in err
    assert 30 <= json.loads((tmp_path / "metrics.json").read_text())["pseudo_labelled_rows"] <= 35


def test_a_text_scores_the_same_alone_in_a_batch_and_after_a_pickle(model):
    alone = np.vstack([model.predict_proba([text]) for text in TEXTS])
    again = pickle.loads(pickle.dumps(model))
    assert_allclose(again.predict_proba(TEXTS * 30), np.tile(alone, (30, 1)), atol=1e-5)
    many = [f"{text} {n}" for n, (text, _) in enumerate(toy_rows(900))]  # in batches, on threads
    assert_allclose(model.predict_proba(many)[::99], model.predict_proba(many[::99]), atol=1e-5)
    assert model.predict([]) == []


def test_it_predicts_without_tensorflow_and_says_when_tokenizers_is_missing(
    encoder_run, monkeypatch
):
    program = "import sys; sys.modules['keras'] = None; import clue_tf.cli as c; c.main()"
    command = [sys.executable, "-c", program, "predict", encoder_run.folder]
    assert b"weather" in subprocess.check_output(command, input=b"rain snow")
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(clue_tf.ClueError, match="pip install tokenizers"):
        clue_tf.load(encoder_run.folder)


@pytest.mark.parametrize(
    "name", ["encoder.tokenizer", "encoder.table.pointers", "encoder.positions"]
)
def test_a_file_whose_parts_do_not_fit_is_refused(encoder_run, name):
    saved = SavedModel.read(encoder_run.folder / "model.clue")
    content = saved.with_first_part(
        weights=saved.parts[0].weights | {name: saved.parts[0].weights[name][:9]}
    ).to_bytes()
    with pytest.raises(clue_tf.ClueError, match="damaged"):
        clue_tf.load(content)


@pytest.mark.slow
@pytest.mark.parametrize("kind", GRAPH_FORMATS)
def test_each_export_agrees(encoder_run, model, tmp_path, kind):
    result = run_cli("export", encoder_run.folder, "--format", kind, "--out", tmp_path)
    assert result.code == 0, result.err
    run = exported_graph(kind, tmp_path)
    assert_allclose(run(model.encode(TEXTS)), model.predict_proba(TEXTS), atol=2e-4)
    assert json.loads((tmp_path / "tokenizer.json").read_text())["model"]["type"] == "WordPiece"


@pytest.mark.slow
def test_it_is_reported_with_every_plot(encoder_run, tmp_path):
    run = shutil.copytree(encoder_run.folder, tmp_path / "run")
    assert run_cli("report", run).code == 0
    page = (run / "report.html").read_text("utf-8")
    assert (page.count("<figure"), "licence: mit" in page) == (8, True)


@pytest.mark.slow
def test_an_interrupted_run_ends_in_the_same_file(
    toy_csv, encoder, encoder_run, tmp_path, monkeypatch
):
    def step_ended(schedule, batch, logs):
        count(schedule, batch, logs)
        if schedule.step == 7:
            os.kill(os.getpid(), signal.SIGINT)

    count, options = Schedule.on_train_batch_end, ["--out", tmp_path, *FINE_TUNING]
    with monkeypatch.context() as interrupting:
        interrupting.setattr(Schedule, "on_train_batch_end", step_ended)
        assert run_cli("train", toy_csv, "--encoder", encoder, *options).code == 130
    assert "Resuming after step 7" in run_cli("train", toy_csv, *options, "--resume").err
    files = [(each / "model.clue").read_bytes() for each in (tmp_path, encoder_run.folder)]
    assert files[0] == files[1]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"xla": True}, {"precision": "mixed_bfloat16"}], ids=str)
def test_the_estimator_learns_with_the_settings_of_a_gpu(encoder, settings):
    settings = settings | {"trained_layers": 1, "max_steps": 10, "linear_path": False}
    settings["final_pass"] = False
    texts, labels = zip(*toy_rows(), strict=True)
    fitted = clue_tf.ClueClassifier(encoder=str(encoder), settings=settings).fit(texts, labels)
    assert fitted.score(texts, labels) > 0.8


@pytest.mark.slow
def test_a_search_can_compare_encoders(toy_csv, encoder, tmp_path):
    options = [f"--search=encoder=lstm,{encoder}", "--set=num_layers=1", "--set=num_clusters=2"]
    options += ["--model=clue-baseline", "--set=linear_path=false", "--set=final_pass=false"]
    options += ["--set=trained_layers=0", "--set=baseline=false"]
    result = run_cli("tune", toy_csv, *options, "--set=max_steps=3", "--out", tmp_path)
    assert result.code == 0, result.err
    assert pd.read_csv(tmp_path / "trials.csv")["holdout_score"].notna().tolist() == [True, True]
