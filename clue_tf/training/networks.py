"""For a researcher's own `fit`: the data, a compiled network, and what to do with it afterwards."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from clue_tf.config import Config
from clue_tf.engine.building import build_network
from clue_tf.errors import ClueError
from clue_tf.learners.network_file import NetworkFile
from clue_tf.model_file.saved_model import Part
from clue_tf.model_kinds import KINDS
from clue_tf.models.keras_family import KerasFamily
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.finished import RunInMemory
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, probabilities_of, raw_scores
from clue_tf.settings import DATA_SETTINGS, CalibrationSettings, NetworkSettings, PlannedNetwork
from clue_tf.training.calibration import Calibrator
from clue_tf.training.cross_validation import HeldOut
from clue_tf.training.data import Data
from clue_tf.training.planning import make_plan, warn_of_unused
from clue_tf.training.scoring import records, score


def build_model(name: str, data: Data, **settings: Any) -> keras.Model:
    """Build a compiled network that is ready for `fit(data.train)`.

    Args:
        name: Any model of `--model` that is a Keras network, such as "clue-cvae".
        data: What `prepare` returned.
        **settings: Changes to those that `data` was prepared with, such as `num_clusters=14`.
            `encoder` may also be your own Keras layer, and `score` your own function or layer.

    Returns:
        The network, whose outputs are the probabilities of `data.labels`.
    """
    custom = {key: settings.pop(key) for key in ("encoder", "score") if callable(settings.get(key))}
    shaping = {key: data.plan.all_settings[key] for key in DATA_SETTINGS}
    # The time that fine-tuning takes is the researcher's to choose, so every layer trains.
    request = (
        {"head": "clue"} | data.request | {"effort": "best"} | shaping | {"model": name} | settings
    )
    asked = Config.from_recipe(**request)
    if asked.max_size:
        raise ClueError("max_size is for `clue-tf train`, which writes the file.")
    if asked.head == "align":
        raise ClueError("head=align is for `clue-tf train`, which fits it after the network.")
    if not asked.kind.network:
        raise ClueError(f"{name} is no Keras model. Use `clue-tf train` or ClueClassifier.")
    for key, value in asked.model_dump(mode="json", include=DATA_SETTINGS).items():
        if value != shaping[key]:
            raise ClueError(f"{key} shapes the data, so pass it to prepare, not build_model.")
    if asked.is_pretrained and asked.encoder != data.corpus.settings.encoder:
        raise ClueError("A pretrained encoder shapes the data, so pass it to prepare too.")
    plan = make_plan(data.corpus, request)
    warn_of_unused(plan, settings)
    return build_network(plan.candidates[0].settings_for(PlannedNetwork), data.corpus, custom)[0]


def save(network: keras.Model, data: Data, path: str | os.PathLike[str]) -> None:
    """Write a `.clue` file that answers as a trained network does.

    Args:
        network: What `build_model` returned.
        data: The data that it was built for.
        path: The file to write.
    """
    corpus = _corpus_of(network, data)
    name = network.name if network.name in KINDS else data.plan.config.model
    exact = NetworkSettings(model=name, weight_bits=None, unseen_words=False)
    model = corpus.saved(name, NetworkFile(corpus, exact).part(network))
    classifier = Classifier(model)
    holdout = HeldOut.of_holdout(raw_scores(classifier, corpus.holdout.tokens), classifier, corpus)
    unscaled = data.plan.settings_for(CalibrationSettings).model_copy(update={"calibrate": False})
    confidence = Calibrator(corpus, unscaled).fit(holdout)
    replace(model, confidence=confidence).write(Path(path).expanduser())


def from_keras(network: keras.Model, data: Data) -> Classifier:
    """Wrap a network as a model like those of `load`, which predicts through Keras.

    Args:
        network: What `build_model` returned, with any layers of your own.
        data: The data that it was built for.

    Returns:
        A model that predicts and explains. The plots take it in place of a run folder.
    """
    return _KerasClassifier(network, _corpus_of(network, data), data.batch_size)


def _corpus_of(network: keras.Model, data: Data) -> Corpus:
    spec, sizes = getattr(network, "spec", None), (len(data.words), len(data.labels))
    if spec and (spec.vocabulary_size, spec.num_classes) != sizes:
        raise ClueError("The network was built for data with other words or labels.")
    return data.corpus


class _KerasClassifier(Classifier):
    def __init__(self, network: Any, corpus: Corpus, batch_size: int) -> None:
        self._network, self._corpus, self._batch_size = network, corpus, batch_size
        architecture: dict[str, Any] = {"spec": {"parser": corpus.settings.parser}}
        weights, length = {}, corpus.max_length
        if hasattr(network, "align"):  # CluE, whose centroids are plotted among its words
            weights = network.word_arrays() | {"centroids": network.centroids.centroids.numpy()}
        if not getattr(network, "has_word_table", True):
            architecture |= network.spec.facts
            length = corpus.encoder.length(length)
        part = Part("keras", architecture, weights, length, vocabulary=corpus.vocabulary)
        super().__init__(corpus.saved(network.name, part))
        self.scorer = KerasFamily(part, self.saved, network)

    def __reduce__(self) -> tuple[Any, ...]:
        return _KerasClassifier, (self._network, self._corpus, self._batch_size)

    @cached_property
    def _run(self) -> RunInMemory:
        """What the plots would otherwise read from a run folder."""
        network, corpus = self._network, self._corpus
        examples, split = corpus.test or corpus.holdout, "test" if corpus.test else "holdout"
        probabilities = probabilities_of(self, examples.tokens)
        metrics = score(split, examples, probabilities, self, Recorder()).metrics
        codes = None
        if getattr(network, "autoencoder", None):
            texts = corpus.word_ids(examples.tokens)
            codes = np.vstack([*network.autoencoder.codes(texts, corpus.tfidf)])
        epochs = getattr(network, "history", None)
        history = pd.DataFrame(epochs.history if epochs else {})
        history["holdout_loss"] = history.get("val_classification_loss", np.nan)
        history["step"] = (history.index + 1) * -(-len(corpus.train) // self._batch_size)
        answers = records(examples, probabilities, self.saved.confidence)
        return RunInMemory((self.saved, self), metrics, answers, history, codes)
