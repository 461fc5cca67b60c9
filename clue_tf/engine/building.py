"""Building and compiling a network for a corpus."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

import keras

import clue_tf.models  # noqa: F401  (registers the networks, so that Keras can load them)
from clue_tf.engine.objectives import objective_of
from clue_tf.engine.optimizer import RowAdam
from clue_tf.errors import ClueError
from clue_tf.preparation.corpus import Corpus
from clue_tf.settings import PlannedNetwork
from clue_tf.tasks import TASKS


def build_network(
    settings: PlannedNetwork, corpus: Corpus, custom: dict[str, Any] | None = None
) -> tuple[keras.Model, PlannedNetwork]:
    """Return the compiled network, and the settings with the `width` and `xla` that it has."""
    network_type = resolve_name(settings.network)
    for name in (custom or {}).keys() - network_type.customisable:
        raise ClueError(f"{settings.model} takes no {name} of your own.")
    settings = settings.model_copy(update={"width": network_type.width_for(settings, corpus)})
    with _seeded(settings.seed):
        network = network_type.from_settings(settings, corpus, custom)
        network.start_from(settings, corpus)
    bias = corpus.task.starting_bias(corpus.train.targets, len(corpus.labels))
    network.classify.bias.assign(bias)
    compiled(network, settings)
    return network, settings.model_copy(update={"xla": network.jit_compile})  # Keras may refuse it


def compiled(network: keras.Model, settings: PlannedNetwork) -> keras.Model:
    task, classes = TASKS[network.spec.task], network.spec.num_classes
    loss, metrics = objective_of(task, settings, classes)
    network.compile(
        optimizer=RowAdam(
            settings.learning_rate,
            settings.lazy_adam,
            settings.pointer_rate_factor,
            settings.encoder_rate / settings.learning_rate,
            global_clipnorm=settings.clip_norm,
        ),
        loss=loss,
        metrics=metrics,
        jit_compile=settings.xla,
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
