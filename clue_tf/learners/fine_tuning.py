"""Fine-tuning a pretrained encoder under CluE's head.

The frozen layers run once, and their states serve every step. The network starts as a probe of
the frozen encoder answers, and that probe stands in for it in cross-validation.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clue_tf.encoders.frozen import TextVectors
from clue_tf.engine.batches import Batches
from clue_tf.engine.fitting import refit_network
from clue_tf.engine.schedule import Schedule
from clue_tf.learners.clusters import alignment_kernel, typical_clusters
from clue_tf.learners.frozen_encoder import Probe, encoder_facts, vectors_for
from clue_tf.learners.network import NetworkLearner
from clue_tf.learners.warm_start import with_rows_repeated
from clue_tf.model_file.saved_model import Part
from clue_tf.models.contrast import slots_of
from clue_tf.plan import thresholds
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.progress import progress
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.parts import Scorer
from clue_tf.runtime.transformer import TransformerEncoder
from clue_tf.settings import PlannedNetwork
from clue_tf.text.sequences import Integers, Sequences
from clue_tf.text.tokens import Tokens

_PIECES_ALIGNED = 12_000


class FineTuning(NetworkLearner):
    def __init__(self, corpus: Corpus, settings: PlannedNetwork) -> None:
        super().__init__(corpus, settings)
        # After a warm start, these weights are no longer the published ones.
        self._vectors = vectors_for(corpus, self.network.word_arrays(), settings)
        self._tuned_vectors = self._vectors
        frozen_layers = corpus.encoder.depth - self.network.spec.trained_layers
        self._states = _FrozenStates(corpus, self._vectors.stored, frozen_layers)

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        self.facts["encoder"] = encoder_facts(self.corpus, self.settings.trained_layers or 0)
        return super().fit(rows, recorder)

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part | None:
        if not self.settings.refit_steps:
            return None
        probe, settings = Probe(self._vectors, rows), self._with_steps(self.settings.refit_steps)
        # The last layer gains what the holdout's rows have taught the probe. The few steps that
        # follow are gentle, so that they do not undo the others.
        kernel, bias = self.network.classify.get_weights()
        kernel[: len(probe.kernel)] += probe.kernel - self._probe.kernel
        self.network.classify.set_weights([kernel, bias + probe.bias - self._probe.bias])
        rate = thresholds.REFIT_RATE_SHARE * settings.learning_rate
        settings = settings.model_copy(update={"learning_rate": rate})
        is_new = np.isin(rows.rows.digests, self.corpus.holdout.rows.digests)
        batches = self._batches(rows, training=True)
        repeated = with_rows_repeated(batches, rows, is_new)
        # The holdout keeps each class's share, and adding weights would trace the step again.
        batches = replace(repeated, weights=None) if batches.weights is None else repeated
        self._remember(rows, self._tuned_vectors)
        refit_network(self.network, batches, Schedule(settings))
        if not self.network.spec.refines:
            self._fit_last_layer(rows)
        return self._file.part(self.network)

    def fold(self, rows: Examples, recorder: Recorder) -> Scorer:
        return Probe(self._vectors, rows)

    def comparison(self, rows: Examples, refitted: Examples) -> dict[str, Any]:
        """The score of the probe alone."""
        corpus, task = self.corpus, self.corpus.task
        if corpus.split.start:  # whose encoder is no longer as it was published
            return {}
        if corpus.split.train.columns.out_of_scope_label:  # the probe has no scope to flag rows by
            return {}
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
        self._remember(rows, self._vectors)
        schedule = super()._train(rows, recorder, settings)
        if not self.network.spec.refines:
            self.network.contrast.forget()
            self._fit_last_layer(rows)
            self._fit_alignment(rows)
        return schedule

    @property
    def _contrasts(self) -> bool:
        """The contrastive loss is for few rows, of one class each."""
        is_wanted = self.settings.lambda_contrast > 0 and not self.network.spec.refines
        return is_wanted and self.settings.keep_last and self.corpus.task.is_exclusive

    def _remember(self, rows: Examples, vectors: TextVectors) -> None:
        if self._contrasts:
            self.network.contrast.remember(vectors(rows.tokens), self._slots(rows))

    def _slots(self, rows: Examples) -> Integers:
        return slots_of(self.corpus.task.strata(rows.targets))

    def _fit_last_layer(self, rows: Examples) -> None:
        """With few rows, a probe of the fine-tuned encoder beats what a few steps have made."""
        self._tuned_vectors = vectors_for(self.corpus, self.network.word_arrays(), self.settings)
        if self.settings.keep_last:
            probe = Probe(self._tuned_vectors, rows)
            self.network.start_from_probe(probe.kernel, probe.bias)

    def _fit_alignment(self, rows: Examples) -> None:
        corpus, pieces = self.corpus, self.corpus.pieces(rows.tokens)
        typical = typical_clusters(self.network, corpus, corpus.word_ids(rows.tokens), pieces)
        order = np.random.default_rng(self.settings.seed).permutation(len(pieces))
        count = 1 + np.searchsorted(pieces.lengths[order].cumsum(), _PIECES_ALIGNED)
        sample = pieces[order[:count]]
        encoder = TransformerEncoder(self._tuned_vectors.stored, corpus.piece_featurizer)
        states = encoder.states(sample, lambda share: None).ids.astype(np.float32)
        self.network.alignment_kernel.assign(alignment_kernel(states, typical[sample.end_to_end()]))

    def _batches(self, rows: Examples, *, training: bool) -> Batches:
        batches = super()._batches(rows, training=training)
        inputs = batches.inputs | {"states": self._states(rows.tokens)}
        if training and self._contrasts:
            inputs["slots"] = Sequences.of(self._slots(rows), np.ones(len(rows), int))
        return replace(batches, inputs=inputs)


class _FrozenStates:
    """Each text's states after the frozen layers, which are computed once."""

    def __init__(self, corpus: Corpus, encoder: Part, layers: int) -> None:
        self._corpus = corpus
        self._encoder = TransformerEncoder(encoder, corpus.piece_featurizer, layers)
        self._row_of: dict[str, int] = {}
        no_states: Any = np.empty((0, corpus.encoder.width), np.float16)
        self._states = Sequences.of(no_states, np.empty(0, int))

    def __call__(self, tokens: Tokens) -> Sequences:
        new = {text: at for at, text in enumerate(tokens.texts) if text not in self._row_of}
        if new:
            pieces = self._corpus.pieces(tokens.take(np.array([*new.values()])))
            with progress("Running the frozen layers", total=1) as advance:
                found = self._encoder.states(pieces, advance)
            self._row_of |= {text: len(self._states) + at for at, text in enumerate(new)}
            lengths = np.r_[self._states.lengths, found.lengths]
            self._states = Sequences.of(np.vstack([self._states.ids, found.ids]), lengths)
        return self._states[np.array([self._row_of[text] for text in tokens.texts], np.intp)]
