"""The devices that a network trains on."""

import logging
import os
from functools import cache
from typing import Any

import tensorflow as tf

from clue_tf.errors import ClueError
from clue_tf.preparation.machine import gpus_are_hidden, has_nvidia_card
from clue_tf.settings import NetworkSettings

log = logging.getLogger(__name__)


class OneDevice:
    """Trains a network where it is. `replicas` has the subclasses for several devices."""

    def __init__(self, network: Any) -> None:
        self.network = network

    def fit(self, steps: tf.data.Dataset, holdout: tf.data.Dataset, **options: Any) -> None:
        self.network.fit(steps, validation_data=holdout, **options)

    def gather(self) -> None:
        """Bring `network` up to date with the steps that were taken."""


def whole_state(network: Any) -> list[Any]:
    """The weights, the random generators' states, and the optimizer's moments."""
    if not network.optimizer.built:
        network.optimizer.build(network.trainable_variables)
    return [*network.changing_variables(), *network.optimizer.variables]


def announce_device(settings: NetworkSettings) -> str:
    """Say what is trained on which device, and return the device's name."""
    device = "CPU"
    if gpus := tf.config.get_visible_devices("GPU"):
        details = tf.config.experimental.get_device_details(gpus[0])
        device = f"GPU ({details.get('device_name', 'unknown model')})"
    if strategy := strategy_for(settings.replicas):
        device += f" × {strategy.num_replicas_in_sync}"
    if not (gpus_are_hidden() or tf.config.list_physical_devices("GPU")) and has_nvidia_card():
        log.warning(
            "This machine has an NVIDIA card that TensorFlow cannot use, so training runs on the "
            "CPU. `make install GPU=1` adds the CUDA libraries, and `nvidia-smi` checks the driver."
        )
    xla = "on" if settings.xla else "off"
    log.info("Training %s on %s in %s, XLA %s", settings.model, device, settings.precision, xla)
    return device


def strategy_for(replicas: int | None) -> tf.distribute.Strategy | None:
    """The strategy for several devices, or None for one. Call it before TensorFlow computes."""
    if (replicas or 1) == 1 and not os.environ.get("TF_CONFIG"):
        return None
    return _strategy(replicas or max(len(tf.config.get_visible_devices("GPU")), 1))


@cache
def _strategy(replicas: int) -> tf.distribute.Strategy:
    try:
        if gpus := tf.config.get_visible_devices("GPU"):
            if replicas > len(gpus):
                raise ClueError(
                    f"replicas is {replicas}, but there are {len(gpus)} GPUs. "
                    f"Add --set replicas={len(gpus)}."
                )
            tf.config.set_visible_devices(gpus[:replicas], "GPU")
        if os.environ.get("TF_CONFIG"):
            return tf.distribute.MultiWorkerMirroredStrategy()
        if not gpus:
            parts = [tf.config.LogicalDeviceConfiguration() for _ in range(replicas)]
            tf.config.set_logical_device_configuration(
                tf.config.get_visible_devices("CPU")[0], parts
            )
        return tf.distribute.MirroredStrategy(
            tf.config.list_logical_devices("GPU" if gpus else "CPU")
        )
    except RuntimeError as error:
        raise ClueError(
            f"Set up the devices before TensorFlow has run anything: {error}"
        ) from error
