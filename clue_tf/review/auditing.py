"""Finding the labels that are likely to be wrong."""

import logging
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clue_tf.datasets.digests import digests
from clue_tf.datasets.sources import Source
from clue_tf.encoders.frozen import unit_means
from clue_tf.errors import OfflineError
from clue_tf.linear.probe import fit_probe
from clue_tf.methods.cross_validation import out_of_fold
from clue_tf.methods.linear_path import character_path, linear_scores, mixing_factors
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.encoder_choice import frozen_minutes, suited_encoder
from clue_tf.preparation.examples import Examples
from clue_tf.tasks import Task
from clue_tf.tasks.partial_label import known_among
from clue_tf.text.sequences import Floats, Integers

log = logging.getLogger(__name__)

_ALLOWED_MINUTES = 5
_SUSPECT = 0.97  # the score from which a row is left out of the second round's fits
_LEAST_OVERLAP, _FEWEST_CONFUSED = 0.05, 3


class Audit(NamedTuple):
    """What `audit` returns."""

    rows: pd.DataFrame  # id, text, label, suggested and score; the likeliest to be wrong first
    conflicts: pd.DataFrame  # text, ids and labels of each repeated text whose labels differ
    overlaps: pd.DataFrame  # label, other, rows and share of each often confused pair of classes


def audit(source: Source, **settings: Any) -> Audit:
    """Do what `clue-tf audit` does. `settings` say how to read the source, as for `train`."""
    corpus = Corpus.read(source, None, {"id_column": "", "use_unlabelled": False} | settings)
    corpus = corpus.with_settings(corpus.settings, with_test=False).with_holdout()
    examples, means = corpus.train, _means(corpus)
    seed = corpus.config.seed
    # Wrong labels mislead the fits, so a second round does without the likeliest of them.
    scores = _out_of_fold(corpus, means, np.ones(len(examples), bool), seed)
    is_trusted = ~(_doubts(_calibrated(scores, examples)[0], examples) >= _SUSPECT)
    again = _out_of_fold(corpus, means, is_trusted, seed + 1)
    probabilities, suggested = _calibrated(np.where(np.isnan(again), scores, again), examples)

    rows = examples.rows
    table = pd.DataFrame({"id": rows.extras["id"], "text": rows.texts, "label": rows.labels})
    table["suggested"] = pd.Series(suggested, dtype=object)
    table["score"] = _doubts(probabilities, examples)
    worst_first = table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    return Audit(worst_first, _conflicts(table, rows.task), _overlaps(examples, suggested))


def _means(corpus: Corpus) -> Floats | None:
    if corpus.settings.get("encoder", "auto") == "auto":
        try:
            corpus, _ = suited_encoder(corpus)
        except OfflineError as error:
            log.warning("Auditing by n-grams alone, since no encoder is at hand. %s", error)
            return None
        if (minutes := frozen_minutes(corpus)) > _ALLOWED_MINUTES:
            advice = f"--encoder {corpus.config.encoder} would take about {minutes:.0f} minutes."
            log.info("Auditing by n-grams alone, since the texts are many or long. %s", advice)
            return None
    if not corpus.config.is_pretrained:
        return None
    log.info("Encoding the texts with %s", corpus.config.encoder)
    return unit_means(corpus.checkpoint, corpus.pieces(corpus.train.tokens).inputs["pieces"])


def _out_of_fold(corpus: Corpus, means: Floats | None, is_trusted: np.ndarray, seed: int) -> Floats:
    """Each row's scores from fits without its text. NaN for a row that every fit needs."""
    examples, task = corpus.train, corpus.task

    def scores(fitted: Integers, scored: Integers) -> list[Floats]:
        if examples.indicators[trusted := fitted[is_trusted[fitted]]].sum(axis=0).all():
            fitted = trusted  # unless a whole class would go
        train, tokens = examples.take(fitted), examples.tokens.take(scored)
        found = [linear_scores(character_path(train, corpus, corpus.config), tokens, corpus)]
        if means is not None:
            kernel, bias = fit_probe(means[fitted], train)
            found.append(means[scored] @ kernel + bias)
        return found

    log.info("Scoring each row by models that were fitted without it")
    numbers, *parts = out_of_fold(examples, scores, seed)
    factors = (
        (1.0,)
        if means is None
        else mixing_factors(parts[0], parts[1], task, examples.targets[numbers], task.measure)
    )
    every = np.full((len(examples), len(corpus.labels)), np.nan, np.float32)
    every[numbers] = sum(factor * part for factor, part in zip(factors, parts, strict=True))
    return every


def _calibrated(scores: Floats, examples: Examples) -> tuple[Floats, list[Any]]:
    """The probabilities and the answers, which are NaN and None where there are no scores."""
    task, scored = examples.rows.task, np.flatnonzero(~np.isnan(scores[:, 0]))
    confidence = task.confidence(
        scores[scored], examples.targets[scored], rescale=True, measure=task.measure
    )
    probabilities = task.probabilities(confidence.scaled(scores))
    answers = task.answers(probabilities, examples.classes, confidence)
    return probabilities, [
        None if np.isnan(row[0]) else each for row, each in zip(scores, answers, strict=True)
    ]


def _doubts(probabilities: Floats, examples: Examples) -> Floats:
    """How sure the models are that some class is wrongly given or wrongly missing."""
    gaps = np.abs(probabilities - examples.indicators.toarray())
    if examples.known is not None:
        gaps *= examples.known.mask
    return gaps.max(axis=1)


def _conflicts(table: pd.DataFrame, task: Task) -> pd.DataFrame:
    texts = digests(table["text"].tolist())
    differ = table["label"].groupby(texts).transform("nunique") > 1
    found = [
        (rows["text"].iloc[0], [*rows["id"]], [*rows["label"]])
        for _, rows in table[differ].groupby(texts[differ], sort=False)
        if task.disagree(rows["label"])
    ]
    return pd.DataFrame(found, columns=["text", "ids", "labels"])


def _overlaps(examples: Examples, suggested: list[Any]) -> pd.DataFrame:
    rows, confused = examples.rows, Counter[tuple[str, ...]]()
    for label, answer in zip(rows.labels, suggested, strict=True):
        if answer is not None:
            names = rows.task.names(label)
            true, given = set(names), known_among(rows.task.names(answer), names)
            confused.update(tuple(sorted((a, b))) for a in true - given for b in given - true)
    sizes = rows.task.class_counts(rows.labels)
    found = [
        (*pair, n, n / sum(sizes[name] for name in pair)) for pair, n in sorted(confused.items())
    ]
    table = pd.DataFrame(found, columns=["label", "other", "rows", "share"])
    table = table[(table["share"] >= _LEAST_OVERLAP) & (table["rows"] >= _FEWEST_CONFUSED)]
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)
