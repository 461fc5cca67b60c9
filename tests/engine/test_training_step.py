"""The fast training step against the literal model, against XLA, and against textbook Adam."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.engine.optimizer import RowAdam
from clue_tf.layers import kernels
from clue_tf.layers.basic import WordTable
from experiments.literal import LiteralClue, literal_inputs
from tests.helpers import PAPER_AUTOENCODER, randomise, train_batches

NO_DROPOUT = {"dropout": 0, "word_dropout": 0, "num_layers": 2}


@pytest.fixture
def fixed_noise(monkeypatch):
    noise = np.random.default_rng(0).standard_normal((16, 12), np.float32)
    monkeypatch.setattr(keras.random, "normal", lambda shape, seed: noise)


def matching_weights(product, literal):
    """Pairs of the same weight in each model. The decoder's last layer is transposed."""
    coder = product.autoencoder
    ours = [product.words, product.centroids, product.lstm]
    theirs = [literal.embed, literal.centroids, literal.lstm]
    for index, aggregate in enumerate(product.aggregates):
        ours += [aggregate]
        theirs += [literal.reduce[index], literal.norms[index]]
    ours += [product.norm, product.project, product.classify, coder.encoder_kernel]
    ours += [coder.encoder_bias, coder.to_latent, coder.from_latent]
    ours += [coder.decoder_kernel, coder.decoder_bias]
    theirs += [literal.norms[-1], literal.project, literal.classify, *literal.encode]
    theirs += literal.decode
    return [
        [weight for part in parts for weight in getattr(part, "trainable_weights", [part])]
        for parts in (ours, theirs)
    ]


def in_literal_layout(arrays):
    *same, kernel, bias = arrays
    return [*same, kernel.T, bias[:, 0]]


def losses_and_gradients(network, weights, inputs, labels):
    with tf.GradientTape() as tape:
        entropy = keras.losses.SparseCategoricalCrossentropy()(
            labels, network(inputs, training=True)
        )
        losses = [entropy, *network.losses]
        total = sum(losses)
    gradients = tape.gradient(total, weights)
    return sorted(map(float, losses)), [tf.convert_to_tensor(g).numpy() for g in gradients]


@pytest.mark.usefixtures("fixed_noise")
def test_without_approximations_losses_and_gradients_are_the_literal_ones(toy_data):
    settings = NO_DROPOUT | PAPER_AUTOENCODER | {"reconstruction_samples": None}
    product = randomise(clue_tf.build_model("clue-cvae", toy_data, **settings))
    literal = LiteralClue(product.spec)
    ours, theirs = matching_weights(product, literal)
    assert len(ours) == len(product.trainable_weights) == len(literal.trainable_weights)
    for weight, value in zip(theirs, in_literal_layout([w.numpy() for w in ours]), strict=True):
        weight.assign(value)

    inputs, labels = train_batches(toy_data).in_order(0)
    losses, gradients = losses_and_gradients(product, ours, inputs, labels)
    padded = literal_inputs(inputs, len(toy_data.words), 20)
    literal_losses, literal_gradients = losses_and_gradients(literal, theirs, padded, labels)
    assert losses == pytest.approx(literal_losses, rel=1e-4)
    for found, expected in zip(in_literal_layout(gradients), literal_gradients, strict=True):
        assert np.abs(expected).max() > 0
        assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.usefixtures("fixed_noise")
@pytest.mark.slow
def test_steps_under_xla_equal_steps_without(toy_data, monkeypatch):
    # XLA draws other random numbers from the same seed.
    monkeypatch.setattr(keras.random, "randint", lambda *_, seed: tf.constant([3, 9, 9, 20, 29]))
    settings = NO_DROPOUT | {"lazy_adam": True, "learning_rate": 0.01, "reconstruction_samples": 5}
    results = []
    for xla in (False, True):
        network = randomise(clue_tf.build_model("clue-cvae", toy_data, xla=xla, **settings))
        assert network.jit_compile is xla
        for step in range(3):
            inputs, labels = train_batches(toy_data).in_order(step)
            inputs["tokens"][inputs["tokens"] == 5 + step] = 1  # so that laziness has rows to skip
            logs = network.train_on_batch(inputs, labels, return_dict=True)
        results.append((logs, [weight.numpy() for weight in network.trainable_weights]))
    (logs, weights), (xla_logs, xla_weights) = results
    assert xla_logs == pytest.approx(logs, rel=1e-4)
    for found, expected in zip(xla_weights, weights, strict=True):
        assert_allclose(found, expected, atol=2e-4)


# XLA gets the paper's exact steps here, and the default recipe's approximate ones above.
EXACT_UNDER_XLA = PAPER_AUTOENCODER | {
    "xla": True,
    "lazy_adam": False,
    "reconstruction_samples": None,
}


@pytest.mark.parametrize(
    "settings", [{}, pytest.param(EXACT_UNDER_XLA, marks=pytest.mark.slow)], ids=["usual", "xla"]
)
def test_mixed_precision_learns(toy_data, settings):
    network = clue_tf.build_model("clue-cvae", toy_data, precision="mixed_bfloat16", **settings)
    history = network.fit(toy_data.train, epochs=4, verbose=0).history
    assert history["accuracy"][-1] > 0.85
    assert {weight.dtype for weight in network.trainable_weights} == {"float32"}


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("lazy", [False, True])
def test_adam_sums_a_repeated_word_before_clipping_and_squaring(lazy, portable, monkeypatch):
    if portable:
        monkeypatch.setattr(kernels, "current", lambda: kernels.portable)
    table, optimizer = WordTable(4, 2), RowAdam(0.1, lazy, global_clipnorm=2.0)
    expected, mean, square = np.zeros((3, 4, 2))
    for step, ids in enumerate([[1, 1, 1, 1, 2], [2], [3, 1]], 1):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(table(np.array(ids)))
        optimizer.apply(tape.gradient(loss, table.weights), table.weights)

        gradient = np.bincount(ids, minlength=4)[:, None] * np.ones(2)
        gradient *= min(1, 2 / np.linalg.norm(gradient))
        rows = np.unique(ids) if lazy else np.arange(4)
        mean[rows] = 0.9 * mean[rows] + 0.1 * gradient[rows]
        square[rows] = 0.999 * square[rows] + 0.001 * gradient[rows] ** 2
        corrected = mean[rows] / (1 - 0.9**step), square[rows] / (1 - 0.999**step)
        expected[rows] -= 0.1 * corrected[0] / (np.sqrt(corrected[1]) + 1e-7)
        assert_allclose(table.embeddings, expected, atol=1e-4)
