"""Chen and Gimpel's layer, their five embeddings, and what a file of them holds."""

import json
import math

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import clue_tf
from clue_tf.layers import GumbelClusterEmbedding
from clue_tf.layers.kernels import cpu, portable
from clue_tf.model_file.encodings import ENCODINGS, encoding_for
from clue_tf.models.embeddings import learn_codes
from clue_tf.runtime.embeddings import poster_megabytes
from tests.helpers import TOPICS, randomise, run_cli, write_csv

ODDS = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])


def showing_its_mixture(**options):
    """A layer whose clusters are the unit vectors, so that its output is its sample."""
    keras.utils.set_random_seed(0)
    layer = GumbelClusterEmbedding(2, 3, 3, **options)
    layer.logits.assign(np.log(ODDS))
    layer.clusters.assign(np.eye(3))
    return layer


def test_outside_training_a_word_takes_its_likeliest_cluster():
    layer = showing_its_mixture()
    assert_array_equal(layer(np.array([[1, 0]])), [[[0, 0, 1], [1, 0, 0]]])
    assert_array_equal(layer.pointers(), [0, 2])


def test_training_draws_soft_samples_at_the_odds_of_the_logits():
    samples = showing_its_mixture()(np.tile([0, 1], (5000, 1)), training=True).numpy()
    assert_allclose(samples.sum(axis=2), 1, atol=1e-5)
    assert 0.5 < samples.max(axis=2).mean() < 0.9
    assert_allclose(np.eye(3)[samples.argmax(axis=2)].mean(axis=0), ODDS, atol=0.025)


@pytest.mark.parametrize(("steps", "temperature"), [(499, 2), (1499, 2 / math.e), (9000, 0.5)])
def test_the_temperature_falls_in_stages_to_its_floor(steps, temperature):
    layer = showing_its_mixture(temperature=2, anneal_rate=1e-3, min_temperature=0.5)
    layer.steps.assign(steps)
    ids = np.array([0, 1])
    steady = showing_its_mixture(temperature=temperature)(ids, training=True)
    assert_allclose(layer(ids, training=True), steady, atol=1e-5)
    layer(ids)
    assert layer.steps.numpy() == steps + 1


@pytest.mark.parametrize("dtype", ["float32", "mixed_bfloat16"])
def test_in_a_users_model_it_learns_masks_and_survives_a_keras_file(tmp_path, dtype):
    keras.utils.set_random_seed(0)
    embedding = GumbelClusterEmbedding(7, 2, 2, anneal_rate=1e-4, mask_zero=True, dtype=dtype)
    model = keras.Sequential(
        [
            keras.Input((None,)),
            embedding,
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(2),
        ]
    )
    model.compile(
        keras.optimizers.Adam(0.05), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    )
    ids = np.tile(np.arange(1, 7), 10)[:, None]
    model.fit(np.tile(ids, (100, 1)), np.tile(ids[:, 0] % 2, 100), 60, shuffle=False, verbose=0)
    odd, even = (set(embedding.pointers().numpy()[start::2]) for start in (1, 2))
    assert len(odd) == len(even) == len(odd - even) == 1

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(loaded(np.array([[3, 0, 0]])), model(np.array([[3]])), atol=1e-6)
    assert (loaded.layers[0].steps.numpy(), loaded.layers[0].anneal_rate) == (100, 1e-4)


@pytest.mark.parametrize("mistake", [{"temperature": 0}, {"anneal_rate": -1}])
def test_a_bad_option_is_named(mistake):
    with pytest.raises(ValueError, match=next(iter(mistake))):
        GumbelClusterEmbedding(5, 2, 2, **mistake)


def test_in_a_mixture_only_the_most_frequent_words_have_their_own_vectors(toy_data):
    words = randomise(
        clue_tf.build_model("compact-me", toy_data, own_words=5, num_clusters=3)
    ).words
    vectors = words(np.arange(len(toy_data.words))).numpy()
    is_shared = (vectors[:, None] == words.shared.clusters.numpy()).all(axis=2).any(axis=1)
    assert np.flatnonzero(~is_shared).tolist() == [2, 3, 4, 5, 6]


def test_the_pointers_have_their_own_learning_rate(toy_data):
    network = clue_tf.build_model("compact-ce", toy_data, learning_rate=0.01)
    weights = [network.words.shared.logits, network.words.shared.clusters]
    before = [weight.numpy() for weight in weights]
    network.optimizer.apply([tf.ones(weight.shape) for weight in weights], weights)
    for weight, start, step in zip(weights, before, [0.1, 0.01], strict=True):
        assert_allclose(start - weight, step, rtol=1e-3)


