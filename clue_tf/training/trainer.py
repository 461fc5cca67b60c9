"""The one training path: fit a model, calibrate it on the holdout, and score it as stored."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from clue_tf.confidence import Confidence
from clue_tf.config import Config
from clue_tf.metrics import MEASURES, warn_of_unseen
from clue_tf.model_file.saved_model import MODEL_FILE, SavedModel
from clue_tf.model_kinds import BASELINE
from clue_tf.preparation.checks import data_counts
from clue_tf.preparation.corpus import Corpus, Examples
from clue_tf.runs.finished import BEFORE_FINAL_PASS
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, probabilities_of, raw_scores
from clue_tf.startup import start_tensorflow
from clue_tf.text.sequences import Floats

log = logging.getLogger(__name__)

Metrics = dict[str, Any]


def train(corpus: Corpus, config: Config, recorder: Recorder) -> tuple[bytes, Metrics]:
    """Return the model file that `config` describes, and its metrics."""
    vectors, split = corpus.vectors(config), corpus.split
    warn_of_unseen(split.test.distinct_labels() if split.test else [], corpus.labels)
    model, metrics = _fit_and_score(corpus, config, recorder)
    cut = int(np.sum(corpus.train.tokens.lengths > corpus.max_length))
    metrics["data"] = data_counts(split.train + split.holdout, split.test, cut)
    metrics |= {"task": corpus.task.name, "reading": split.train.note}
    metrics["vectors"] = {
        "source": vectors.source,
        "revision": vectors.revision,
        "whole_word_coverage": float(vectors.whole.mean()),
        "note": vectors.note,
    }
    if config.baseline and config.model != BASELINE:
        metrics["baseline"] = _baseline(corpus, config)
    recorder.finish(metrics)
    return model, metrics


def _fit_and_score(corpus: Corpus, config: Config, recorder: Recorder) -> tuple[bytes, Metrics]:
    if config.kind.uses_tensorflow:
        start_tensorflow()
    model, progress, final_pass = resolve_name(config.kind.method)(corpus, config, recorder)

    model, holdout, task = model.as_stored(), corpus.holdout, corpus.task
    scores = raw_scores(Classifier(model), holdout.tokens)
    confidence = task.confidence(
        scores, holdout.targets, rescale=config.calibrate, measure=config.select_by
    )
    probabilities = task.probabilities(confidence.scaled(scores))
    metrics = scored("holdout", holdout, probabilities, confidence, recorder)

    if has_final_pass := bool(config.final_pass and final_pass):
        log.info("Final pass of %s over the training and holdout rows", config.model)
        recorder.write_model(replace(model, confidence=confidence), BEFORE_FINAL_PASS)
        model = final_pass(model)
    content = replace(model, confidence=confidence).to_bytes()
    recorder.write(MODEL_FILE, lambda file: file.write_bytes(content))
    if test := corpus.test:
        log.info("Scoring %s on %s test rows", config.model, f"{len(test):,}")
        stored = Classifier(SavedModel.from_bytes(content))
        metrics |= scored("test", test, probabilities_of(stored, test.tokens), confidence, recorder)
    facts = {"train_rows": len(corpus.train), "final_pass": has_final_pass}
    return content, metrics | facts | {"model_bytes": len(content)} | progress


def scored(
    split: str,
    examples: Examples,
    probabilities: Floats,
    confidence: Confidence,
    recorder: Recorder,
) -> Metrics:
    recorder.write_lines(f"{split}.jsonl", records(examples, probabilities, confidence))
    rows = examples.rows
    scores = rows.task.evaluate(rows.labels, probabilities, examples.classes, confidence)
    return {f"{split}_{name}": value for name, value in scores.items()}


def records(
    examples: Examples, probabilities: Floats, confidence: Confidence
) -> Iterator[dict[str, Any]]:
    rows = examples.rows
    found = rows.task.records(rows.labels, probabilities, examples.classes, confidence)
    return ({"text": text} | record for text, record in zip(rows.texts, found, strict=True))


def _baseline(corpus: Corpus, config: Config) -> Metrics:
    """The scores of tf-idf with an SVM, as `--model tfidf-linear` gives them on these rows."""
    settings = config.model_dump(include={"seed", "class_weight", "select_by", "tokenizer_version"})
    # Without a test split, nothing would score the final pass.
    settings |= {"model": BASELINE, "final_pass": config.final_pass and bool(corpus.split.test)}
    same_rows = corpus.with_settings(settings)
    _, metrics = _fit_and_score(same_rows, same_rows.config, Recorder())
    kept = (*MEASURES, "precision_at_1", "precision_at_5", "calibration_error", "model_bytes")
    return {key: value for key, value in metrics.items() if key.endswith(kept)}
