"""The cores, GPUs and memory that this process may use. A container may have less than its host."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import joblib
import psutil

from clue_tf.errors import ClueError
from clue_tf.plan.profile import Machine
from clue_tf.startup import count_gpus
from clue_tf.terminal import size

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"


def this_machine(*, may_use_tensorflow: bool = True) -> Machine:
    # TensorFlow takes seconds to start, so it is asked only where there may be a GPU.
    gpus = 0
    if may_use_tensorflow and not gpus_are_hidden():
        gpus = count_gpus() if sys.modules.get("tensorflow") or has_nvidia_card() else 0
    if os.environ.get("TF_CONFIG"):  # all machines must make the same plan, whatever their cores
        return Machine(gpus=gpus, memory=usable_memory(), is_one_of_several=True)
    return Machine(cores=joblib.cpu_count(), gpus=gpus, memory=usable_memory())


def is_chief() -> bool:
    """Whether this machine writes the run. In TF_CONFIG the `chief` does, or else worker 0."""
    if not (text := os.environ.get("TF_CONFIG")):
        return True
    try:
        settings = json.loads(text)
        cluster, task = settings["cluster"], settings["task"]
        kind, index = task["type"], task["index"]
        if kind not in ("chief", "worker") or not 0 <= index < len(cluster[kind]):
            raise ValueError("the task is no chief or worker of the cluster")
    except (ValueError, LookupError, TypeError) as error:
        raise ClueError(
            f"Cannot use TF_CONFIG ({error}). It looks like "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}.'
        ) from error
    return (kind, index) == ("chief" if "chief" in cluster else "worker", 0)


def gpus_are_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def has_nvidia_card() -> bool:
    """Look on the bus, which shows a card without a driver, then ask the driver, as WSL needs."""
    for device in _PCI_DEVICES.glob("*"):
        vendor, kind = (_text_of(device / name).strip() for name in ("vendor", "class"))
        if vendor == _NVIDIA_VENDOR and kind.startswith(_DISPLAY_CLASS):
            return True
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return listed.stdout.startswith(b"GPU")


def check_memory(what: str, needed: int, advice: str) -> None:
    if needed > (memory := usable_memory()):
        sizes = f"{size(needed)}, and this machine has {size(memory)}"
        raise ClueError(f"{what} may need {sizes}. {advice}")


def usable_memory() -> int:
    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """The limits of this process's control group and of those above it, which all apply.

    A container often has its own group mounted as the root, while its path is still the host's.
    Going up to the root finds that one too.
    """
    for line in _text_of(_OWN_GROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            root, name = _GROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _GROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            limit = _text_of(root / folder / name).strip()
            if limit.isdecimal():  # and not "max"
                yield int(limit)


def _text_of(file: Path) -> str:
    try:
        return file.read_text("utf-8", "surrogateescape")
    except OSError:  # only Linux has these files, and not for every group
        return ""
