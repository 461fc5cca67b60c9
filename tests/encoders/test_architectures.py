"""Each architecture and pooling, against the vectors that sentence-transformers gave.

`reference/make.py` wrote the tiny random models and those vectors.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file

import clue_tf
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.runtime import int8_products, transformer
from clue_tf.text.piece_tokenizer import PieceTokenizer
from tests import tiny_encoder
from tests.helpers import exported_graph, inputs_of, randomise, run_cli
from tests.tiny_encoder import Running

REFERENCE = Path(__file__).with_name("reference")
NAMES = ["bert", "distilbert", "modernbert", "mpnet"]
TEXTS = ["Rainy goal, plum", "", "the rain of snow " * 60]  # the last has two windows


def expected_of(name):
    expected = json.loads((REFERENCE / name / "expected.json").read_text())
    return expected["texts"], expected["vectors"]


def changed(folder, name, **settings):
    (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | settings))
    return str(folder)


@pytest.fixture
def int8(monkeypatch):
    monkeypatch.setattr(transformer, "NARROWEST_IN_INT8", 0)


@pytest.mark.parametrize("name", NAMES)
def test_numpy_gives_the_reference_vectors(name):
    texts, vectors = expected_of(name)
    assert_allclose(Running(REFERENCE / name).vectors(texts), vectors, atol=2e-4)


@pytest.mark.usefixtures("int8")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("signed", {False, int8_products.signed_is_exact()})
def test_int8_comes_close_to_the_reference_vectors(name, signed, monkeypatch):
    monkeypatch.setattr(int8_products, "signed_is_exact", lambda: signed)
    (texts, vectors), running = expected_of(name), Running(REFERENCE / name, bits=8)
    assert running.encoder.engine.name().startswith("int8")
    cosines = np.sum(running.vectors(texts) * vectors, axis=1)
    assert 0.97 < cosines.min() < 1 - 1e-6


@pytest.mark.usefixtures("int8")
@pytest.mark.parametrize("name", NAMES)
def test_products_that_int8_would_spoil_stay_in_float32(name, monkeypatch):
    monkeypatch.setattr(int8_products, "_MOST_ERROR", 0)
    texts, vectors = expected_of(name)
    assert_allclose(Running(REFERENCE / name, bits=8).vectors(texts), vectors, atol=2e-4)


def test_in_int8_a_texts_vector_does_not_depend_on_its_batch(tmp_path):
    running = Running(tiny_encoder.write_encoder(tmp_path, width=132), bits=8)
    texts = ["rain goal", "plum snow", "the pear", "rain " * 60, ""]
    assert running.encoder.engine.name().startswith("int8")
    alone = np.vstack([running.vectors([text]) for text in texts])
    assert_allclose(running.vectors(texts), alone, atol=1e-7)


@pytest.mark.parametrize("name", NAMES[1:])
def test_the_keras_network_answers_as_its_saved_file(name, toy_csv, tmp_path):
    data = clue_tf.prepare(toy_csv, encoder=REFERENCE / name, weight_bits=None)
    network = clue_tf.build_model("clue-baseline", data)
    randomise(network.classify)
    clue_tf.save(network, data, tmp_path / "mine.clue")
    saved = clue_tf.load(tmp_path / "mine.clue")
    assert_allclose(saved.predict_proba(TEXTS), network(inputs_of(data, TEXTS)), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES[1:])
def test_it_trains_and_its_onnx_export_agrees(name, toy_csv, tmp_path):
    run = clue_tf.train(toy_csv, encoder=REFERENCE / name, effort="quick", out=tmp_path / "run")
    result = run_cli("export", run, "--format", "onnx", "--out", tmp_path / "onnx")
    assert result.code == 0, result.err
    exported, model = exported_graph("onnx", tmp_path / "onnx"), clue_tf.load(run)
    assert_allclose(exported(model.encode(TEXTS)), model.predict_proba(TEXTS), atol=2e-4)


@pytest.mark.parametrize("model_type", ["bert", "roberta"])
def test_a_config_may_have_no_padding_token(tmp_path, model_type):
    folder = tiny_encoder.write_encoder(tmp_path, model_type, pad_token_id=None)
    assert Running(folder).vectors(["rain"]).shape == (1, tiny_encoder.WIDTH)


def test_a_run_of_spaces_that_is_an_added_token_is_counted_once():
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "special"), False)
    description = {
        "version": "1.0",
        "added_tokens": [{"id": 2, "content": "  ", "normalized": True} | flags],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "  ": 2}, "merges": []},
    }
    assert PieceTokenizer(json.dumps(description).encode()).size == 3


def test_a_checkpoint_of_integers_is_refused_before_training(toy_csv, tmp_path):
    file = tiny_encoder.write_encoder(tmp_path / "tiny") / "model.safetensors"
    tensors, name = load_file(file), "encoder.layer.1.output.dense.weight"
    save_file(tensors | {name: (100 * tensors[name]).astype(np.int8)}, file)
    code, _, err = run_cli("train", toy_csv, "--encoder", file.parent, "--out", tmp_path / "run")
    assert (code, (tmp_path / "run").exists()) == (2, False)
    assert f"quantized checkpoint ({name} has the type I8)" in err


@pytest.mark.parametrize(
    ("name", "prompt"), [("e5_small", "query: "), ("multilingual-E5", "query: "), ("base5", "")]
)
def test_an_e5_model_gets_its_prompt(tmp_path, name, prompt):
    folder = tiny_encoder.write_encoder(tmp_path / name)
    assert PretrainedEncoder.read(str(folder)).facts["prefix"] == prompt


def test_a_window_is_as_long_as_the_model_was_made_for(tmp_path):
    folder = shutil.copytree(REFERENCE / "mpnet", tmp_path / "short")
    source = changed(folder, "sentence_bert_config.json", max_seq_length=30)
    assert PretrainedEncoder.read(source).facts["window"] == 30


def test_a_pooling_that_cannot_be_followed_is_refused_by_name(tmp_path):
    folder = shutil.copytree(REFERENCE / "mpnet", tmp_path / "last")
    with pytest.raises(clue_tf.ClueError, match=r"pooling of .* is lasttoken"):
        PretrainedEncoder.read(changed(folder, "1_Pooling/config.json", pooling_mode="lasttoken"))
