"""A new architecture takes one module, here this one, and one entry in the table.

Unlike BERT, it normalises before each step, and its feed-forward network has a gate.
"""

import json

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import save_file

import clue_tf
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.runtime.architectures import ARCHITECTURES
from tests import tiny_encoder
from tests.helpers import inputs_of, run_cli, toy_rows

MODEL_TYPES = ("gated",)
ASSUMED_SETTINGS = {"gate": "gelu"}


def convert(settings, read):
    facts = {"depth": settings["layers"], "heads": 2, "encoder_epsilon": 1e-5, "window": 30}
    return facts, read(r"(?<=^gated\.).*")


def embed(ops, vectors):
    return vectors + ops.at_places("positions", vectors)


def layer(ops, states):
    qkv = ops.dense("qkv", ops.layer_norm("before_attention", states))
    states = states + ops.dropout(ops.attention(qkv))
    normalised = ops.layer_norm("before_ffn", states)
    gated = ops.dense("gate", normalised, "gelu") * ops.dense("up", normalised, "relu")
    return states + ops.dense("down", gated)


def output(ops, states):
    return states


def write_checkpoint(folder):
    tiny_encoder.write_encoder(folder)  # for its tokenizer
    (folder / "config.json").write_text(json.dumps({"model_type": "gated", "layers": 2}))
    rng = np.random.default_rng(0)
    tensors = {
        "table": rng.normal(size=(len(tiny_encoder.PIECES), 24)),
        "positions": rng.normal(0, 0.2, (30, 24)),
    }
    kernels = {"qkv": (24, 72), "gate": (24, 8), "up": (24, 8), "down": (8, 24)}
    for n in range(2):
        for name, shape in kernels.items():
            tensors[f"{n}.{name}.kernel"] = rng.normal(0, 0.15, shape)
            tensors[f"{n}.{name}.bias"] = rng.normal(0, 0.1, shape[1])
        for name in ("before_attention", "before_ffn"):
            tensors[f"{n}.{name}.scale"] = rng.normal(1, 0.1, 24)
            tensors[f"{n}.{name}.shift"] = rng.normal(0, 0.1, 24)
    named = {f"gated.{name}": array.astype(np.float32) for name, array in tensors.items()}
    save_file(named, folder / "model.safetensors")
    return str(folder)


def test_it_is_fine_tuned_saved_loaded_and_exported(toy_csv, tmp_path, monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "gated", __name__)
    encoder, run = write_checkpoint(tmp_path / "gated"), tmp_path / "run"
    settings = {"encoder": encoder, "weight_bits": None, "linear_path": False, "final_pass": False}
    settings |= {"model": "clue-baseline", "trained_layers": 1, "max_steps": 10, "baseline": False}
    clue_tf.train(toy_csv, out=run, **settings)

    model = clue_tf.load(run)
    texts, labels = zip(*toy_rows(30, seed=1), strict=True)
    assert np.mean(np.array(model.predict(texts)) == labels) > 0.8
    before, after = PretrainedEncoder.read(encoder).weights, model.saved.parts[0].weights
    assert np.array_equal(after["encoder.0.gate.kernel"], before["encoder.0.gate.kernel"])
    assert not np.array_equal(after["encoder.1.gate.kernel"], before["encoder.1.gate.kernel"])

    network = keras.saving.load_model(run / "network.keras")
    in_keras = network(inputs_of(clue_tf.prepare(toy_csv, encoder=encoder), list(texts))).numpy()
    assert [model.labels[n] for n in in_keras.argmax(axis=1)] == model.predict(texts)

    assert run_cli("export", run, "--format=keras", "--out", tmp_path / "export").code == 0
    exported = keras.saving.load_model(tmp_path / "export" / "model.keras")
    found = exported(model.encode(texts))["probabilities"]
    assert_allclose(found, model.predict_proba(texts), atol=1e-3)

    monkeypatch.delitem(ARCHITECTURES, "gated")
    with pytest.raises(clue_tf.ClueError, match="the encoder architecture 'gated'"):
        clue_tf.load(run)
