"""The whole network against the equations, and against itself in other forms."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.layers import kernels
from clue_tf.models.initial_weights import initial_centroids
from experiments.literal import literal_inputs
from tests import equations
from tests.helpers import PAPER_AUTOENCODER, every_network, randomise, train_batches


@pytest.fixture(params=["cpu", "portable"])
def either_kernels(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setattr(kernels, "current", lambda: kernels.portable)
    assert kernels.current().__name__.endswith(request.param)


def build(data, name="clue-cvae", **settings):
    return randomise(clue_tf.build_model(name, data, **PAPER_AUTOENCODER | settings))


def dense_tfidf(data, inputs):
    return literal_inputs(inputs, len(data.words), data.corpus.max_length)["tfidf"]


@pytest.mark.parametrize(
    ("score", "layers"), [("dot", 3), ("general", 1), ("concat", 2), ("dot", 0)]
)
@pytest.mark.usefixtures("either_kernels")
def test_the_classifier_follows_equations_7_to_12(toy_data, score, layers):
    network = build(toy_data, score=score, num_layers=layers)
    inputs, _ = train_batches(toy_data).in_order(0)
    expected = [equations.classify(network, ids[ids > 0]) for ids in inputs["tokens"]]
    assert_allclose(network(inputs), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["clue-cvae", "clue-cae", "clue-baseline"])
@pytest.mark.usefixtures("either_kernels")
def test_the_losses_follow_equations_2_to_6_13_and_14(toy_data, name):
    weights = {"cluster_loss": 2.0, "reconstruction_loss": 0.3, "kl_loss": 0.7}
    lambdas = {f"lambda_{term.removesuffix('_loss')}": value for term, value in weights.items()}
    network = build(toy_data, name, alpha=2, lambda_alignment=0, **lambdas)
    inputs, labels = train_batches(toy_data).in_order(0)
    terms = {}
    if name != "clue-baseline":
        terms = equations.autoencoder_losses(network, dense_tfidf(toy_data, inputs))
    right = [
        equations.classify(network, ids[ids > 0])[label]
        for ids, label in zip(inputs["tokens"], labels, strict=True)
    ]
    entropy = -np.log(right).mean()
    total = entropy + sum(weights[term] * value for term, value in terms.items())

    network.run_eagerly = True
    logs = network.test_on_batch(inputs, labels, return_dict=True)
    del logs["accuracy"]
    assert logs == pytest.approx(terms | {"classification_loss": entropy, "loss": total}, rel=1e-4)


def test_training_samples_the_code_as_in_equation_1(toy_data, monkeypatch):
    network = build(toy_data, reconstruction_samples=None)
    inputs, _ = train_batches(toy_data).in_order(0)
    noise = np.random.default_rng(0).standard_normal((16, 12), np.float32)
    monkeypatch.setattr(keras.random, "normal", lambda shape, seed: noise)
    network(inputs, training=True)
    expected = equations.autoencoder_losses(network, dense_tfidf(toy_data, inputs), noise)
    assert sorted(map(float, network.losses)) == pytest.approx(sorted(expected.values()), rel=1e-4)


@pytest.mark.usefixtures("either_kernels")
def test_the_sampled_reconstruction_is_unbiased(toy_data):
    network = build(toy_data, "clue-cae", reconstruction_samples=6)
    inputs = {name: array[:2] for name, array in train_batches(toy_data).in_order(0)[0].items()}
    exact = equations.autoencoder_losses(network, dense_tfidf(toy_data, inputs))
    coder, tfidf = network.autoencoder, (inputs["tfidf_ids"], inputs["tfidf_weights"])
    code, _ = coder.encode(*tfidf)
    estimate = tf.function(lambda: coder.reconstruction_error(code, *tfidf, True), autograph=False)
    estimates = [np.mean(estimate()) for _ in range(240)]
    standard_error = np.std(estimates) / np.sqrt(len(estimates))
    assert 0 < standard_error < 0.05 * exact["reconstruction_loss"]
    assert abs(np.mean(estimates) - exact["reconstruction_loss"]) < 3 * standard_error


@pytest.mark.usefixtures("either_kernels")
def test_a_text_scores_the_same_alone_and_in_a_padded_batch(toy_data):
    network = build(toy_data, num_layers=2)
    tokens = np.array([[5, 0, 0, 0, 0, 0], [7, 3, 9, 4, 2, 0], [1, 8, 0, 0, 0, 0]], np.int32)
    together = network({"tokens": tokens})
    for ids, expected in zip(tokens, together, strict=True):
        assert_allclose(network({"tokens": ids[None, ids > 0]})[0], expected, atol=1e-6)


@pytest.mark.parametrize("name", every_network())
def test_a_network_survives_a_keras_file_and_trains_on(toy_data, name, tmp_path):
    network, batch = build(toy_data, name), train_batches(toy_data).in_order(0)
    network.optimizer.build(network.trainable_weights)
    network.save(tmp_path / "network.keras")
    loaded = keras.saving.load_model(tmp_path / "network.keras")
    assert_allclose(loaded(batch[0]), network(batch[0]), atol=1e-7)
    assert loaded.optimizer.get_config() == network.optimizer.get_config()
    loaded.run_eagerly = True
    loaded.train_on_batch(*batch)
    assert not np.allclose(loaded(batch[0]), network(batch[0]))


@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_centroids_start_at_the_centres_of_the_words(method):
    centres = np.array([[-5, 0], [0, 5], [5, 0]], np.float32)
    words = centres.repeat(30, axis=0) + np.random.default_rng(0).normal(0, 0.1, (90, 2))
    table = np.vstack([np.full((2, 2), 100), words]).astype(np.float32)  # padding and unknown
    found = initial_centroids(table, 3, method, seed=0)
    assert_allclose(found[found[:, 0].argsort()], centres, atol=0.1)


def test_more_clusters_than_words_are_refused(toy_data):
    with pytest.raises(clue_tf.ClueError, match="too few for 500 clusters"):
        clue_tf.build_model("clue-cvae", toy_data, num_clusters=500)


def test_a_network_whose_centroids_nothing_uses_trains(toy_data):
    network = clue_tf.build_model("clue-baseline", toy_data, num_layers=0)
    before, network.run_eagerly = network.classify.kernel.numpy(), True
    network.train_on_batch(*toy_data.batches(toy_data.corpus.train).in_order(0))
    assert (network.classify.kernel.numpy() != before).any()
