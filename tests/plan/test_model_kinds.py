"""A new model needs its own module, here this one, and one row of the table."""

import keras
import numpy as np
import pytest
from keras import ops

import clue_tf
from clue_tf.learners.learner import Learner
from clue_tf.model_file.saved_model import Part
from clue_tf.model_kinds import KINDS, ModelKind, reference
from clue_tf.models.reference.base import ReferenceNetwork, max_pool
from clue_tf.recipes import Recipe
from clue_tf.runtime.parts import PART_KINDS, PartKind, Scorer
from clue_tf.text.vocabulary import Vocabulary
from tests.helpers import TINY, metrics_of, run_cli


class LargestWord(ReferenceNetwork):
    def add_layers(self):
        self.hidden = keras.layers.Dense(8, **self.named("hidden"))

    def encode(self, inputs, training=False):
        vectors, mask = self.vectors_and_mask(inputs["tokens"], training)
        return ops.tanh(max_pool(self.hidden(vectors), mask))


class NaiveBayes(Learner):
    def fit(self, rows, recorder, beside=()):
        vocabulary = Vocabulary(self.corpus.common_words)
        counts = np.ones((len(vocabulary), len(rows.classes)), np.float32)
        texts = vocabulary.encode(rows.tokens)
        np.add.at(counts, (texts.end_to_end(), rows.targets.repeat(texts.lengths)), 1)
        weights = {"odds": np.log(counts / counts.sum(axis=0))}
        return Part("bayes", {}, weights, self.corpus.max_length, vocabulary=vocabulary)


class SumOfOdds(Scorer):
    def __init__(self, part, saved):
        self.vocabulary, self.odds = part.vocabulary, part.weights["odds"]

    def __call__(self, tokens):
        texts = self.vocabulary.encode(tokens)
        starts = texts.lengths.cumsum() - texts.lengths
        return np.add.reduceat(self.odds[texts.end_to_end()], starts)

    def known(self, words):
        return [word in self.vocabulary for word in words]


def test_a_new_learner_goes_through_every_stage(toy_csv, tmp_path, monkeypatch):
    kind = ModelKind(
        recipes={"default": Recipe({"use_unlabelled": False})},
        settings=("final_pass",),
        learner=f"{__name__}:NaiveBayes",
        uses_tensorflow=False,
        linear_fits=1,
    )
    monkeypatch.setitem(KINDS, "bayes", kind)
    monkeypatch.setitem(PART_KINDS, "bayes", PartKind(f"{__name__}:SumOfOdds"))
    metrics = metrics_of(clue_tf.train(toy_csv, model="bayes", out=tmp_path))
    assert (metrics["cross_validated"]["accuracy"], metrics["final_pass"]) == (1, True)
    found = clue_tf.load(tmp_path).explain("some more rain today")
    assert (found.label, found.tokens[found.scores.argmax()]) == ("weather", "rain")


def test_a_toy_network_trains_saves_loads_and_explains(toy_csv, tmp_path, monkeypatch):
    with monkeypatch.context() as extended:
        extended.setitem(KINDS, "toy", reference(f"{__name__}:LargestWord"))
        options = [f"--set={key}={value}" for key, value in TINY.items()]
        result = run_cli("train", toy_csv, "--model=toy", "--out", tmp_path, *options)
        assert result.code == 0, result.err
        assert "do not apply to this toy: 'reconstruction_samples'" in result.err

        found = clue_tf.load(tmp_path).explain("some more rain today")
        assert (found.label, found.tokens[found.scores.argmax()]) == ("weather", "rain")
    with pytest.raises(clue_tf.ClueError, match="the network 'toy'"):
        clue_tf.load(tmp_path)
