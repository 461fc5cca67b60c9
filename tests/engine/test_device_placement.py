"""TensorFlow keeps int32 variables on the host, where a step that XLA compiled for a GPU fails."""

import pytest
import tensorflow as tf

import clue_tf
from clue_tf.engine.devices import whole_state
from tests.helpers import TINY, every_network, write_tagged_csv


def int32_variables(network):
    variables = [*network.variables, *whole_state(network), *network.metrics_variables]
    assert variables
    # Keras's own name for the type can differ from that of the variable which it makes.
    return [variable.path for variable in variables if variable.value.dtype == tf.int32]


@pytest.mark.parametrize("name", every_network())
def test_no_network_has_an_int32_variable(toy_data, name):
    assert int32_variables(clue_tf.build_model(name, toy_data)) == []


@pytest.mark.parametrize("embedding", ["ce", "cae", "me", "codes"])
def test_no_embedding_has_one(toy_data, embedding):
    network = clue_tf.build_model("clue-cvae", toy_data, embedding=embedding, word_clusters=4)
    assert int32_variables(network) == []


@pytest.mark.parametrize("settings", [{}, {"own_pieces": 5}, {"weight_bits": None}], ids=str)
def test_no_pretrained_encoder_has_one(toy_csv, encoder, settings):
    data = clue_tf.prepare(toy_csv, encoder=encoder, **settings)
    assert int32_variables(clue_tf.build_model("clue-cvae", data)) == []


def test_no_metric_of_several_labels_has_one(tmp_path):
    data = clue_tf.prepare(write_tagged_csv(tmp_path / "tagged.csv"), **TINY)
    assert int32_variables(clue_tf.build_model("clue-cvae", data)) == []
