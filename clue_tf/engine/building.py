"""Building and compiling a network for a corpus."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

import keras

import clue_tf.models  # noqa: F401  (registers the networks, so that Keras can load them)
from clue_tf.config import Config
from clue_tf.engine.devices import fitted_to_device
from clue_tf.engine.objectives import objective_of
from clue_tf.engine.optimizer import RowAdam
from clue_tf.errors import ClueError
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
    bias = corpus.task.starting_bias(corpus.train.targets, len(corpus.labels))
    network.classify.bias.assign(bias)
    compiled(network, config)
    return network, config.changed(xla=network.jit_compile)  # Keras may have turned XLA off


def compiled(network: keras.Model, config: Config) -> keras.Model:
    task, classes = TASKS[network.spec.task], network.spec.num_classes
    loss, metrics = objective_of(task, config, classes)
    network.compile(
        optimizer=RowAdam(
            config.learning_rate,
            config.lazy_adam,
            config.pointer_rate_factor,
            config.encoder_rate / config.learning_rate,
            global_clipnorm=config.clip_norm,
        ),
        loss=loss,
        metrics=metrics,
        jit_compile=config.xla,
    )
    # A step that has to create the metrics' variables is traced twice, which takes seconds.
    targets = task.targets([task.label_of("0")], [*map(str, range(classes))])
    network.compute_metrics(None, task.for_keras(targets), keras.ops.ones((1, classes)))
    network.reset_metrics()
    return network


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras draws its layers' seeds from `random`. The caller's own state is put back."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
