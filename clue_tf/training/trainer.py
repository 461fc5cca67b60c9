"""The one training path: fit a model, calibrate it on the holdout, and score it as stored."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from clue_tf.comparison import paired_difference
from clue_tf.confidence import Confidence
from clue_tf.config import Config
from clue_tf.methods.budget import too_small
from clue_tf.methods.calibration import (
    announce_skew,
    fit_confidence,
    fit_confidence_by_proxy,
    on_holdout,
    rescaled_like,
)
from clue_tf.methods.cross_validation import HeldOut
from clue_tf.methods.durations import baseline_seconds
from clue_tf.methods.saving import Fitted
from clue_tf.metrics import MEASURES, Scores, warn_of_unseen
from clue_tf.model_file.saved_model import MODEL_FILE, SavedModel
from clue_tf.model_kinds import BASELINE
from clue_tf.preparation.checks import data_counts
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.encoder_choice import FEW_ROWS
from clue_tf.preparation.examples import Examples
from clue_tf.runs.finished import BEFORE_FINAL_PASS
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, evidence_of, probabilities_of
from clue_tf.startup import start_tensorflow
from clue_tf.text.sequences import Floats

log = logging.getLogger(__name__)

Metrics = dict[str, Any]
Method = Callable[[Recorder], Fitted]

_TEXTS_TIMED = 500
_SHARED_WITH_BASELINE = {
    *("seed", "tokenizer_version", "date_column", "select_by"),
    *("class_weight", "favour_rare_classes", "cross_validate"),
}


class Calibrated(NamedTuple):
    model: SavedModel  # as stored, with its confidence
    holdout: HeldOut
    folds: HeldOut | None  # if the model itself was cross-validated
    fitted: Fitted

    def final_model(self) -> SavedModel:
        """After the final pass, if its method has one."""
        if not self.fitted.final_pass:
            return self.model
        log.info("Final pass of %s over the training and holdout rows", self.model.model)
        return self.fitted.final_pass(self.model)


def train(
    corpus: Corpus,
    config: Config,
    recorder: Recorder,
    method: Method | None = None,
    facts: Metrics | None = None,
) -> tuple[bytes, Metrics]:
    """Return the model file that `config` describes, and its metrics, with any other `facts`.

    `method` finishes a fit that has been begun.
    """
    vectors, split = corpus.vectors(config), corpus.split
    warn_of_unseen(split.test.distinct_labels() if split.test else [], corpus.labels)
    announce_skew(corpus, config)
    model, metrics = _fit_and_score(corpus, config, recorder, method)
    cut = int(np.sum(corpus.labelled.tokens.lengths > corpus.max_length))
    metrics["data"] = data_counts(split.train, split.holdout, split.test, cut)
    metrics |= {"task": corpus.task.name, "reading": split.train.note} | (facts or {})
    metrics["vectors"] = {
        "source": vectors.source,
        "revision": vectors.revision,
        "whole_word_coverage": float(vectors.whole.mean()),
        "note": vectors.note,
    }
    if teaching := corpus.teaching:
        metrics["teacher"] = teaching.report | {"may_know_holdout": teaching.may_know_holdout}
    compares = config.baseline and config.model != BASELINE
    if compares and _has_time(baseline_seconds(corpus, config), "baseline", config, recorder):
        metrics |= _baseline(corpus, config, recorder)
    recorder.finish(metrics)
    return model, metrics


def calibrated_fit(
    corpus: Corpus, config: Config, recorder: Recorder, method: Method | None = None
) -> Calibrated:
    if config.kind.uses_tensorflow:
        start_tensorflow()
    fitted = (method or partial(resolve_name(config.kind.method), corpus, config))(recorder)
    fitted = fitted._replace(model=fitted.model.as_stored())  # the final pass needs the memory
    holdout = on_holdout(Classifier(fitted.model), corpus)
    seconds = fitted.final_seconds + (corpus.teaching.seconds if corpus.teaching else 0)
    is_wanted = config.final_pass and fitted.final_pass
    if not (is_wanted and _has_time(seconds, "final pass", config, recorder)):
        fitted, seconds = fitted._replace(final_pass=None), 0

    folds, own_folds = fitted.cross_validation, None
    if not (
        folds
        and _suits_cross_validation(corpus, config)
        and _has_time(seconds + folds.seconds, "cross-validation", config, recorder)
    ):
        confidence = fit_confidence(corpus, config, holdout)
    elif folds.uses_proxy:
        confidence = fit_confidence_by_proxy(corpus, config, holdout, folds.run())
    else:
        log.info("Cross-validating %s, since its holdout is small", config.model)
        own_folds = folds.run()
        confidence = fit_confidence(corpus, config, own_folds)
    return Calibrated(replace(fitted.model, confidence=confidence), holdout, own_folds, fitted)


def _suits_cross_validation(corpus: Corpus, config: Config) -> bool:
    """Folds mix the holdout with the training rows, which is right only if the two are alike.

    They are not if the user chose the holdout, by a date or as `validation`, or wants it kept
    apart. And after `--from`, the earlier model knows the rows of every fold.
    """
    is_chosen = config.date_column or corpus.split.validation_source or not config.final_pass
    has_few_rows = len(corpus.labelled) + len(corpus.split.holdout) <= FEW_ROWS
    return config.cross_validate and has_few_rows and not (is_chosen or corpus.start)


def _fit_and_score(
    corpus: Corpus, config: Config, recorder: Recorder, method: Method | None = None
) -> tuple[bytes, Metrics]:
    twice = bool(corpus.teaching and corpus.teaching.may_know_holdout)
    with recorder.clock.shortened(0.5 if twice else 1, config):
        result = unaware = calibrated_fit(corpus, config, recorder, method)
    if twice:
        log.info(
            "The teacher may have trained on the holdout, so a model without it is scored there"
        )
        untaught = corpus.with_teaching(None)
        unaware = calibrated_fit(
            untaught,
            untaught.config_for_rows(config, len(untaught.train)),
            recorder.beside("untaught", config),
        )
    probabilities = corpus.task.probabilities(
        unaware.model.confidence.scaled(unaware.holdout.scores)
    )
    metrics = scored("holdout", corpus.holdout, probabilities, Classifier(unaware.model), recorder)
    if unaware.folds:
        metrics["cross_validated"] = _cross_validated(corpus, unaware.folds, unaware.model)

    has_final_pass = bool(result.fitted.final_pass)
    if has_final_pass or unaware is not result:
        recorder.write_model(unaware.model, BEFORE_FINAL_PASS)
    confidence = result.model.confidence
    if twice:  # its own answers on the holdout would promise too much
        fair = rescaled_like(corpus, result.holdout, unaware.folds or unaware.holdout)
        confidence = fit_confidence(corpus, config, fair)
    content = replace(result.final_model(), confidence=confidence).to_bytes()
    if config.max_size and len(content) > config.max_size:
        raise too_small(config, len(content))
    recorder.write(MODEL_FILE, lambda file: file.write_bytes(content))
    stored = Classifier(SavedModel.from_bytes(content))
    if test := corpus.test:
        log.info("Scoring %s on %s test rows", config.model, f"{len(test):,}")
        metrics |= scored("test", test, probabilities_of(stored, test.tokens), stored, recorder)
    if config.max_size:
        metrics["texts_a_second"] = _speed(stored, corpus.split.train.texts[:_TEXTS_TIMED])
    facts = {"train_rows": len(corpus.labelled), "final_pass": has_final_pass}
    return content, metrics | facts | {"model_bytes": len(content)} | result.fitted.progress


def _cross_validated(corpus: Corpus, folds: HeldOut, model: SavedModel) -> Scores:
    labels = (corpus.split.train + corpus.split.holdout).take(folds.rows).labels
    probabilities = corpus.task.probabilities(model.confidence.scaled(folds.scores))
    return corpus.task.evaluate(labels, probabilities, corpus.labels, model.confidence)


def _has_time(seconds: float, work: str, config: Config, recorder: Recorder) -> bool:
    if not (has_time := recorder.clock.allows(seconds, config)):
        log.warning("The time limit leaves no time for the %s.", work)
    return has_time


def _speed(model: Classifier, texts: list[str]) -> float:
    model.predict(texts[:1])  # the first call unpacks the model
    started = time.perf_counter()
    model.predict(texts)
    return float(f"{len(texts) / (time.perf_counter() - started):.2g}")


def scored(
    split: str,
    examples: Examples,
    probabilities: Floats,
    model: Classifier,
    recorder: Recorder,
) -> Metrics:
    confidence = model.saved.confidence
    if recorder.path:
        in_scope = evidence_of(model, examples.tokens, probabilities).within(confidence.scope)
        found = zip(records(examples, probabilities, confidence), in_scope, strict=True)
        lines = (record if is_in else record | {"in_scope": False} for record, is_in in found)
        recorder.write_lines(f"{split}.jsonl", lines)
    rows = examples.rows
    recorder.answers[split] = rows.task.answers(probabilities, examples.classes, confidence)
    scores = rows.task.evaluate(rows.labels, probabilities, examples.classes, confidence)
    return {f"{split}_{name}": value for name, value in scores.items()}


def records(
    examples: Examples, probabilities: Floats, confidence: Confidence
) -> Iterator[dict[str, Any]]:
    rows = examples.rows
    found = rows.task.records(rows.labels, probabilities, examples.classes, confidence)
    ids = [{"id": each} for each in rows.extras.get("id", ())] or [{}] * len(rows)
    return (
        own | {"text": text} | record
        for own, text, record in zip(ids, rows.texts, found, strict=True)
    )


def _baseline(corpus: Corpus, config: Config, of_model: Recorder) -> Metrics:
    """The scores of `--model tfidf-linear` on these rows, and the interval of the model's lead."""
    settings = config.model_dump(include=_SHARED_WITH_BASELINE)
    # Without a test split, nothing would score the final pass.
    settings |= {"model": BASELINE, "final_pass": config.final_pass and bool(corpus.split.test)}
    recorder = of_model.beside("baseline", config)
    same_rows = corpus.with_teaching(None).with_settings(settings)
    _, metrics = _fit_and_score(same_rows, same_rows.config, recorder)
    kept = (*MEASURES, "precision_at_1", "precision_at_5", "calibration_error", "model_bytes")
    split = "test" if corpus.split.test else "holdout"
    each = getattr(corpus.split, split).labels, of_model.answers[split], recorder.answers[split]
    _, *interval = paired_difference(*(map(corpus.task.names, labels) for labels in each))
    scores = {key: x for key, x in metrics.items() if key.removesuffix("_interval").endswith(kept)}
    return {"baseline": scores, "lead_interval": interval}
