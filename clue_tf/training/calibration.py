"""Fitting a model's `Confidence` to rows that it did not train on."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from clue_tf.comparison import paired_difference
from clue_tf.confidence import Confidence, thresholds
from clue_tf.errors import listing
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runtime.classifier import Classifier, known_shares, raw_scores
from clue_tf.scope import Evidence, fit_limits
from clue_tf.settings import CalibrationSettings
from clue_tf.tasks import Targets, Task
from clue_tf.text.sequences import Floats, Integers
from clue_tf.training.combining import Combined
from clue_tf.training.cross_validation import HeldOut

log = logging.getLogger(__name__)

# A proxy's scores would make a better model's probabilities too timid. So for scaling those, the
# proxy only fills the holdout up to this many rows.
_ROWS_TO_SCALE_BY = 100


class Calibrator:
    def __init__(self, corpus: Corpus, settings: CalibrationSettings) -> None:
        self._corpus, self._task, self._settings = corpus, corpus.task, settings
        self._is_skewed = corpus.split.has_holdout and corpus.task.is_skewed(corpus.class_rows)
        # Whoever weights the rows has chosen a balance, which the correction would undo.
        has_weights = corpus.labelled.weights is not None
        self._corrects_skew = self._is_skewed and settings.calibrate and not has_weights
        self._outside: HeldOut | None = None  # the model's scores for the rows of no class

    def fit_best(self, scores: Combined) -> Confidence:
        """From the folds if there are any, and otherwise from the holdout."""
        if not self._corpus.split.has_holdout:  # guesses can show no precision and no scope
            return self._scaling(scores.holdout)
        if texts := self._corpus.split.train.out_of_scope:
            model = Classifier(scores.model)
            tokens = self._corpus.tokenizer.of_texts(texts, scores.model.max_length)
            found = raw_scores(model, tokens), known_shares(model.scorer, tokens)
            self._outside = HeldOut(np.arange(len(texts)), *found)
        if scores.folds and scores.folds_are_proxies:
            return self.fit_by_proxy(scores.holdout, scores.folds)
        return self.fit(scores.folds or scores.holdout)

    def fit(self, held_out: HeldOut) -> Confidence:
        """From the model's own scores."""
        return self._with_limits(self._scaling(held_out), held_out)

    def fit_by_proxy(self, holdout: HeldOut, proxy: HeldOut) -> Confidence:
        """From the model's scores on the holdout, and a simpler model's on the other rows.

        The model contains the proxy or starts from it, and so is seldom worse. If the holdout shows
        that it is, the proxy's answers would promise too much, and they are left out.
        """
        in_holdout = np.isin(proxy.rows, holdout.rows)
        if not in_holdout.any() or self._is_worse(holdout, proxy):
            return self.fit(holdout)
        others = self._rescaled_like(holdout, proxy).take(~in_holdout)
        to_scale_by = pooled = others.joined(holdout)
        if not self._corrects_skew:  # which needs every row of the rare classes
            missing = max(_ROWS_TO_SCALE_BY - len(holdout.rows), 0)
            order = np.random.default_rng(self._settings.seed).permutation(len(others.rows))
            to_scale_by = others.take(order[:missing]).joined(holdout)
        return self._with_limits(self._scaling(to_scale_by), pooled)

    def fit_in_place_of(self, holdout: HeldOut, other: HeldOut) -> Confidence:
        """From an `other` model's scores, which are brought to the size of those on the holdout."""
        return self.fit(self._rescaled_like(holdout, other))

    def announce_skew(self) -> None:
        if not self._is_skewed:
            return
        rows, labels = self._corpus.class_rows, self._corpus.labels
        largest = f"{listing([labels[rows.argmax()]])} has {rows.max():,}"
        smallest = f"{listing([labels[rows.argmin()]])} has {rows.min():,}"
        message = f"The classes are skewed: {largest} rows, and {smallest}."
        if self._corrects_skew and self._settings.favour_rare_classes:
            message += " The answers will lean towards the rare classes. Judge them by macro F1."
        log.info("%s", message)

    def _scaling(self, held_out: HeldOut) -> Confidence:
        """How scores become probabilities and answers."""
        scaling = self._task.confidence(
            held_out.scores,
            self._examples(held_out.rows).targets,
            rescale=self._settings.calibrate,
            measure=self._settings.select_by,
            class_rows=self._corpus.class_rows if self._corrects_skew else None,
            favour_rare=self._settings.favour_rare_classes,
        )
        if not (self._corpus.split.has_holdout and self._corpus.without_rows):
            return scaling
        return self._task.with_room_for(self._corpus.without_rows, held_out.scores, scaling)

    def _with_limits(self, scaling: Confidence, held_out: HeldOut) -> Confidence:
        """Add the thresholds and the scope. A text's repeats are no further evidence."""
        task, texts = self._task, self._examples(held_out.rows).rows.digests
        distinct = held_out.take(np.unique(texts, return_index=True)[1])
        labels, classes = self._examples(distinct.rows).rows.labels, self._corpus.labels

        def evidence(of: HeldOut) -> Evidence:
            return Evidence.of(
                task, scaling, task.probabilities(scaling.scaled(of.scores)), of.known
            )

        outside = self._outside and evidence(self._outside)
        scope, scores = fit_limits(evidence(distinct), len(classes), outside), distinct.scores
        if self._outside and outside:
            # Any answer to a row of no class is wrong. They count in their share of all the rows.
            share = len(held_out.rows) / (len(self._corpus.labelled) + len(self._corpus.holdout))
            unflagged = self._outside.scores[outside.within(scope)]
            chosen = np.linspace(
                0, len(unflagged) - 1, math.ceil(share * len(unflagged)), dtype=int
            )
            scores = np.vstack([scores, unflagged[chosen]])
            labels = labels + [task.label_of("")] * len(chosen)
        targets = task.targets(labels, classes)
        return replace(with_thresholds(scaling, task, scores, targets, classes), scope=scope)

    def _rescaled_like(self, model: HeldOut, other: HeldOut) -> HeldOut:
        """`other`, with scores that are as large as the model's on the rows that both have scored.

        Only the highest scores are compared, since those decide the answers. It does not matter
        whether they are right, so a few rows are enough.
        """
        shared, ours, theirs = np.intersect1d(model.rows, other.rows, return_indices=True)
        compared = 2 * max(self._examples(shared).indicators.nnz, 1)

        def centred(scores: Floats) -> Floats:
            if not self._task.is_exclusive:
                return scores
            return scores - scores.mean(axis=1, keepdims=True)

        wanted = np.sort(centred(model.scores[ours]), axis=None)[-compared:]
        found = np.sort(centred(other.scores[theirs]), axis=None)[-compared:]
        stretch = wanted.std() / (found.std() or 1)
        scores = (centred(other.scores) - found.mean()) * stretch + wanted.mean()
        return other._replace(scores=scores)

    def _is_worse(self, model: HeldOut, other: HeldOut) -> bool:
        """Whether the model is worse beyond chance, on the rows that both have scored."""
        rows, *places = np.intersect1d(model.rows, other.rows, return_indices=True)
        task, examples, measure = self._task, self._examples(rows), self._settings.select_by
        answers = []
        for held_out, own in zip((model, other), places, strict=True):
            scores = held_out.scores[own]
            scaling = task.confidence(scores, examples.targets, rescale=True, measure=measure)
            probabilities = task.probabilities(scaling.scaled(scores))
            answers.append(task.answers(probabilities, examples.classes, scaling))
        names = (map(task.names, each) for each in (examples.rows.labels, *answers))
        _, _, highest_lead = paired_difference(*names)
        return highest_lead < 0

    def _examples(self, rows: Integers) -> Examples:
        first_of_holdout = len(self._corpus.labelled)
        if rows.min() >= first_of_holdout:  # which spares copying a large corpus
            return self._corpus.holdout.take(rows - first_of_holdout)
        return self._all_rows.take(rows)

    @cached_property
    def _all_rows(self) -> Examples:
        return self._corpus.labelled + self._corpus.holdout


def with_thresholds(
    scaling: Confidence, task: Task, scores: Floats, targets: Targets, classes: Sequence[str]
) -> Confidence:
    """`scaling`, with the threshold from which these rows show each precision."""
    probabilities = task.probabilities(scaling.scaled(scores))
    return replace(
        scaling, thresholds=thresholds(*task.outcomes(probabilities, targets, classes, scaling))
    )
