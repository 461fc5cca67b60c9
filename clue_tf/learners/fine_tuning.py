"""Fine-tuning a pretrained encoder under CluE's head.

The frozen layers run once, and their states serve every step. The network starts as a probe of
the frozen encoder answers, and that probe stands in for it in cross-validation.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from clue_tf.encoders.progress import progress
from clue_tf.engine.batches import Batches, padded_width
from clue_tf.engine.fitting import refit_network
from clue_tf.engine.schedule import Schedule
from clue_tf.learners.clusters import fit_autoencoder
from clue_tf.learners.frozen_encoder import (
    Probe,
    TextVectors,
    encoder_facts,
    labelled_by_neighbours,
)
from clue_tf.learners.learner import Learner
from clue_tf.learners.network import NetworkLearner
from clue_tf.learners.warm_start import with_rows_repeated
from clue_tf.model_file.saved_model import Part
from clue_tf.plan import thresholds
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.parts import Scorer
from clue_tf.settings import PlannedNetwork
from clue_tf.text.sequences import Floats, Integers, Sequences

_PIECES_AT_ONCE = 2048


class FineTuning(NetworkLearner):
    def __init__(self, corpus: Corpus, settings: PlannedNetwork) -> None:
        super().__init__(corpus, settings)
        self._frozen = _FrozenLayers(self.network)
        self._vectors = TextVectors(corpus, self._frozen.encode)

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        self.facts["encoder"] = encoder_facts(self.corpus, self.settings.trained_layers or 0)
        self._published = [weight.numpy() for weight in self.network.trainable_weights]
        self._first_state = self._state() if self.settings.refit_afresh else None
        return super().fit(rows, recorder)

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part | None:
        if not self.settings.refit_steps:
            return None
        probe, settings = Probe(self._vectors, rows), self._with_steps(self.settings.refit_steps)
        if self._first_state:
            self._restore(self._first_state)
            self.network.start_from_probe(probe.kernel, probe.bias)
            batches = self._training_batches(rows)
        else:
            # The last layer gains what the holdout's rows have taught the probe. The few steps that
            # follow are gentle, so that they do not undo the others.
            kernel, bias = self.network.classify.get_weights()
            kernel[: len(probe.kernel)] += probe.kernel - self._probe.kernel
            self.network.classify.set_weights([kernel, bias + probe.bias - self._probe.bias])
            rate = thresholds.REFIT_RATE_SHARE * settings.learning_rate
            settings = settings.model_copy(update={"learning_rate": rate})
            is_new = np.isin(rows.rows.digests, self.corpus.holdout.rows.digests)
            batches = self._batches(rows, tfidf=self.network.reads_tfidf)
            repeated = with_rows_repeated(batches, rows, is_new)
            # The holdout keeps each class's share, and adding weights would trace the step again.
            batches = replace(repeated, weights=None) if batches.weights is None else repeated
        refit_network(self.network, batches, Schedule(settings))
        return self._file.part(self.network)

    def fold(self, rows: Examples, recorder: Recorder) -> Scorer:
        return Probe(self._vectors, rows)

    def pseudo_labelled(self, rows: Examples, others: Sequence[Learner[Any]]) -> Examples | None:
        if self.network.reads_tfidf:
            fit_autoencoder(self.network, self.corpus, self.settings)
        return labelled_by_neighbours(self._vectors, rows, self.settings.seed)

    def comparison(self, rows: Examples, refitted: Examples) -> dict[str, Any]:
        """The score of the probe alone."""
        corpus, task = self.corpus, self.corpus.task
        if corpus.split.start:  # whose encoder is no longer as it was published
            return {}
        self._frozen.forget_states()
        # The test texts are yet to be encoded, and the network has served its purpose.
        for weight, value in zip(self.network.trainable_weights, self._published, strict=True):
            weight.assign(value)
        probe, split, scored = Probe(self._vectors, rows), "holdout", corpus.holdout
        scores = probe(scored.tokens)
        confidence = task.confidence(scores, scored.targets, rescale=True, measure=task.measure)
        if corpus.test:
            split, scored = "test", corpus.test
            scores = (probe if refitted is rows else Probe(self._vectors, refitted))(scored.tokens)
        probabilities = task.probabilities(confidence.scaled(scores))
        found: Any = task.evaluate(scored.rows.labels, probabilities, corpus.labels, confidence)
        keys = task.measure, f"{task.measure}_interval"
        frozen = {f"frozen_{split}_{key}": found[key] for key in keys}
        return {"encoder": self.facts["encoder"] | frozen}

    def _within_budget(self) -> Corpus:
        return self.corpus  # the plan has shaped the encoder to fit

    def _train(self, rows: Examples, recorder: Recorder, settings: PlannedNetwork) -> Schedule:
        self._probe = Probe(self._vectors, rows)
        self.network.start_from_probe(self._probe.kernel, self._probe.bias)
        return super()._train(rows, recorder, settings)

    def _batches(self, rows: Examples, *, tfidf: bool) -> Batches:
        batches, places = super()._batches(rows, tfidf=tfidf), self._vectors.rows(rows.tokens)
        return replace(batches, inputs=batches.inputs | {"states": self._frozen.states[places]})


class _FrozenLayers:
    """Encodes texts, and keeps their states after the frozen layers in half precision."""

    def __init__(self, network: Any) -> None:
        self._network, self._width = network, network.spec.width
        self._keeps_states = True
        self.states = Sequences.of(np.empty((0, self._width), np.float16), np.empty(0, int))
        any_shape = [tf.TensorSpec((None, None), tf.int32)]
        self._run = tf.function(
            network.frozen_outputs, any_shape, autograph=False, jit_compile=network.jit_compile
        )

    def encode(self, pieces: Sequences) -> Floats:
        """The unit mean of each text's last states, before any training."""
        means, first = np.empty((len(pieces), self._width), np.float32), len(self.states.ids)
        if self._keeps_states:
            states = np.pad(self.states.ids, [(0, len(pieces.ids)), (0, 0)])
            self.states = Sequences.of(states, np.r_[self.states.lengths, pieces.lengths])
        with progress("Encoding the texts", len(pieces)) as advance:
            for rows in pieces.batches(_PIECES_AT_ONCE):
                ids = pieces.padded(rows)
                found, mean = (each.numpy() for each in self._run(self._in_few_shapes(ids)))
                means[rows] = mean[: len(rows)]
                if self._keeps_states:
                    text, place = np.nonzero(ids)
                    states[first + pieces.starts[rows][text] + place] = found[text, place]
                advance(len(rows))
        return means

    def forget_states(self) -> None:
        self._keeps_states, self.states = False, self.states[:0]

    def _in_few_shapes(self, ids: Integers) -> Integers:
        """XLA compiles each shape anew, so both sides are padded to a power of two."""
        if not self._network.jit_compile:
            return ids
        most = self._network.spec.shapes["encoder.positions"][0]
        ids = np.pad(ids, [(0, 0), (0, min(padded_width(ids.shape[1]), most) - ids.shape[1])])
        return np.resize(ids, (padded_width(len(ids)), ids.shape[1]))
