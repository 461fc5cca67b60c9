"""Scoring a model on a split, and keeping each row's answer in the run folder."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from clue_tf.confidence import Confidence
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, evidence_of, load, probabilities_of
from clue_tf.tasks.out_of_scope import evaluated
from clue_tf.text.features import features_of
from clue_tf.text.sequences import Floats
from clue_tf.training.combining import Combined

Metrics = dict[str, Any]

_TEXTS_TIMED = 500


class Scored(NamedTuple):
    metrics: Metrics  # whose keys begin with the split's name
    answers: list[Any]


def score_holdout(fitted: Combined, corpus: Corpus, recorder: Recorder) -> Scored:
    probabilities = corpus.task.probabilities(fitted.model.confidence.scaled(fitted.holdout.scores))
    return score("holdout", corpus.holdout, probabilities, Classifier(fitted.model), recorder)


def score_test(model: Classifier, test: Examples, recorder: Recorder) -> Scored:
    return score("test", test, probabilities_of(model, test.tokens), model, recorder)


def score_folds(fitted: Combined, corpus: Corpus) -> Metrics:
    """Empty unless the model itself was cross-validated."""
    if not (folds := fitted.own_folds):
        return {}
    task, confidence = corpus.task, fitted.model.confidence
    labels = (corpus.split.train + corpus.split.holdout).take(folds.rows).labels
    probabilities = task.probabilities(confidence.scaled(folds.scores))
    return {"cross_validated": task.evaluate(labels, probabilities, corpus.labels, confidence)}


def score(
    split: str, examples: Examples, probabilities: Floats, model: Classifier, recorder: Recorder
) -> Scored:
    confidence, rows = model.saved.confidence, examples.rows
    in_scope = evidence_of(model, examples.tokens, probabilities).within(confidence.scope)
    deciding = probabilities, examples.classes, confidence
    no_class = rows.columns.out_of_scope_label
    scores, answers = evaluated(rows.task, rows.labels, deciding, no_class, ~in_scope)

    def line(record: dict[str, Any], is_in_scope: bool) -> dict[str, Any]:
        as_flagged = {"predicted": no_class} if "out_of_scope" in scores else {}
        return record if is_in_scope else record | {"in_scope": False} | as_flagged

    if recorder.path:
        lines = map(line, records(examples, probabilities, confidence), in_scope)
        recorder.write_lines(f"{split}.jsonl", lines)
    return Scored({f"{split}_{name}": value for name, value in scores.items()}, answers)


def records(
    examples: Examples, probabilities: Floats, confidence: Confidence
) -> Iterator[dict[str, Any]]:
    rows = examples.rows
    found = rows.task.records(rows.labels, probabilities, examples.classes, confidence)
    for row, record in enumerate(found):
        identity = {role: rows.extras[role][row] for role in ("id", "row") if role in rows.extras}
        text = rows.texts[row]
        features = {"features": features_of(text)} if features_of(text) else {}
        yield identity | {"text": text} | features | record


def speed(content: bytes, texts: list[str]) -> float:
    """How many of these texts the stored model classifies in a second."""
    model, texts = load(content), texts[:_TEXTS_TIMED]
    started = time.perf_counter()
    model.predict(texts)
    return float(f"{len(texts) / (time.perf_counter() - started):.2g}")
