"""What a researcher can add: callbacks, a tuner, a score, an encoder, and a file of the result."""

import json
import re
from pathlib import Path

import keras
import keras_tuner
import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import clue_tf
from clue_tf import layers, plots
from tests.helpers import inputs_of, randomise, train_batches
from tests.training.helpers import BRIEF, eagerly

TEXTS = ["rain and snow", "", "a plum, a pear, a goal"]


@keras.saving.register_keras_serializable("tests")
def closeness(tokens, centroids):
    return -ops.sum(ops.square(ops.expand_dims(tokens, -2) - centroids), axis=-1)


@keras.saving.register_keras_serializable("tests")
class Projected(keras.layers.Layer):
    def build(self, tokens_shape):
        self.kernel = self.add_weight((tokens_shape[-1],) * 2, "glorot_uniform")

    def call(self, tokens, centroids):
        return tokens @ self.kernel @ ops.transpose(centroids)


def convolution():
    start = keras.initializers.GlorotUniform(seed=0)
    return keras.layers.Conv1D(7, 3, padding="same", activation="relu", kernel_initializer=start)


def test_callbacks_watch_fit_can_stop_it_and_tensorboard_gets_the_four_terms(toy_csv, tmp_path):
    class StopAt3(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs):
            self.model.stop_training = int(self.model.optimizer.iterations) == 3

    callbacks = [keras.callbacks.TensorBoard(tmp_path / "board", write_graph=False), StopAt3()]
    settings = BRIEF | {"max_steps": 6, "linear_path": False}
    with eagerly():
        run = clue_tf.train(toy_csv, out=tmp_path / "run", callbacks=callbacks, **settings)
    metrics = json.loads((run / "metrics.json").read_text())
    assert (metrics["steps"], metrics["stopped_by"]) == (3, "callback")
    assert callbacks[1].model.history.epoch == [0, 1]  # which only `fit` fills in

    train, holdout = (
        set(EventAccumulator(str(tmp_path / "board" / part)).Reload().Tags()["tensors"])
        for part in ("train", "validation")
    )
    terms = {f"epoch_{term}_loss" for term in ("classification", "cluster", "reconstruction", "kl")}
    assert (terms <= train, terms & holdout) == (True, {"epoch_classification_loss"})


def test_callbacks_that_nothing_would_call_get_a_warning(toy_csv, tmp_path, caplog):
    clue_tf.train(
        toy_csv, out=tmp_path, model="tfidf-linear", callbacks=[keras.callbacks.History()]
    )
    assert "callbacks are not called" in caplog.text


def test_plain_keras_tuner_searches_over_build_model(toy_data, tmp_path):
    def build(hp):
        return clue_tf.build_model("compact-se", toy_data, hidden_units=hp.Choice("units", [3, 5]))

    tuner = keras_tuner.RandomSearch(build, "val_accuracy", max_trials=2, directory=tmp_path)
    with eagerly():
        tuner.search(toy_data.train.take(1), validation_data=toy_data.holdout, verbose=0)
    assert [trial.status for trial in tuner.oracle.trials.values()] == ["COMPLETED"] * 2
    assert tuner.get_best_models()[0].spec.hidden_units in (3, 5)


@pytest.mark.parametrize("score", [closeness, Projected()], ids=["function", "layer"])
def test_cluster_align_takes_a_users_score(score, tmp_path):
    tokens, centroids = (
        np.random.default_rng(0).normal(size=s).astype("f") for s in ((2, 5, 4), (3, 4))
    )
    inputs = keras.Input((None, 4))
    model = keras.Model(inputs, layers.ClusterAlign(score)([inputs, layers.Centroids(3)(inputs)]))
    model.layers[1].centroids.assign(centroids)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(loaded(tokens), ops.softmax(score(tokens, centroids)), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "part", "make"),
    [
        ("clue-cvae", "encoder", convolution),
        ("clue-baseline", "score", Projected),
        ("compact-se", "encoder", lambda: keras.layers.GRU(4, return_sequences=True)),
    ],
)
@pytest.mark.filterwarnings("ignore:Layer 'gru")
def test_a_users_part_trains_and_is_kept_by_keras_but_not_as_a_clue_file(
    toy_data, tmp_path, name, part, make
):
    network = clue_tf.build_model(name, toy_data, **{part: (own := make())})
    before, network.run_eagerly = own.get_weights()[0], True
    network.train_on_batch(*train_batches(toy_data).in_order(0))
    assert not np.allclose(own.get_weights()[0], before)

    together = clue_tf.from_keras(network, toy_data).predict_proba(TEXTS)
    network.save(tmp_path / "network.keras")
    loaded = clue_tf.from_keras(keras.saving.load_model(tmp_path / "network.keras"), toy_data)
    assert_allclose([loaded.predict_proba([text])[0] for text in TEXTS], together, atol=1e-5)
    with pytest.raises(clue_tf.ClueError, match=f"{part} of your own.*from_keras"):
        clue_tf.save(network, toy_data, tmp_path / "model.clue")
    assert not (tmp_path / "model.clue").exists()


