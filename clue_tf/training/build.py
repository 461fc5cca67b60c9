"""Building and compiling a network for prepared data."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

import keras

import clue_tf.models  # noqa: F401  (registers the networks, so that Keras can load them)
from clue_tf.config import Config
from clue_tf.errors import ClueError
from clue_tf.layers.tensors import Tensor
from clue_tf.training.data import Data
from clue_tf.training.devices import fitted_to_device
from clue_tf.training.optimizer import RowAdam


def build_model(name: str, data: Data, **settings: Any) -> keras.Model:
    """Return the compiled model `name` for `data`, ready for `fit(data.train)`.

    `settings` change those that `data` was prepared with, as in `num_clusters=14`.
    """
    config = data.config_for(model=name, **settings)
    if config.max_size:
        raise ClueError("max_size is for `clue-tf train`, which writes the file.")
    if not config.kind.network:
        raise ClueError(f"{name} is no Keras model. Use `clue-tf train` or ClueClassifier.")
    config.warn_of_unused(settings)
    return compile_network(config, data)[0]


def compile_network(config: Config, data: Data) -> tuple[keras.Model, Config]:
    """Return the network, and the settings with each open one replaced by the value used."""
    vectors = data.vectors(config)
    network_type = resolve_name(config.kind.network or "")
    width = vectors.width - vectors.width % network_type.width_multiple
    config = fitted_to_device(config.changed(vectors=vectors.source, width=width))
    sizes = {"vocabulary_size": len(data.vocabulary), "num_classes": len(data.labels)}
    with _seeded(config.seed):
        network = network_type.from_settings(config, **sizes)
        network.start_from(config, vectors, data.all_texts, data.tfidf)
    compiled(network, config)
    return network, config.changed(xla=network.jit_compile)  # Keras may have turned XLA off


def compiled(network: keras.Model, config: Config) -> keras.Model:
    metrics = ["accuracy", keras.metrics.SparseCategoricalCrossentropy("classification_loss")]
    network.compile(
        optimizer=RowAdam(
            config.learning_rate,
            config.lazy_adam,
            config.pointer_rate_factor,
            global_clipnorm=config.clip_norm,
        ),
        loss=keras.losses.SparseCategoricalCrossentropy(),  # equation 13
        metrics=[*metrics, MacroF1()] if config.select_by == "macro_f1" else metrics,
        jit_compile=config.xla,
    )
    return network


@keras.saving.register_keras_serializable("clue_tf")
class MacroF1(keras.metrics.F1Score):
    """Keras's F1, for labels that are class numbers."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"name": "macro_f1", "average": "macro"} | kwargs)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        one_hot = keras.ops.one_hot(keras.ops.cast(y_true, "int32"), y_pred.shape[-1])
        super().update_state(one_hot, y_pred, sample_weight)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras draws its layers' seeds from `random`. The caller's own state is put back."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
