"""This machine's place among those that TF_CONFIG lists."""

import json
import os
from typing import Any

from clue_tf.config import Config
from clue_tf.errors import ClueError
from clue_tf.startup import start_tensorflow


def is_chief() -> bool:
    """A machine on its own is. Otherwise it is the `chief` or, without one, the first `worker`."""
    if not (text := os.environ.get("TF_CONFIG")):
        return True
    try:
        settings = json.loads(text)
        cluster, kind, index = (
            settings["cluster"],
            settings["task"]["type"],
            settings["task"]["index"],
        )
        if kind not in ("chief", "worker") or not 0 <= index < len(cluster[kind]):
            raise ValueError("the task is no chief or worker of the cluster")
    except (ValueError, LookupError, TypeError) as error:
        raise ClueError(
            f"Cannot use TF_CONFIG ({error}). It looks like "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}.'
        ) from error
    return (kind, index) == ("chief" if "chief" in cluster else "worker", 0)


def claim_devices(settings: dict[str, Any]) -> None:
    """Set up several devices now, which cannot be done once TensorFlow has read a TFDS set."""
    config = Config.from_recipe(**settings)
    if config.kind.network and (os.environ.get("TF_CONFIG") or (config.replicas or 1) > 1):
        start_tensorflow()
        from clue_tf.engine.replicas import strategy_for

        strategy_for(config)
