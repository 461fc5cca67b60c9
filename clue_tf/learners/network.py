"""Fitting a Keras network."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clue_tf.engine.batches import Batches
from clue_tf.engine.building import build_network
from clue_tf.engine.devices import Workers, announce_device, strategy_for, whole_state
from clue_tf.engine.fitting import fit_network
from clue_tf.engine.schedule import Schedule
from clue_tf.learners.clusters import record_clusters, typical_clusters
from clue_tf.learners.learner import Learner
from clue_tf.learners.network_file import NetworkFile
from clue_tf.learners.warm_start import take_over_weights, with_rows_repeated
from clue_tf.learners.word_budget import fewest_words, words_that_fit
from clue_tf.model_file.saved_model import Part
from clue_tf.plan import thresholds
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.parts import Scorer
from clue_tf.settings import PlannedNetwork

log = logging.getLogger(__name__)


class NetworkLearner(Learner[PlannedNetwork]):
    settings_type = PlannedNetwork
    has_short_trial = True
    folds_are_proxies = True
    refit_cost = 0

    def __init__(self, corpus: Corpus, settings: PlannedNetwork) -> None:
        super().__init__(corpus, settings)
        strategy_for(settings.replicas)  # which must come before any computation
        self.corpus = self._within_budget()
        self.network, self.settings = build_network(settings, self.corpus)
        self.settled |= {"width": self.settings.width, "xla": self.settings.xla}
        if corpus.split.start:
            take_over_weights(self.network, self.corpus, corpus.split.start)
        self._file = NetworkFile(self.corpus, self.settings)

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        self.facts["device"] = announce_device(self.settings)
        schedule = self._train(rows, recorder, self.settings)
        self.facts |= {"steps": schedule.step, "best_step": schedule.best_step}
        self.facts |= {"stopped_by": schedule.stopped_by, "network_score": schedule.best_score}
        self.facts["train_seconds"] = round(schedule.seconds, 2)
        part = self._file.part(self.network)
        recorder.write_network(self.network)
        if self.network.reads_tfidf:
            self.facts |= record_clusters(self.network, self.corpus, recorder)
        return part

    def trial(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        """A share of the steps, with the rate's whole rise and fall."""
        start = self._state()
        steps = math.ceil(thresholds.TRIAL_SHARE * (self.settings.max_steps or 0))
        self._train(rows, recorder, self._with_steps(steps))
        part = self._file.part(self.network)
        self._restore(start)
        return part

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part | None:
        return None

    def fold(self, rows: Examples, recorder: Recorder) -> Scorer | None:
        return None

    def follow_the_chief(self, rows: Examples) -> None:
        log.info("Training as a worker. The chief shows the progress and writes the run folder.")
        Workers(self.network, self._training_batches(rows), self.settings).follow()

    def _within_budget(self) -> Corpus:
        """The corpus with as many words as `max_size` has room for."""
        corpus, settings = self.corpus, self.settings
        if not settings.max_size or settings.cluster_table:
            return corpus
        few = corpus.with_words(fewest_words(settings))
        network, built = build_network(settings, few)
        smallest = self.saved(NetworkFile(few, built).part(network))
        corpus = corpus.with_words(words_that_fit(smallest, corpus, settings))
        self.settled["max_words"] = len(corpus.vocabulary.words)
        log.info("The budget has room for %s words", f"{len(corpus.vocabulary.words):,}")
        return corpus

    def _train(self, rows: Examples, recorder: Recorder, settings: PlannedNetwork) -> Schedule:
        def save() -> None:
            if recorder.path:
                recorder.write_model(self.saved(self._file.part(self.network, is_interim=True)))

        holdout = replace(self._batches(self.corpus.holdout, training=False), weights=None)
        batches = self._training_batches(rows)
        schedule = Schedule(settings, recorder.clock.left(), keep_last=settings.keep_last)
        fit_network(self.network, batches, holdout, schedule, recorder, save)
        return schedule

    def _batches(self, rows: Examples, *, training: bool) -> Batches:
        # The classifier never reads tf-idf, so without it evaluation skips the autoencoder.
        tfidf = training and self.network.reads_tfidf
        return Batches.of(self.corpus, rows, self.settings.batch_size, tfidf=tfidf)

    def _training_batches(self, rows: Examples) -> Batches:
        batches, start = self._batches(rows, training=True), self.corpus.split.start
        if self.network.learns_alignment:
            typical = typical_clusters(self.network, self.corpus, batches.texts, batches.texts)
            batches = replace(batches, typical_clusters=typical)
        return with_rows_repeated(batches, rows, start.is_new(rows.rows)) if start else batches

    def _with_steps(self, steps: int) -> PlannedNetwork:
        return self.settings.model_copy(update={"max_steps": steps, "eval_every": steps})

    def _state(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in whole_state(self.network)]

    def _restore(self, state: list[np.ndarray]) -> None:
        for variable, value in zip(whole_state(self.network), state, strict=True):
            variable.assign(value)
