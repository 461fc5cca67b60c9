"""Fitting a model's `Confidence` to rows that it did not train on."""

import logging
from dataclasses import replace

import numpy as np

from clue_tf.comparison import paired_difference
from clue_tf.confidence import Confidence, thresholds
from clue_tf.config import Config
from clue_tf.errors import listing
from clue_tf.methods.cross_validation import HeldOut
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runtime.classifier import Classifier, known_shares, raw_scores
from clue_tf.scope import Evidence, fit_limits
from clue_tf.tasks import Targets, Task, skew
from clue_tf.text.sequences import Floats, Integers

log = logging.getLogger(__name__)

# A proxy's scores would make a better model's probabilities too timid. So for scaling those, the
# proxy only fills the holdout up to this many rows.
_ROWS_TO_SCALE_BY = 100


def on_holdout(model: Classifier, corpus: Corpus) -> HeldOut:
    tokens = corpus.holdout.tokens
    known = known_shares(model.scorer, tokens.cut(model.saved.max_length))
    return HeldOut(len(corpus.labelled) + np.arange(len(tokens)), raw_scores(model, tokens), known)


def fit_confidence(corpus: Corpus, config: Config, held_out: HeldOut) -> Confidence:
    """From the model's own scores: on the holdout, or cross-validated."""
    return _with_limits(_scaling(corpus, config, held_out), corpus, held_out)


def fit_confidence_by_proxy(
    corpus: Corpus, config: Config, holdout: HeldOut, proxy: HeldOut
) -> Confidence:
    """From the model's scores on the holdout, and a simpler model's on the other rows.

    The model contains the proxy or starts from it, and so is seldom worse. If the holdout shows
    that it is, the proxy's answers would promise too much, and they are left out.
    """
    in_holdout = np.isin(proxy.rows, holdout.rows)
    if not in_holdout.any() or _is_worse(corpus, config, holdout, proxy):
        return fit_confidence(corpus, config, holdout)
    others = _take(rescaled_like(corpus, holdout, proxy), ~in_holdout)
    to_scale_by = pooled = _joined(others, holdout)
    if not corrects_skew(corpus, config):  # which needs every row of the rare classes
        missing = max(_ROWS_TO_SCALE_BY - len(holdout.rows), 0)
        some = np.random.default_rng(config.seed).permutation(len(others.rows))[:missing]
        to_scale_by = _joined(_take(others, some), holdout)
    return _with_limits(_scaling(corpus, config, to_scale_by), corpus, pooled)


def rescaled_like(corpus: Corpus, model: HeldOut, other: HeldOut) -> HeldOut:
    """`other`, with scores that are as large as the model's on the rows that both have scored.

    Only the highest scores are compared, since those decide the answers. No label is used, so a
    few rows are enough.
    """
    _, ours, theirs = np.intersect1d(model.rows, other.rows, return_indices=True)
    task, targets = corpus.task, _examples(corpus, model.rows[ours]).indicators

    def centred(scores: Floats) -> Floats:
        return scores - scores.mean(axis=1, keepdims=True) if task.is_exclusive else scores

    def highest(scores: Floats) -> Floats:
        return np.sort(centred(scores), axis=None)[-2 * max(targets.nnz, 1) :]

    wanted, found = highest(model.scores[ours]), highest(other.scores[theirs])
    stretch = wanted.std() / (found.std() or 1)
    return other._replace(scores=(centred(other.scores) - found.mean()) * stretch + wanted.mean())


def corrects_skew(corpus: Corpus, config: Config) -> bool:
    """Whoever weights the rows has chosen a balance, and shifts would undo it."""
    return corpus.is_skewed and config.calibrate and corpus.labelled.weights is None


def announce_skew(corpus: Corpus, config: Config) -> None:
    if not corpus.is_skewed:
        return
    rows = corpus.class_rows
    largest, smallest = (
        f"{listing([corpus.labels[place]])} has {rows[place]:,}"
        for place in (rows.argmax(), rows.argmin())
    )
    message = f"The classes are skewed: {largest} rows, and {smallest}."
    if corrects_skew(corpus, config) and config.favour_rare_classes:
        message += " The answers will lean towards the rare classes. Judge them by macro F1."
    log.info("%s", message)


def with_thresholds(
    scaling: Confidence, task: Task, scores: Floats, targets: Targets
) -> Confidence:
    """`scaling`, with the thresholds that these rows prove."""
    probabilities = task.probabilities(scaling.scaled(scores))
    return replace(scaling, thresholds=thresholds(*task.outcomes(probabilities, targets, scaling)))


def _scaling(corpus: Corpus, config: Config, held_out: HeldOut) -> Confidence:
    targets = _examples(corpus, held_out.rows).targets
    if corrects_skew(corpus, config):
        trend, favour_rare = np.log(corpus.class_rows), config.favour_rare_classes
        return skew.fit_scaling(held_out.scores, targets, trend, favour_rare=favour_rare)
    return corpus.task.confidence(
        held_out.scores, targets, rescale=config.calibrate, measure=config.select_by
    )


def _with_limits(scaling: Confidence, corpus: Corpus, held_out: HeldOut) -> Confidence:
    """Add the thresholds and the scope. A text's repeats are no more evidence than one of them."""
    texts = _examples(corpus, held_out.rows).rows.digests
    distinct, task = _take(held_out, np.unique(texts, return_index=True)[1]), corpus.task
    targets = _examples(corpus, distinct.rows).targets
    probabilities = task.probabilities(scaling.scaled(distinct.scores))
    scope = fit_limits(
        Evidence.of(task, scaling, probabilities, distinct.known), len(corpus.labels)
    )
    return replace(with_thresholds(scaling, task, distinct.scores, targets), scope=scope)


def _is_worse(corpus: Corpus, config: Config, model: HeldOut, other: HeldOut) -> bool:
    """Whether the rows that both have scored show, beyond chance, that the model is the worse."""
    rows, *places = np.intersect1d(model.rows, other.rows, return_indices=True)
    task, examples, answers = corpus.task, _examples(corpus, rows), []
    for held_out, own in zip((model, other), places, strict=True):
        scores = held_out.scores[own]
        scaling = task.confidence(scores, examples.targets, rescale=True, measure=config.select_by)
        probabilities = task.probabilities(scaling.scaled(scores))
        answers.append(task.answers(probabilities, corpus.labels, scaling))
    names = (map(task.names, each) for each in (examples.rows.labels, *answers))
    _, _, highest_lead = paired_difference(*names)
    return highest_lead < 0


def _examples(corpus: Corpus, rows: Integers) -> Examples:
    if rows.min() >= len(corpus.labelled):  # which spares copying a large corpus
        return corpus.holdout.take(rows - len(corpus.labelled))
    return (corpus.labelled + corpus.holdout).take(rows)


def _joined(first: HeldOut, second: HeldOut) -> HeldOut:
    return HeldOut._make(np.concatenate(both) for both in zip(first, second, strict=True))


def _take(held_out: HeldOut, places: np.ndarray) -> HeldOut:
    return HeldOut(held_out.rows[places], held_out.scores[places], held_out.known[places])
