"""How each format is written, and how its own runtime loads it."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from clue_tf.errors import ClueError
from clue_tf.text.featurizers import Inputs

Runner = Callable[[Inputs], np.ndarray]


class Format(NamedTuple):
    name: str  # of its file or folder
    write: Callable[[keras.Model, Path], None]
    load: Callable[[Path], Runner]
    packages: tuple[str, ...] = ()

    def check_packages(self) -> None:
        if not all(map(find_spec, self.packages)):
            raise ClueError(f"This format needs a converter: pip install {' '.join(self.packages)}")


def _serving(model: keras.Model) -> tuple[Any, list[tf.TensorSpec]]:
    specs = [tf.TensorSpec(each.shape, each.dtype, name) for name, each in model.input.items()]

    @tf.function(input_signature=specs, autograph=False)
    def serve(*arrays: tf.Tensor) -> dict[str, tf.Tensor]:
        return model(dict(zip(model.input, arrays, strict=True)), training=False)

    return serve, specs


def _load_keras(path: Path) -> Runner:
    model = keras.saving.load_model(path)
    return lambda inputs: model.predict_on_batch(inputs)["probabilities"]


def _write_saved_model(model: keras.Model, path: Path) -> None:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", *_serving(model))
    archive.write_out(str(path), verbose=False)


def _load_saved_model(path: Path) -> Runner:
    loaded = tf.saved_model.load(str(path))

    def run(inputs: Inputs) -> np.ndarray:
        tensors = {name: tf.constant(array) for name, array in inputs.items()}
        return loaded.signatures["serving_default"](**tensors)["probabilities"].numpy()

    return run


def _write_onnx(model: keras.Model, path: Path) -> None:
    import tf2onnx

    tf2onnx.convert.from_function(*_serving(model), opset=17, output_path=str(path))


def _load_onnx(path: Path) -> Runner:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(["probabilities"], inputs)[0]


FORMATS = {
    "keras": Format("model.keras", keras.saving.save_model, _load_keras),
    # TF Serving looks for folders that are named for their version.
    "savedmodel": Format("1", _write_saved_model, _load_saved_model),
    "onnx": Format("model.onnx", _write_onnx, _load_onnx, ("tf2onnx", "onnxruntime")),
}
