"""Training on several devices or machines at once.

`fit` does not run under `MultiWorkerMirroredStrategy` in Keras 3, and it would clip each replica's
gradient before they are summed. So a mirrored twin of the network takes the steps. The chief alone
evaluates, saves and decides, and before each step it tells the others the rate, or to stop.
"""

import json
import os
import zlib
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from clue_tf.config import Config
from clue_tf.errors import ClueError
from clue_tf.layers.tensors import Tensor
from clue_tf.training import streams
from clue_tf.training.batches import Batches
from clue_tf.training.build import compiled
from clue_tf.training.checkpoint import whole_state
from clue_tf.training.schedule import Logs

_STOP = -1.0  # in place of a learning rate


def strategy_for(config: Config) -> tf.distribute.Strategy | None:
    """None for one device. Call it before TensorFlow has computed anything."""
    replicas = config.replicas or max(len(tf.config.get_visible_devices("GPU")), 1)
    if replicas == 1 and not os.environ.get("TF_CONFIG"):
        return None
    return _strategy(replicas)


@cache
def _strategy(replicas: int) -> tf.distribute.Strategy:
    try:
        if gpus := tf.config.get_visible_devices("GPU"):
            if replicas > len(gpus):
                raise ClueError(f"replicas is {replicas}, but there are {len(gpus)} GPUs.")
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


class Replicas:
    """A `loop.Stepper`. Every machine makes one at the same point, from the same batches."""

    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        network: Any,
        batches: Batches,
        config: Config,
        first_step: int = 0,
    ) -> None:
        self._strategy, self._network = strategy, network
        count = strategy.num_replicas_in_sync
        if batches.batch_size % count:
            raise ClueError(
                f"batch_size, {batches.batch_size}, must divide among {count} replicas."
            )
        self._check_same(batches, config)
        state = whole_state(network)  # outside the scope, which would mirror its moments
        with strategy.scope():
            self._twin = compiled(type(network).from_config(network.get_config()), config)
            self._twin._symbolic_build(data_batch=next(iter(streams.steps(batches, config.seed))))
            self._pairs = list(zip(state, whole_state(self._twin), strict=True))
        for ours, theirs in self._pairs:
            theirs.assign(self._from_chief(ours.numpy()))
        first_step = int(self._from_chief(first_step))

        def shards(context: tf.distribute.InputContext) -> tf.data.Dataset:
            here = count // context.num_input_pipelines
            own = range(here * context.input_pipeline_id, here * (context.input_pipeline_id + 1))
            return streams.shards(batches, config.seed, own, count, first_step)

        self._batches = iter(strategy.distribute_datasets_from_function(shards))

    def step(self, *, afresh: bool) -> Logs:
        return self._obey(self._network.optimizer.learning_rate.numpy(), afresh) or {}

    def gather(self) -> None:
        for ours, theirs in self._pairs:
            ours.assign(self._strategy.experimental_local_results(theirs.value)[0])

    def close(self) -> None:
        self._obey(_STOP, False)

    def follow(self) -> None:
        """What every machine but the chief does."""
        while self._obey(0, False):
            pass

    def _obey(self, rate: float, afresh: bool) -> Logs | None:
        """Only the chief's arguments count."""
        rate, afresh = self._from_chief([float(rate), afresh])
        if rate == _STOP:
            return None
        if afresh:
            self._twin.reset_metrics()
        self._twin.optimizer.learning_rate.assign(rate)
        return self._train_step(self._batches)

    @tf.function(reduce_retracing=True, autograph=False)
    def _train_step(self, batches: Any) -> dict[str, Tensor]:
        logs = self._strategy.run(self._twin.train_step, args=(next(batches),))
        return {name: self._strategy.reduce("MEAN", logs[name], axis=None) for name in sorted(logs)}

    def _from_chief(self, values: Any) -> Any:
        values = np.asarray(values)
        summable = tf.constant(values.astype("float32" if values.dtype.kind == "f" else "int64"))
        return self._sum(summable, only_chief=True).numpy().astype(values.dtype)

    @tf.function(reduce_retracing=True, autograph=False)
    def _sum(self, values: Tensor, *, only_chief: bool) -> Tensor:
        def share() -> Tensor:
            number = tf.distribute.get_replica_context().replica_id_in_sync_group
            return values * tf.cast(tf.equal(number, 0), values.dtype) if only_chief else values + 0

        return self._strategy.reduce("SUM", self._strategy.run(share), axis=None)

    def _check_same(self, batches: Batches, config: Config) -> None:
        settings = json.dumps(config.model_dump(exclude={"vectors"})).encode()
        parts = (settings, batches.texts.ids.tobytes(), batches.labels.tobytes())
        own = np.array([zlib.crc32(part) % 2**20 for part in parts], np.float32)
        differences = tf.constant(np.abs(own - self._from_chief(own)))
        if self._sum(differences, only_chief=False).numpy().any():
            raise ClueError("Every worker must be given the same data and settings as the chief.")
