"""The formats that hold a graph of tensors, and take arrays that clue_tf makes of the texts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from clue_tf.errors import ClueError
from clue_tf.export.exporter import Format, Runner, decision_rules
from clue_tf.export.portable import portable_model
from clue_tf.files import write_json
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.classifier import Classifier, export_featurizers, load
from clue_tf.text.featurizers import Inputs

Graph = Callable[[Inputs], np.ndarray]


@dataclass(frozen=True)
class GraphFormat(Format):
    name: str  # of its file or folder
    write_graph: Callable[[keras.Model, Path], None]
    load_graph: Callable[[Path], Graph]
    packages: tuple[str, ...] = ()

    def write(self, saved: SavedModel, folder: Path) -> None:
        if not all(map(find_spec, self.packages)):
            raise ClueError(f"This format needs a converter: pip install {' '.join(self.packages)}")
        classifier = Classifier(saved)
        self.write_graph(portable_model(saved, classifier.encode([""])), folder / self.name)
        _describe(saved, classifier, folder)

    def load(self, folder: Path, scratch: Path) -> Runner:
        graph, classifier = self.load_graph(folder / self.name), load(folder)

        def run(texts: list[str]) -> np.ndarray:
            with _in_full_precision():
                return graph(classifier.encode(texts))

        return run


@contextmanager
def _in_full_precision() -> Iterator[None]:
    """Turn TensorFloat-32 off, in which recent GPUs multiply with only ten bits of precision.

    Its rounding errors would make a correct export differ from the original.
    """
    was_on = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_on)


def _describe(saved: SavedModel, classifier: Classifier, folder: Path) -> None:
    """Write the files from which another program can make the inputs and read the outputs."""
    featurizers, tokenizer = export_featurizers(classifier), asdict(saved.tokenizer)
    description = {
        "inputs": {name: text for each in featurizers for name, text in each.descriptions.items()},
        "outputs": {"probabilities": "float32 (texts, labels), in the order of labels.json"},
        "encoder": "clue_tf.load('model.clue').encode(texts) gives these, without TensorFlow",
        "tokenizer": tokenizer | {"stop_words": sorted(tokenizer["stop_words"])},
        "max_length": saved.max_length,
        **decision_rules(saved),
    }
    for sizes, files in (each.export_facts() for each in featurizers):
        description |= sizes
        for name, lines in files.items():
            (folder / name).write_bytes("".join(f"{line}\n" for line in lines).encode())
    write_json(folder / "inputs.json", description)
    write_json(folder / "labels.json", saved.labels)
    saved.write(folder / "model.clue")


def _serving(model: keras.Model) -> tuple[Any, list[tf.TensorSpec]]:
    specs = [tf.TensorSpec(each.shape, each.dtype, name) for name, each in model.input.items()]

    @tf.function(input_signature=specs, autograph=False)
    def serve(*arrays: tf.Tensor) -> dict[str, tf.Tensor]:
        return model(dict(zip(model.input, arrays, strict=True)), training=False)

    return serve, specs


def _load_keras(path: Path) -> Graph:
    model = keras.saving.load_model(path)
    return lambda inputs: model.predict_on_batch(inputs)["probabilities"]


def _write_saved_model(model: keras.Model, path: Path) -> None:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", *_serving(model))
    archive.write_out(str(path), verbose=False)


def _load_saved_model(path: Path) -> Graph:
    loaded = tf.saved_model.load(str(path))

    def run(inputs: Inputs) -> np.ndarray:
        tensors = {name: tf.constant(array) for name, array in inputs.items()}
        return loaded.signatures["serving_default"](**tensors)["probabilities"].numpy()

    return run


def _write_onnx(model: keras.Model, path: Path) -> None:
    import tf2onnx

    tf2onnx.convert.from_function(*_serving(model), opset=17, output_path=str(path))


def _load_onnx(path: Path) -> Graph:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(["probabilities"], inputs)[0]


KERAS = GraphFormat("model.keras", keras.saving.save_model, _load_keras)
# TF Serving looks for folders that are named for their version.
SAVED_MODEL = GraphFormat("1", _write_saved_model, _load_saved_model)
ONNX = GraphFormat("model.onnx", _write_onnx, _load_onnx, ("tf2onnx", "onnxruntime"))
