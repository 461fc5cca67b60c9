"""Building a network for a researcher's own `fit`, and using it afterwards."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from clue_tf.engine.building import build_network
from clue_tf.errors import ClueError
from clue_tf.methods.calibration import fit_confidence, on_holdout
from clue_tf.methods.network_file import saved_network
from clue_tf.methods.saving import saved_model
from clue_tf.model_kinds import KINDS
from clue_tf.models.keras_family import KerasFamily
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.finished import FinishedRun
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, probabilities_of
from clue_tf.training.data import Data
from clue_tf.training.trainer import records, scored


def build_model(name: str, data: Data, **settings: Any) -> keras.Model:
    """Return the compiled model `name` for `data`, ready for `fit(data.train)`.

    `settings` change those that `data` was prepared with, as in `num_clusters=14`. `encoder` may
    also be your own Keras layer, and `score` your own function or layer.
    """
    custom = {key: settings.pop(key) for key in ("encoder", "score") if callable(settings.get(key))}
    config = data.corpus.config_for(model=name, **settings)
    if config.max_size:
        raise ClueError("max_size is for `clue-tf train`, which writes the file.")
    if not config.kind.network:
        raise ClueError(f"{name} is no Keras model. Use `clue-tf train` or ClueClassifier.")
    config.warn_of_unused(settings)
    return build_network(config, data.corpus, custom)[0]


def save(network: keras.Model, data: Data, path: str | os.PathLike[str]) -> None:
    """Write a `.clue` file that answers as `network` does, which was built for `data`."""
    corpus = _corpus_of(network, data)
    name = network.name if network.name in KINDS else corpus.config.model
    config = corpus.config.changed(model=name, weight_bits=None, unseen_words=False)
    model = saved_network(network, corpus, config)
    holdout = on_holdout(Classifier(model), corpus)
    confidence = fit_confidence(corpus, config.changed(calibrate=False), holdout)
    replace(model, confidence=confidence).write(Path(path).expanduser())


def from_keras(network: keras.Model, data: Data) -> Classifier:
    """Return a model like those of `load` that runs `network` itself. Plots take it as a run."""
    return _KerasClassifier(network, _corpus_of(network, data))


def _corpus_of(network: keras.Model, data: Data) -> Corpus:
    spec, sizes = getattr(network, "spec", None), (len(data.words), len(data.labels))
    if spec and (spec.vocabulary_size, spec.num_classes) != sizes:
        raise ClueError("The network was built for data with other words or labels.")
    return data.corpus


class _KerasClassifier(Classifier):
    def __init__(self, network: Any, corpus: Corpus) -> None:
        self._network, self._corpus, weights = network, corpus, {}
        if hasattr(network, "align"):  # CluE, whose centroids are plotted among its words
            weights = network.word_arrays() | {"centroids": network.centroids.centroids.numpy()}
        architecture: dict[str, Any] = {"family": "keras", "spec": {"parser": corpus.config.parser}}
        if "encoder.tokenizer" in weights:
            length = len(weights["encoder.positions"])
            architecture |= dict(network.spec.facts, network_length=length)
        saved = saved_model(corpus, corpus.config, architecture, weights)
        super().__init__(replace(saved, model=network.name))
        self.scorer = KerasFamily(saved.parts[0], saved, network)

    def __reduce__(self) -> tuple[Any, ...]:
        return _KerasClassifier, (self._network, self._corpus)

    @cached_property
    def _run(self) -> FinishedRun:
        """What the plots would otherwise read from a run folder."""
        network, corpus, run = self._network, self._corpus, FinishedRun.__new__(FinishedRun)
        examples, run.split = corpus.test or corpus.holdout, "test" if corpus.test else "holdout"
        probabilities = probabilities_of(self, examples.tokens)
        confidence, run.task = self.saved.confidence, corpus.task
        run.metrics = scored(run.split, examples, probabilities, self, Recorder())
        run.answers = run.table_of(records(examples, probabilities, confidence))
        run.opened, run.codes = (self.saved, self), None
        if getattr(network, "autoencoder", None):
            texts = corpus.vocabulary.encode(examples.tokens).cut(corpus.max_length)
            run.codes = run.answers, np.vstack([*network.autoencoder.codes(texts, corpus.tfidf)])
        history = getattr(network, "history", None)
        run.history = pd.DataFrame(history.history if history else {})
        run.history["holdout_loss"] = run.history.get("val_classification_loss", np.nan)
        run.history["step"] = (run.history.index + 1) * -(-len(corpus.train) // corpus.batch_size)
        return run
