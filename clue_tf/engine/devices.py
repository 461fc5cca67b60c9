"""What training runs on."""

import logging
import os
import subprocess
from pathlib import Path
from typing import Any

import tensorflow as tf

from clue_tf.config import Config
from clue_tf.engine.memory import usable_memory
from clue_tf.errors import ClueError
from clue_tf.terminal import size

log = logging.getLogger(__name__)

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"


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


def fitted_to_device(config: Config) -> Config:
    """Fill in the settings that were left to the device."""
    return config.changed(xla=_gpu_details() is not None) if config.xla is None else config


def device_name() -> str:
    gpu = _gpu_details()
    return "CPU" if gpu is None else f"GPU ({gpu.get('device_name', 'unknown model')})"


def warn_of_unused_card() -> None:
    hidden_on_purpose = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if _has_nvidia_card() and not hidden_on_purpose and not tf.config.list_physical_devices("GPU"):
        log.warning(
            "This machine has an NVIDIA card that TensorFlow cannot use, so training runs on the "
            "CPU. `make install GPU=1` adds the CUDA libraries, and `nvidia-smi` checks the driver."
        )


def check_memory(what: str, needed: int, advice: str) -> None:
    if needed > (memory := usable_memory()):
        sizes = f"{size(needed)}, and this machine has {size(memory)}"
        raise ClueError(f"{what} may need {sizes}. {advice}")


def _gpu_details() -> dict[str, Any] | None:
    gpus = tf.config.get_visible_devices("GPU")
    return tf.config.experimental.get_device_details(gpus[0]) if gpus else None


def _has_nvidia_card() -> bool:
    """Look on the bus, which shows a card without a driver, then ask the driver, as WSL needs."""
    for device in _PCI_DEVICES.glob("*"):
        vendor, kind = ((device / name).read_text().strip() for name in ("vendor", "class"))
        if vendor == _NVIDIA_VENDOR and kind.startswith(_DISPLAY_CLASS):
            return True
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return listed.stdout.startswith(b"GPU")
