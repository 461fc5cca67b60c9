"""A new model needs its own module, here this one, and one row of the table."""

import keras
import pytest
from keras import ops

import clue_tf
from clue_tf.model_kinds import KINDS, reference
from clue_tf.models.reference.base import ReferenceNetwork, max_pool
from tests.helpers import TINY, run_cli


class LargestWord(ReferenceNetwork):
    def add_layers(self):
        self.hidden = keras.layers.Dense(8, **self.named("hidden"))

    def encode(self, inputs, training=False):
        vectors, mask = self.vectors_and_mask(inputs["tokens"], training)
        return ops.tanh(max_pool(self.hidden(vectors), mask))


def test_a_toy_model_trains_saves_loads_and_explains(toy_csv, tmp_path, monkeypatch):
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
