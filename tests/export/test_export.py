"""`clue-tf export`, which itself compares each export with the original in its real runtime."""

import json
import re
import sys
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import clue_tf
from clue_tf.export import exporter, graphs
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.classifier import Classifier
from clue_tf.text.vocabulary import Vocabulary
from tests.helpers import RELEASED, exported_graph, randomise, run_cli

TEXTS = ["a rainy goal", "", "plum " * 400]
PAGE = Path(__file__).parents[2] / "docs/reference/export.md"
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def default_model(toy_run, tmp_path_factory):
    """With a linear path, and a piece that spells "rainy"."""
    saved, path = SavedModel.read(toy_run.folder / "model.clue"), tmp_path_factory.mktemp("e") / "m"
    table = np.vstack([saved.parts[0].weights["words"], saved.parts[0].weights["words"][5]])
    words = Vocabulary([*saved.vocabulary.words, "##y"])
    saved.with_first_part(
        vocabulary=words, weights=saved.parts[0].weights | {"words": table}
    ).write(path)
    return path


def export(model, kind, out):
    result = run_cli("export", model, "--format", kind, "--out", out)
    assert result.code == 0, result.err
    return exported_graph(kind, out)


@pytest.mark.parametrize(
    "kind", ["keras", *(pytest.param(k, marks=slow) for k in ("savedmodel", "onnx"))]
)
def test_the_default_model_agrees_in_each_runtime(default_model, tmp_path, kind):
    run, model = export(default_model, kind, tmp_path), clue_tf.load(default_model)
    inputs = clue_tf.load(tmp_path).encode(TEXTS)
    assert_allclose(run(inputs), model.predict_proba(TEXTS), atol=1e-4)
    assert json.loads((tmp_path / "labels.json").read_text()) == model.labels
    assert set(json.loads((tmp_path / "inputs.json").read_text())["inputs"]) == set(inputs)
    words = (tmp_path / "vocabulary.txt").read_text().splitlines()
    assert [words[id_] for id_ in inputs["tokens"][0, 1]] == ["rain", "##y"]


@slow
@pytest.mark.parametrize(
    ("name", "settings", "kind"),
    [
        ("clue-cvae", {"num_layers": 3}, "onnx"),
        ("clue-cae", {"score": "concat", "embedding": "me", "word_clusters": 4}, "savedmodel"),
        ("clue-baseline", {"score": "general", "num_clusters": 1}, "keras"),
        ("compact-me", {"own_words": 4, "num_clusters": 3}, "onnx"),
        ("compact-cae", {"encoder": "gru", "num_clusters": 3}, "onnx"),
        ("compact-ce", {"encoder": "rnn", "num_clusters": 3}, "savedmodel"),
    ],
)
def test_each_kind_of_network_agrees(toy_data, tmp_path, name, settings, kind):
    network = randomise(clue_tf.build_model(name, toy_data, hidden_units=5, **settings))
    clue_tf.save(network, toy_data, tmp_path / "model.clue")
    run, model = export(tmp_path, kind, tmp_path / "out"), clue_tf.load(tmp_path)
    assert_allclose(run(model.encode(TEXTS)), model.predict_proba(TEXTS), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("1/ngrams", "keras"),
        ("2/pruned", "savedmodel"),
        ("4/linear-alone", "onnx"),
        ("4/frozen", "onnx"),
    ],
)
def test_each_other_kind_of_part_agrees(tmp_path, name, kind):
    file = RELEASED / f"{name}.clue"
    run, model = export(file, kind, tmp_path), clue_tf.load(file)
    assert_allclose(run(model.encode(TEXTS)), model.predict_proba(TEXTS), atol=1e-4)


@pytest.mark.parametrize("kind", exporter.FORMATS)
def test_each_class_of_a_single_label_model_keeps_its_shift(tmp_path, kind):
    plain, texts = SavedModel.read(RELEASED / "1" / "tfidf.clue"), ["a rainy goal", "", "plum"]
    shifted = replace(plain, confidence=replace(plain.confidence, shifts=(1.5, -2.0, 0.25)))
    odds = Classifier(plain).predict_proba(texts) * np.exp(shifted.confidence.shifts)
    export_format, folder = exporter.format_named(kind), tmp_path / "out"
    folder.mkdir()
    export_format.write(shifted, folder)
    if not (run := export_format.load(folder, tmp_path)):
        pytest.skip(f"needs {export_format.needs}")
    assert_allclose(run(texts), odds / odds.sum(axis=1, keepdims=True), atol=1e-4)


