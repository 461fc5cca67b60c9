"""Text classifiers that learn word clusters and align tokens to them.

The public interface is `__all__`, `clue_tf.layers` and `clue_tf.plots`. The rest is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clue_tf.bulk.spark import spark_udf
    from clue_tf.discovery.discovering import discover
    from clue_tf.errors import ClueError
    from clue_tf.estimator import ClueClassifier
    from clue_tf.review.auditing import audit
    from clue_tf.review.calibration import calibrate
    from clue_tf.review.comparing import compare
    from clue_tf.review.suggesting import suggest
    from clue_tf.runtime.classifier import load
    from clue_tf.training.data import prepare
    from clue_tf.training.networks import build_model, from_keras, save
    from clue_tf.training.run import train

__all__ = [
    "ClueClassifier",
    "ClueError",
    "audit",
    "build_model",
    "calibrate",
    "compare",
    "discover",
    "from_keras",
    "load",
    "prepare",
    "save",
    "spark_udf",
    "suggest",
    "train",
]

# Imported on first use, so that a program that only predicts never loads TensorFlow.
_HOMES = {
    "ClueClassifier": "estimator",
    "ClueError": "errors",
    **dict.fromkeys(("build_model", "from_keras", "save"), "training.networks"),
    "audit": "review.auditing",
    "calibrate": "review.calibration",
    "compare": "review.comparing",
    "discover": "discovery.discovering",
    "spark_udf": "bulk.spark",
    "suggest": "review.suggesting",
    "load": "runtime.classifier",
    "prepare": "training.data",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name in ("layers", "plots"):
        return import_module(f"clue_tf.{name}")
    if name in _HOMES:
        return getattr(import_module(f"clue_tf.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'clue_tf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "layers", "plots"]
