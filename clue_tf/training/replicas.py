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

import keras
import numpy as np
import tensorflow as tf

from clue_tf.config import Config
from clue_tf.errors import ClueError
from clue_tf.layers.tensors import Tensor
from clue_tf.training import streams
from clue_tf.training.batches import Batches
from clue_tf.training.build import compiled
from clue_tf.training.schedule import Logs, Schedule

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
    """Every machine makes one of these at the same point, from the same batches."""

    def __init__(
        self, strategy: tf.distribute.Strategy, network: Any, batches: Batches, config: Config
    ) -> None:
        self._strategy, self._network = strategy, network
        count = strategy.num_replicas_in_sync
        if batches.batch_size % count:
            raise ClueError(
                f"batch_size, {batches.batch_size}, must divide among {count} replicas."
            )
        self._check_same(batches, config)
        with strategy.scope():
            self._twin = compiled(type(network).from_config(network.get_config()), config)
            self._twin._symbolic_build(data_batch=next(iter(streams.steps(batches, config.seed))))
        for theirs, ours in zip(self._twin.weights, network.weights, strict=True):
            theirs.assign(self._from_chief(ours.numpy()))

        def shards(context: tf.distribute.InputContext) -> tf.data.Dataset:
            here = count // context.num_input_pipelines
            first = here * context.input_pipeline_id
            return streams.shards(batches, config.seed, range(first, first + here), count)

        self._batches = iter(strategy.distribute_datasets_from_function(shards))

    def lead(self, holdout: tf.data.Dataset, schedule: Schedule, callbacks: list[Any]) -> None:
        """What `network.fit` would do, on the chief."""
        network, calls = self._network, keras.callbacks.CallbackList(callbacks, model=self._network)
        network.stop_training = False
        calls.on_train_begin()
        try:
            while not network.stop_training:
                epoch = schedule.step // schedule.eval_every
                calls.on_epoch_begin(epoch)
                logs = self._until_evaluation(calls, schedule.eval_every)
                for ours, theirs in zip(network.weights, self._twin.weights, strict=True):
                    ours.assign(theirs.numpy())
                # `evaluate` resets only its own flag, so a stop that the steps asked for stands.
                scores = network.evaluate(holdout, verbose=0, return_dict=True)
                calls.on_epoch_end(epoch, logs | {f"val_{key}": scores[key] for key in scores})
        except ClueError:  # raised between steps, where the others are listening
            self._from_chief([_STOP, 0])
            raise
        self._from_chief([_STOP, 0])
        calls.on_train_end()

    def follow(self) -> None:
        while self._step([0, 0]) is not None:
            pass

    def _until_evaluation(self, calls: keras.callbacks.CallbackList, steps: int) -> Logs:
        for index in range(steps):
            calls.on_train_batch_begin(index)
            logs = self._step([self._network.optimizer.learning_rate.numpy(), not index])
            assert logs is not None
            calls.on_train_batch_end(index, logs)
            if self._network.stop_training:
                break
        assert logs is not None
        return logs

    def _step(self, orders: Any) -> Logs | None:
        """`orders` are the rate, and whether to start the means of the losses afresh."""
        rate, afresh = self._from_chief(orders)
        if rate == _STOP:
            return None
        if afresh:
            self._twin.reset_metrics()
        self._twin.optimizer.learning_rate.assign(rate)
        return {name: float(value) for name, value in self._train_step(self._batches).items()}

    @tf.function(reduce_retracing=True, autograph=False)
    def _train_step(self, batches: Any) -> dict[str, Tensor]:
        logs = self._strategy.run(self._twin.train_step, args=(next(batches),))
        return {name: self._strategy.reduce("MEAN", logs[name], axis=None) for name in sorted(logs)}

    def _from_chief(self, values: Any) -> Any:
        values = np.asarray(values, np.float32 if isinstance(values, list) else None)
        return self._sum(tf.constant(values), only_chief=True).numpy()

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