def test_the_pages_steps_for_a_pretrained_encoder_give_the_models_answers(tmp_path, monkeypatch):
    saved = SavedModel.read(RELEASED / "2" / "pretrained.clue")
    # Real encoders' files pad and cut every text like this.
    description = json.loads(saved.parts[0].weights["encoder.tokenizer"].tobytes())
    description["truncation"] = {"max_length": 8, "strategy": "LongestFirst", "stride": 0}
    description["padding"] = {"strategy": {"Fixed": 8}, "direction": "Right", "pad_token": "[PAD]"}
    description["padding"] |= {"pad_to_multiple_of": None, "pad_id": 0, "pad_type_id": 0}
    weights = {"encoder.tokenizer": np.frombuffer(json.dumps(description).encode(), np.uint8)}
    architecture = saved.parts[0].architecture | {"prefix": "today "}
    saved.with_first_part(
        weights=saved.parts[0].weights | weights, architecture=architecture
    ).write(tmp_path / "m")
    run, model = (
        export(tmp_path / "m", "keras", tmp_path / "tickets-onnx"),
        clue_tf.load(tmp_path / "m"),
    )

    monkeypatch.chdir(tmp_path)
    example = {}
    exec(re.findall(r"(?s)```python\n(.*?)```", PAGE.read_text("utf-8"))[-1], example)
    texts = ["rain", "", "a [SEP] plum", "the " * 12 + "goal race", "snow " * 99]
    inputs = model.encode(texts) | {"pieces": example["pieces_of"](texts)}
    assert inputs["pieces"].tolist() == model.encode(texts)["pieces"].tolist()
    assert_allclose(run(inputs), model.predict_proba(texts), atol=1e-4)


def test_the_pages_steps_for_a_network_of_words_give_the_models_answers(tmp_path):
    path = RELEASED / "3" / "hashed-words.clue"
    run, lines = export(path, "keras", tmp_path), (tmp_path / "vocabulary.txt").read_text().split()
    digits = len(lines[-1]) - 1

    def id_of(word):
        checksum = zlib.crc32(word.encode())
        number = (checksum ^ checksum >> 15) * 0x9E3779B1 % 2**32
        entries = (word, "#" + f"{number:08x}"[:digits], "<unk>")
        return next(lines.index(entry) for entry in entries if entry in lines)

    words = ["rain", "r7x", "unheard", "r8x"]
    tokens = np.array([[[id_of(word)] for word in words]], np.int32)
    assert [lines[id_][0] for id_ in tokens.ravel()] == ["r", "#", "<", "#"]
    expected = clue_tf.load(path).predict_proba([" ".join(words)])
    assert_allclose(run({"tokens": tokens}), expected, atol=1e-4)


def test_the_check_is_not_misled_by_a_gpus_coarse_products(tmp_path, monkeypatch):
    is_coarse = tf.config.experimental.tensor_float_32_execution_enabled

    def load_as_on_a_gpu(path):
        graph = load(path)
        return lambda inputs: graph(inputs) + (0.003 if is_coarse() else 0)

    load = graphs.KERAS.load_graph
    monkeypatch.setattr(graphs, "KERAS", replace(graphs.KERAS, load_graph=load_as_on_a_gpu))
    assert is_coarse()
    assert exporter.export(RELEASED / "1" / "tfidf.clue", "keras", tmp_path) < 1e-5
    assert is_coarse()


def test_the_keras_file_names_no_code_but_that_of_keras(default_model, tmp_path):
    export(default_model, "keras", tmp_path)
    with zipfile.ZipFile(tmp_path / "model.keras") as archive:
        modules = re.findall(r'"module": "(\w+)', archive.read("config.json").decode())
    assert set(modules) == {"keras"}


def test_what_cannot_be_exported_is_named(default_model, tmp_path, monkeypatch):
    def refusal(model, kind, out):
        return run_cli("export", model, "--format", kind, "--out", out).err

    assert "not text-gcn" in refusal(RELEASED / "1" / "seen-texts.clue", "keras", tmp_path / "out")
    (tmp_path / "notes.txt").touch()
    assert "already exists" in refusal(default_model, "keras", tmp_path)
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    assert "pip install tf2onnx onnxruntime" in refusal(default_model, "onnx", tmp_path / "out")
