"""Building and compiling a network for a corpus."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

import keras
import numpy as np

import clue_tf.models  # noqa: F401  (registers the networks, so that Keras can load them)
from clue_tf.config import Config
from clue_tf.engine.devices import fitted_to_device
from clue_tf.engine.optimizer import RowAdam
from clue_tf.errors import ClueError
from clue_tf.layers.tensors import Tensor
from clue_tf.preparation.corpus import Corpus
from clue_tf.tasks import TASKS


def build_network(
    config: Config, corpus: Corpus, custom: dict[str, Any] | None = None
) -> tuple[keras.Model, Config]:
    """Return the compiled network, and the settings with each open one replaced by its value."""
    network_type = resolve_name(config.kind.network or "")
    vectors = corpus.vectors(config)
    for name in (custom or {}).keys() - network_type.customisable:
        raise ClueError(f"{config.model} takes no {name} of your own.")
    width = vectors.width - vectors.width % network_type.width_multiple
    width = corpus.checkpoint.width if config.is_pretrained else width
    config = fitted_to_device(config.changed(vectors=vectors.source, width=width))
    with _seeded(config.seed):
        network = network_type.from_settings(config, corpus, custom)
        network.start_from(config, corpus)
    compiled(network, config)
    return network, config.changed(xla=network.jit_compile)  # Keras may have turned XLA off


def compiled(network: keras.Model, config: Config) -> keras.Model:
    loss = TASKS[network.spec.task].keras_loss
    smoothing = config.label_smoothing * config.takes("label_smoothing")
    metrics = ["accuracy", getattr(keras.metrics, loss)("classification_loss")]
    network.compile(
        optimizer=RowAdam(
            config.learning_rate,
            config.lazy_adam,
            config.pointer_rate_factor,
            config.encoder_rate / config.learning_rate,
            global_clipnorm=config.clip_norm,
        ),
        loss=SmoothedLoss(smoothing) if smoothing else getattr(keras.losses, loss)(),
        metrics=[*metrics, MacroF1()] if config.select_by == "macro_f1" else metrics,
        jit_compile=config.xla,
    )
    # A step that has to create the metrics' variables is traced twice, which takes seconds.
    scores = keras.ops.ones((1, network.spec.num_classes))
    network.compute_metrics(None, TASKS[network.spec.task].decide(np.array(scores)), scores)
    network.reset_metrics()
    return network


@keras.saving.register_keras_serializable("clue_tf")
class MacroF1(keras.metrics.F1Score):
    """Keras's F1, for labels that are class numbers."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"name": "macro_f1", "average": "macro"} | kwargs)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        one_hot = keras.ops.one_hot(keras.ops.cast(y_true, "int32"), y_pred.shape[-1])
        super().update_state(one_hot, y_pred, sample_weight)


@keras.saving.register_keras_serializable("clue_tf")
class SmoothedLoss(keras.losses.Loss):
    """The cross-entropy with a share of each label spread over all classes."""

    def __init__(self, smoothing: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.smoothing = smoothing

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        one_hot = keras.ops.one_hot(keras.ops.cast(y_true, "int32"), y_pred.shape[-1])
        return keras.losses.categorical_crossentropy(one_hot, y_pred, False, self.smoothing)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"smoothing": self.smoothing}


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras draws its layers' seeds from `random`. The caller's own state is put back."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
