"""Training on one device, on several, or on several machines.

With several, a mirrored twin of the network takes the steps. The network itself is evaluated and
saved, so that neither needs the other devices.
"""

import json
import logging
import os
import pickle
import zlib
from dataclasses import replace
from functools import cache, partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from clue_tf.engine import streams
from clue_tf.engine.batches import Batches
from clue_tf.engine.building import compiled
from clue_tf.engine.schedule import Logs
from clue_tf.errors import ClueError
from clue_tf.layers.tensors import Tensor
from clue_tf.preparation.machine import gpus_are_hidden, has_nvidia_card
from clue_tf.settings import NetworkSettings, PlannedNetwork

log = logging.getLogger(__name__)

_STOP = -1.0  # the chief sends this in place of a learning rate when training ends


class OneDevice:
    """Trains a network where it is."""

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


def shared_evenly(batches: Batches, settings: PlannedNetwork) -> Batches:
    """The batches with their size rounded up, so that every replica gets as many rows."""
    count = strategy.num_replicas_in_sync if (strategy := strategy_for(settings.replicas)) else 1
    return replace(batches, batch_size=-(-batches.batch_size // count) * count)


def devices_for(network: Any, batches: Batches, settings: PlannedNetwork) -> OneDevice:
    if not strategy_for(settings.replicas):
        return OneDevice(network)
    kind = Workers if os.environ.get("TF_CONFIG") else Replicas
    return kind(network, batches, settings)


class Replicas(OneDevice):
    """Several devices of one machine."""

    _strategy: Any

    def __init__(self, network: Any, batches: Batches, settings: PlannedNetwork) -> None:
        self.network, self._strategy = network, strategy_for(settings.replicas)
        state = whole_state(network)  # outside the scope, which would mirror its moments
        with self._strategy.scope():
            self._twin = compiled(network.twin(), settings)
            self._twin._symbolic_build(data_batch=next(iter(streams.steps(batches, settings.seed))))
            self._pairs = list(zip(state, whole_state(self._twin), strict=True))

    def fit(self, steps: tf.data.Dataset, holdout: tf.data.Dataset, **options: Any) -> None:
        def evaluate(epoch: int, logs: Logs) -> None:
            self.gather()
            scores = self.network.evaluate(holdout, verbose=0, return_dict=True)
            logs |= {f"val_{name}": value for name, value in scores.items()}

        first = keras.callbacks.LambdaCallback(on_epoch_end=evaluate)
        self._fit(steps, callbacks=[first, *options.pop("callbacks")], **options)

    def gather(self) -> None:
        for ours, theirs in self._pairs:
            ours.assign(self._strategy.experimental_local_results(theirs.value)[0])

    def _fit(self, steps: tf.data.Dataset, **options: Any) -> None:
        for ours, theirs in self._pairs:
            theirs.assign(ours.numpy())
        self._twin.fit(steps, **options)


class Workers(Replicas):
    """Several machines, where Keras's own step fails (keras#20585).

    Only the chief calls `fit`. Before each step it sends the others the learning rate, or tells
    them to stop. Every machine makes one of these at the same point, from the same batches.
    """

    def __init__(self, network: Any, batches: Batches, settings: PlannedNetwork) -> None:
        self._strategy = strategy_for(settings.replicas)
        batches = shared_evenly(batches, settings)
        self._check_same(batches, settings)
        super().__init__(network, batches, settings)
        self._steps = partial(streams.steps, batches, settings.seed)

    def follow(self) -> None:
        """What every machine but the chief does."""
        self._start()
        while self._step(0, False):
            pass

    def _fit(self, steps: tf.data.Dataset, **options: Any) -> None:
        last: Logs = {}  # the metrics of the steps since the last evaluation

        def step(_: Any) -> Logs:
            last.update(self._step(self.network.optimizer.learning_rate.numpy(), not last))
            return last

        def hand_over(epoch: int, logs: Logs) -> None:
            logs |= {name: float(last.pop(name)) for name in list(last)}

        self._start()
        self.network.train_function = step
        options["callbacks"].insert(0, keras.callbacks.LambdaCallback(on_epoch_end=hand_over))
        try:
            self.network.fit(steps, **options)
        finally:
            self.network.train_function = None
            if self._are_waiting:  # tell the other workers to stop, or they wait forever
                self._step(_STOP, False)

    def _start(self) -> None:
        for ours, theirs in self._pairs:
            theirs.assign(self._from_chief(ours.numpy()))
        options = tf.data.Options()
        by_row = tf.data.experimental.AutoShardPolicy.DATA
        options.experimental_distribute.auto_shard_policy = by_row
        steps = self._steps(int(self._from_chief(self.network.optimizer.iterations.numpy())))
        shares = self._strategy.experimental_distribute_dataset(steps.with_options(options))
        self._batches = iter(shares)
        self._are_waiting = True

    def _step(self, rate: float, reset_metrics: bool) -> Logs:
        """Only the chief's arguments count. Returns nothing once it says to stop."""
        self._are_waiting = False
        rate, reset_metrics = self._from_chief([float(rate), reset_metrics])
        if rate == _STOP:
            return {}
        if reset_metrics:
            self._twin.reset_metrics()
        self._twin.optimizer.learning_rate.assign(rate)
        logs, self._are_waiting = self._train_step(self._batches), True
        return logs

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

    def _check_same(self, batches: Batches, settings: PlannedNetwork) -> None:
        values = json.dumps(settings.model_dump(exclude={"vectors"})).encode()
        parts = (values, batches.texts.ids.tobytes(), pickle.dumps(batches.targets))
        own = np.array([zlib.crc32(part) % 2**20 for part in parts], np.float32)
        differences = tf.constant(np.abs(own - self._from_chief(own)))
        if self._sum(differences, only_chief=False).numpy().any():
            raise ClueError("Every worker must be given the same data and settings as the chief.")