@pytest.mark.parametrize(
    ("name", "layer", "message"),
    [
        ("clue-cae", keras.layers.LSTM, "a state for each token"),
        ("textcnn", keras.layers.Dense, "takes no"),
    ],
)
@pytest.mark.filterwarnings("ignore:Layer 'lstm")
def test_an_encoder_that_cannot_serve_is_named(toy_data, name, layer, message):
    with pytest.raises(clue_tf.ClueError, match=message):
        clue_tf.build_model(name, toy_data, encoder=layer(4))


def test_a_changed_network_is_explained_and_plotted_from_keras(toy_data):
    network = clue_tf.build_model("clue-cvae", toy_data, encoder=convolution())
    network.fit(toy_data.train.repeat(6), verbose=0)
    model = clue_tf.from_keras(network, toy_data)
    found = model.explain("some more rain today")
    assert (found.label, found.tokens[found.scores.argmax()]) == ("weather", "rain")
    assert plots.alignment(found).images[0].get_array().shape == (3, 4)
    for name in set(plots.__all__) - {"alignment", "file_size"}:
        assert getattr(plots, name)(model).has_data(), name


def test_from_keras_answers_as_the_saved_file_does(toy_data, tmp_path):
    network = randomise(clue_tf.build_model("clue-cae", toy_data, num_layers=2))
    clue_tf.save(network, toy_data, tmp_path / "mine.clue")
    saved, live = clue_tf.load(tmp_path / "mine.clue"), clue_tf.from_keras(network, toy_data)
    assert_allclose(saved.predict_proba(TEXTS), network(inputs_of(toy_data, TEXTS)), atol=1e-5)
    for field in ("scores", "alignments"):
        assert_allclose(*(getattr(m.explain(TEXTS[2]), field) for m in (saved, live)), atol=1e-3)
    with pytest.raises(clue_tf.ClueError, match="other words or labels"):
        clue_tf.save(network, clue_tf.prepare("sample"), tmp_path / "other.clue")
    with pytest.raises(clue_tf.ClueError, match="not one that build_model gives"):
        clue_tf.save(keras.Sequential(), toy_data, tmp_path / "other.clue")


def test_changed_arithmetic_fails_every_save(toy_csv, toy_data, tmp_path, monkeypatch):
    call = layers.KroneckerAggregate.call
    monkeypatch.setattr(layers.KroneckerAggregate, "call", lambda self, x: ops.tanh(call(self, x)))
    with pytest.raises(clue_tf.ClueError, match="would answer differently"):
        clue_tf.save(clue_tf.build_model("clue-cae", toy_data), toy_data, tmp_path / "model.clue")
    with eagerly(), pytest.raises(clue_tf.ClueError, match="would answer differently"):
        clue_tf.train(toy_csv, out=tmp_path, model="clue-baseline", **BRIEF)
    assert not (tmp_path / "model.clue").exists()


def test_a_network_whose_words_share_vectors_learns_by_fit(toy_data):
    network = clue_tf.build_model("compact-me", toy_data, num_clusters=8, own_words=5)
    history = network.fit(toy_data.train.repeat(4), epochs=2, verbose=0).history
    assert history["accuracy"][-1] > 0.9


@pytest.mark.slow
def test_the_manuals_fit_example_learns(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/reference/python.md").read_text("utf-8")
    example = re.search(r"(?s)Keras's `fit`\s+```python\n(.*?)```", page)[1]
    monkeypatch.chdir(tmp_path)
    names = {"clue_tf": clue_tf}
    smaller = re.sub(r"epochs=\d+", "epochs=2", re.sub(r"width=\d+", "width=16", example))
    exec(smaller, names)
    first, second = names["network"].history.history["classification_loss"]
    assert second < first
    assert clue_tf.load("mine.clue").labels == names["data"].labels
