"""The models that the CluE paper compares with. The tests over every network cover them too."""

import json
import math
import multiprocessing
import pickle
import sys
from itertools import combinations
from types import SimpleNamespace

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clue_tf
from clue_tf.layers import kernels
from clue_tf.learners import text_gcn
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.model_kinds import KINDS
from clue_tf.models.network import Network
from clue_tf.plan.planner import plan
from clue_tf.plan.profile import Profile, Texts
from clue_tf.runtime.classifier import Classifier
from clue_tf.text import corpus_graph, parsing
from clue_tf.text.sequences import Sequences
from experiments.parts import without
from tests.helpers import (
    RELEASED,
    TINY,
    run_cli,
    toy_rows,
    train_batches,
    write_csv,
    write_toy_csv,
)

NETWORKS = [name for name, kind in KINDS.items() if ".reference." in (kind.network or "")]


@pytest.fixture
def chain_parser(monkeypatch):
    """A stand-in for spaCy, whose pipeline "chain" hangs each word from the one before it."""

    def pipe(texts):
        for words in texts:
            yield [
                SimpleNamespace(head=SimpleNamespace(i=max(n - 1, 0))) for n in range(len(words))
            ]

    pipeline = SimpleNamespace(pipe_names=["parser"], vocab=None, pipe=pipe)
    util = SimpleNamespace(get_installed_models=lambda: ["chain"])
    monkeypatch.setitem(
        sys.modules, "spacy", SimpleNamespace(load=lambda *_, **__: pipeline, util=util)
    )
    monkeypatch.setitem(sys.modules, "spacy.tokens", SimpleNamespace(Doc=lambda _, words: words))
    yield
    parsing.spacy_pipeline.cache_clear()


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.filterwarnings("ignore:You are using a softmax")
def test_padding_changes_nothing_with_either_kernels(toy_data, name, monkeypatch):
    network = clue_tf.build_model(name, toy_data)
    network.words.start_from(np.random.default_rng(0).normal(size=(len(toy_data.words), 12)), 0)
    tokens = np.array([[5, 0, 0, 0, 0, 0], [7, 3, 9, 4, 2, 0]], np.int32)
    alone = [network.encode({"tokens": ids[None, ids > 0]})[0] for ids in tokens]
    assert not np.allclose(*alone, atol=1e-4)
    assert_allclose(network.encode({"tokens": tokens}), alone, rtol=1e-3, atol=1e-3)
    monkeypatch.setattr(kernels, "current", lambda: kernels.portable)
    assert_allclose(network.encode({"tokens": tokens}), alone, rtol=1e-3, atol=1e-3)


@pytest.mark.usefixtures("chain_parser")
def test_the_text_level_graph_is_the_parse(toy_csv, tmp_path, caplog):
    settings = TINY | {"model": "text-level-gcn", "parser": "chain", "baseline": False}
    data = clue_tf.prepare(toy_csv, **settings)
    inputs, _ = train_batches(data).in_order(0)
    edges = clue_tf.build_model("text-level-gcn", data).edges(inputs, inputs["tokens"] > 0)
    places = np.arange(length := np.count_nonzero(inputs["tokens"][0]))
    assert_array_equal(edges[0, :length, :length], abs(places[:, None] - places) <= 1)
    assert not edges[0, :length, length:].numpy().any()

    model = clue_tf.load(clue_tf.train(toy_csv, out=tmp_path, **settings))
    assert model.predict(["rain snow wind", "plum pear apple", ""])[:2] == ["weather", "fruit"]
    assert "departure" not in caplog.text
    with pytest.raises(clue_tf.ClueError, match="no spaCy pipeline 'os'"):
        clue_tf.prepare(toy_csv, parser="os")


@pytest.mark.parametrize("name", NETWORKS)
def test_every_one_is_evaluated_as_often_as_clue(name):
    profile = Profile(Texts(5000, (7,)), holdout_rows=500, classes=4, words=900, median_length=7)
    clue, other = (plan(profile, {"recipe": "paper", "model": each}) for each in ("clue-cae", name))
    assert other.settings["eval_every"] == clue.settings["eval_every"]


def test_the_redundancy_penalty_is_a_mean_over_the_pairs_of_hops(toy_data):
    network = clue_tf.build_model("att-bilstm", toy_data)
    network.hops.kernel.assign(np.zeros(network.hops.kernel.shape))  # every hop attends evenly
    network({"tokens": np.array([[7, 3, 9, 4, 0]], np.int32)}, training=True)
    assert_allclose(network.losses, [np.mean((1 / 4 - np.eye(30)) ** 2)], rtol=1e-5)


def test_the_history_has_a_networks_own_loss(toy_csv, tmp_path):
    clue_tf.train(
        toy_csv, out=tmp_path, **TINY | {"model": "att-bilstm", "baseline": False, "max_steps": 2}
    )
    history = pd.read_csv(tmp_path / "history.csv")
    terms = history["classification_loss"] + history["redundancy_loss"]
    assert_allclose(terms, history["loss"], rtol=1e-4)


def test_a_window_graph_is_labelled_as_a_departure(toy_data, caplog):
    clue_tf.build_model("text-level-gcn", toy_data)
    assert "departure from the paper" in caplog.text