@pytest.mark.parametrize("embedding", ["ce", "cae", "me"])
def test_clusters_start_from_pretrained_vectors(toy_data, tmp_path, embedding):
    vector_of = {
        word: 9 * np.eye(4)[n] for n, words in enumerate(TOPICS.values()) for word in words
    }
    lines = (f"{word} {' '.join(map(str, vector))}\n" for word, vector in vector_of.items())
    (tmp_path / "vectors.txt").write_text("".join(lines))
    settings = {"embedding": embedding, "word_clusters": 4, "vectors": tmp_path / "vectors.txt"}
    words = clue_tf.build_model("clue-cvae", toy_data, own_words=15, **settings).words
    ids = np.array([toy_data.words.index(word) for word in vector_of])
    assert_allclose(words(ids), list(vector_of.values()), atol=1e-5)


def test_learned_codes_rebuild_vectors_that_are_sums():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2, 4, 6))[[0, 1], rng.integers(4, size=(200, 2))].sum(axis=1)
    keras.utils.set_random_seed(0)
    codes, codebooks = learn_codes(table.astype("float32"), 4, 8, seed=0)
    rebuilt = codebooks[np.arange(4), codes].sum(axis=1)
    assert ((rebuilt - table) ** 2).mean() < 0.25 * table.var(axis=0).mean()


@given(st.lists(st.integers(0, 2**31 - 1), min_size=1), st.integers(0, 31))
def test_pointers_take_only_the_bits_that_they_need(numbers, shift):
    array = np.array(numbers)[None] >> shift
    encoding = ENCODINGS[encoding_for(array)]
    packed = encoding.encode(array)
    assert len(packed) == math.ceil(len(numbers) * max(1, int(array.max()).bit_length()) / 8)
    assert_array_equal(encoding.decode(packed, array.shape), array)


def test_sizes_are_counted_as_on_the_poster(tmp_path):
    rows = [(" ".join(f"w{n}x{m}" for m in range(100)), "ab"[n % 2]) for n in range(50)]
    corpus = write_csv(tmp_path / "data.csv", [("text", "label"), *rows])
    data = clue_tf.prepare(corpus, model="compact-se", recipe="paper")

    def sizes(name, **settings):
        return poster_megabytes(clue_tf.build_model(name, data, **settings).as_part(9).weights)

    assert sizes("compact-se") == pytest.approx((0.092, 0.137), abs=5e-4)  # its IMDB row
    assert sizes("compact-ce", num_clusters=33)[0] * 2**23 == 33 * 8 * 32 + 3002 * 6


def test_a_compact_model_trains_from_the_command_and_info_lists_its_clusters(toy_csv, tmp_path):
    settings = ["own_words=3", "num_clusters=5", "max_steps=150", "learning_rate=0.02"]
    options = [f"--set={setting}" for setting in (*settings, "eval_every=150")] + ["--no-baseline"]
    result = run_cli("train", toy_csv, "--model=compact-me", "--out", tmp_path, *options)
    assert result.code == 0, result.err
    assert json.loads((tmp_path / "metrics.json").read_text())["holdout_accuracy"] > 0.9

    by_id = clue_tf.prepare(toy_csv, model="compact-me").words
    members = clue_tf.load(tmp_path).word_clusters()
    pointers = keras.saving.load_model(tmp_path / "network.keras").words.shared.pointers().numpy()
    assert {word: cluster for cluster, words in members.items() for word in words} == dict(
        zip(by_id[5:], pointers[5:], strict=True)
    )
    facts, parts, clusters = run_cli("info", tmp_path).out.split("\n\n")
    assert "Chen and Gimpel" in facts
    assert "words.pointers" in parts
    assert [line.split()[2:] for line in clusters.splitlines()[1:]] == [
        words[:10] for words in members.values()
    ]


def test_the_fused_lstm_has_the_values_and_gradients_of_keras():
    lstm = keras.layers.LSTM(5)
    lstm.build((None, None, 3))
    randomise(lstm)
    vectors = tf.constant(np.random.default_rng(0).normal(0, 3, (4, 30, 3)), tf.float32)
    mask = tf.sequence_mask([1, 25, 7, 12], 30)
    results = []
    for kernels in (cpu, portable):
        with tf.GradientTape() as tape:
            tape.watch(vectors)
            state = kernels.last_state(lstm, vectors, mask)
            loss = tf.reduce_sum(tf.sin(3 * state))
        results.append([state, *tape.gradient(loss, [vectors, *lstm.trainable_weights])])
    for fused, stock in zip(*results, strict=True):
        assert_allclose(fused, stock, atol=1e-4)
