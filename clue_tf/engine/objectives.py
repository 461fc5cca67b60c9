"""Each task's loss and metrics in Keras."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from clue_tf.layers.tensors import Tensor
from clue_tf.settings import NetworkSettings
from clue_tf.tasks import Task

_THRESHOLDS = np.array([0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], np.float32)


class Objective(NamedTuple):
    loss: Any
    metrics: list[Any]


def objective_of(task: Task, settings: NetworkSettings, classes: int) -> Objective:
    objective = resolve_name(task.keras_objective)
    return objective(classes, settings.label_smoothing, settings.select_by == "macro_f1")


def one_class(classes: int, smoothing: float, with_macro_f1: bool) -> Objective:
    metrics = ["accuracy", keras.metrics.SparseCategoricalCrossentropy("classification_loss")]
    return Objective(
        SmoothedLoss(smoothing) if smoothing else keras.losses.SparseCategoricalCrossentropy(),
        [*metrics, MacroF1()] if with_macro_f1 else metrics,
    )


def ordered_classes(classes: int, smoothing: float, with_macro_f1: bool) -> Objective:
    return one_class(classes, smoothing, with_macro_f1)._replace(loss=OrderedLoss(smoothing))


def any_classes(classes: int, smoothing: float, with_macro_f1: bool) -> Objective:
    entropy = keras.metrics.MeanMetricWrapper(summed_cross_entropy, "classification_loss")
    names = ["micro_f1", "macro_f1"] if with_macro_f1 else ["micro_f1"]
    return Objective(SummedLoss(smoothing), [*(BestF1(classes, name=n) for n in names), entropy])


@keras.saving.register_keras_serializable("clue_tf")
class MacroF1(keras.metrics.F1Score):
    """Keras's F1, for labels that are class numbers."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"name": "macro_f1", "average": "macro"} | kwargs)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        one_hot = ops.one_hot(ops.cast(y_true, "int32"), y_pred.shape[-1])
        super().update_state(one_hot, y_pred, sample_weight)


@keras.saving.register_keras_serializable("clue_tf")
class SmoothedLoss(keras.losses.Loss):
    """The cross-entropy with a share of each label spread over all classes."""

    def __init__(self, smoothing: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.smoothing = smoothing

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        one_hot = ops.one_hot(ops.cast(y_true, "int32"), y_pred.shape[-1])
        return keras.losses.categorical_crossentropy(one_hot, y_pred, False, self.smoothing)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"smoothing": self.smoothing}


@keras.saving.register_keras_serializable("clue_tf")
class OrderedLoss(SmoothedLoss):
    """The cross-entropy plus the ranked probability score, by which a far miss costs more."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        one_hot = ops.one_hot(ops.cast(y_true, "int32"), y_pred.shape[-1])
        gaps = ops.cumsum(y_pred - one_hot, axis=-1)
        return super().call(y_true, y_pred) + ops.sum(ops.square(gaps), axis=-1)


@keras.saving.register_keras_serializable("clue_tf")
def summed_cross_entropy(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """A sum over the labels. With many, Keras's mean would vanish beside the autoencoder's loss."""
    has, known = _has_and_known(y_true, y_pred.dtype)
    return ops.sum(known * ops.binary_crossentropy(has, y_pred), axis=-1)


def _has_and_known(y_true: Tensor, dtype: Any) -> tuple[Tensor, Tensor]:
    """A negative target stands for an unknown label. Both results are 0 there."""
    y_true = ops.cast(y_true, dtype)
    return ops.maximum(y_true, 0), ops.cast(y_true >= 0, dtype)


@keras.saving.register_keras_serializable("clue_tf")
class SummedLoss(SmoothedLoss):
    """The smoothed cross-entropy of a text that has any number of labels."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        has, known = _has_and_known(y_true, y_pred.dtype)
        spread = ops.divide_no_nan(
            ops.sum(has, axis=-1, keepdims=True), ops.sum(known, axis=-1, keepdims=True)
        )
        return summed_cross_entropy(y_true + known * self.smoothing * (spread - has), y_pred)


@keras.saving.register_keras_serializable("clue_tf")
class BestF1(keras.metrics.Metric):
    """The "micro_f1" or "macro_f1" at the best of a few thresholds, since none is chosen yet."""

    def __init__(self, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes, self._direction = classes, "up"  # which `EarlyStopping` reads
        self.hits, self.given = (
            self.add_variable((classes, len(_THRESHOLDS)), "zeros") for _ in range(2)
        )
        self.rows = self.add_variable((classes, 1), "zeros")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        has, known = _has_and_known(ops.expand_dims(y_true, -1), "float32")
        given = known * ops.cast(ops.expand_dims(y_pred, -1) >= _THRESHOLDS, "float32")
        for total, counts in ((self.hits, has * given), (self.given, given), (self.rows, has)):
            total.assign_add(ops.sum(counts, axis=0))

    def result(self) -> Tensor:
        hits, sizes = 2 * self.hits, self.given + self.rows
        if self.name == "micro_f1":
            return ops.max(ops.divide_no_nan(ops.sum(hits, axis=0), ops.sum(sizes, axis=0)))
        total = ops.max(ops.sum(ops.divide_no_nan(hits, sizes), axis=0))
        return ops.divide_no_nan(total, ops.sum(ops.minimum(self.rows, 1)))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"classes": self.classes}