def test_the_corpus_graph_has_pmi_and_tfidf_edges(monkeypatch):
    monkeypatch.setattr(corpus_graph, "WINDOW", 3)
    monkeypatch.setattr(corpus_graph, "_WINDOWS_AT_ONCE", 2)
    texts = [[2, 3, 1, 2, 4, 5], [1], [6, 7], [5, 4, 4]]
    windows = [{2, 3}, {3, 2, 4}, {2, 4, 5}, {6, 7}, {5, 4}]
    expected = np.eye(4 + 8)
    for n, text in enumerate(texts):
        for word in set(text) - {1}:
            idf = math.log(4 / sum(word in other for other in texts))
            expected[n, 4 + word] = expected[4 + word, n] = text.count(word) * idf
    for a, b in combinations(range(2, 8), 2):
        both, first, second = (np.mean([s <= w for w in windows]) for s in ({a, b}, {a}, {b}))
        expected[4 + a, 4 + b] = expected[4 + b, 4 + a] = math.log(max(both / first / second, 1))
    degrees = np.sqrt(expected.sum(axis=1))

    ids = Sequences.of(np.concatenate(texts), np.array([*map(len, texts)]))
    graph = corpus_graph.corpus_graph(ids, 8)
    assert_allclose(graph.toarray(), expected / degrees / degrees[:, None], atol=1e-6)
    assert graph.nnz <= corpus_graph.most_edges(ids, 8)


def test_text_gcn_classifies_the_texts_of_its_graph_and_no_others(tmp_path):
    source = write_csv(tmp_path / "a.csv", [("text", "label"), *toy_rows(), ("snow frost", "")])
    test = write_toy_csv(tmp_path / "test.csv", rows=45, seed=1)
    options = [
        "--model=text-gcn",
        "--set=max_steps=30",
        "--no-baseline",
        "--test",
        test,
        "--out",
        tmp_path,
    ]
    assert "cannot classify new ones" in run_cli("train", source, *options).err
    assert json.loads((tmp_path / "metrics.json").read_text())["test_accuracy"] > 0.9
    assert clue_tf.load(tmp_path).predict(["Snow, frost"]) == ["weather"]
    with pytest.raises(clue_tf.ClueError, match="only the texts of its graph"):
        clue_tf.load(tmp_path).predict(["snow goal"])


def test_a_graph_too_large_for_memory_is_refused_before_it_is_built(toy_csv, tmp_path, monkeypatch):
    monkeypatch.setattr("clue_tf.preparation.machine.usable_memory", lambda: 100_000)
    monkeypatch.delattr(text_gcn, "corpus_graph")
    with pytest.raises(clue_tf.ClueError, match=r"may need .* this machine has 97\.7 KiB"):
        clue_tf.train(toy_csv, out=tmp_path / "run", model="text-gcn")
    assert not (tmp_path / "run").exists()


def test_beside_a_linear_path_the_network_reads_only_its_own_length():
    path = RELEASED / "2" / "keras-linear-path.clue"
    saved = SavedModel.read(path)
    assert (saved.format_version, saved.parts[0].max_length) == (2, 4)
    first, second = Classifier(without(saved, "linear")).predict_proba(
        ["the a the a rain snow", "the a the a goal race"]
    )
    assert_allclose(first, second)


def test_a_linear_path_beside_one_is_required_of_a_reader(toy_csv, tmp_path):
    settings = {"model": "textcnn", "linear_path": True, "max_steps": 1, "baseline": False}
    clue_tf.train(toy_csv, out=tmp_path, **TINY | settings)
    assert [part.kind for part in SavedModel.read(tmp_path / "model.clue").parts] == [
        "keras",
        "linear",
    ]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_one_survives_a_pickle_and_does_not_hang_after_a_fork():
    model = clue_tf.load(RELEASED / "1" / "keras-textcnn.clue")
    many = ["rain and snow"] * 400  # enough to be traced
    again = pickle.loads(pickle.dumps(model))
    assert_allclose(again.predict_proba(many)[:1], model.predict_proba(many[:1]), atol=1e-6)
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(clue_tf.ClueError, match="forked"),
    ):
        pool.apply_async(model.predict, [many]).get(timeout=60)


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("1/keras-*.clue")), ids=lambda path: path.stem
)
def test_sizes_that_the_arrays_do_not_bear_out_are_refused_before_building(path, monkeypatch):
    saved = SavedModel.read(path)
    monkeypatch.delattr(Network, "__init__")
    wide = {"words": np.zeros((len(saved.vocabulary), 20_000), np.float32)}
    for change, arrays in [
        ({"width": 20_000}, wide),
        ({"num_classes": 10**9}, {}),
        ({"dropout": {"module": "keras.layers", "class_name": "Dense"}}, {}),
    ]:
        architecture = saved.parts[0].architecture | {
            "spec": saved.parts[0].architecture["spec"] | change
        }
        altered = saved.with_first_part(
            architecture=architecture, weights=saved.parts[0].weights | arrays
        )
        with pytest.raises(clue_tf.ClueError, match=r"damaged: (its sizes|1 validation)"):
            clue_tf.load(altered.with_first_part(encodings={}).to_bytes())


def test_text_gcn_says_when_a_callback_stopped_it(toy_csv, tmp_path):
    stop = keras.callbacks.EarlyStopping(min_delta=9, patience=1)
    run = clue_tf.train(toy_csv, out=tmp_path, model="text-gcn", callbacks=[stop], baseline=False)
    assert json.loads((run / "metrics.json").read_text())["stopped_by"] == "callback"
