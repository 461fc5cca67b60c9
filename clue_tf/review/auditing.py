"""Finding the labels that are likely to be wrong."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clue_tf.datasets.digests import digests
from clue_tf.datasets.sources import Source
from clue_tf.learners.frozen_encoder import FrozenEncoder
from clue_tf.learners.learner import Learner
from clue_tf.learners.linear_paths import CharacterPath
from clue_tf.model_kinds import BUILT_IN_ENCODERS, QUICK_MODEL
from clue_tf.plan.encoder_choice import encoder_for_audit
from clue_tf.plan.plan import Settings
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.progress import progress
from clue_tf.recipes import ENCODER_LENGTH, NGRAM_LENGTH
from clue_tf.runs.recorder import Recorder
from clue_tf.settings import FrozenEncoderSettings, NgramSettings
from clue_tf.tasks import Task
from clue_tf.tasks.partial_label import known_among
from clue_tf.text.sequences import Floats, Integers
from clue_tf.training.combining import mixing_factors, weighted_sum
from clue_tf.training.cross_validation import out_of_fold
from clue_tf.training.planning import full_request, profile_for, read_corpus

log = logging.getLogger(__name__)

_SUSPECT = 0.97  # the score from which a row is left out of the second round's fits
# Two classes overlap if at least this share of their rows, and this many, are confused.
_LEAST_OVERLAP = 0.05
_FEWEST_CONFUSED = 3


class Audit(NamedTuple):
    """What `audit` returns."""

    rows: pd.DataFrame  # id, text, label, suggested and score; the likeliest to be wrong first
    conflicts: pd.DataFrame  # text, ids and labels of each repeated text whose labels differ
    overlaps: pd.DataFrame  # label, other, rows and share of each often confused pair of classes


def audit(source: Source, **settings: Any) -> Audit:
    """Find the rows whose labels are likeliest to be wrong, as `clue-tf audit` does.

    Args:
        source: Any source that `train` takes.
        **settings: How to read the source, as for `train`, and the `encoder` and the `seed`.

    Returns:
        The rows with the likeliest mistakes first, the repeated texts whose labels differ, and
        the pairs of classes that are often confused.
    """
    request = full_request({"id_column": "", "use_unlabelled": False} | settings)
    corpus, seed = read_corpus(source, request), request.get("seed", 0)
    learners = _learners(corpus, request, seed)
    examples = corpus.labelled + corpus.holdout
    log.info("Scoring each row by models that were fitted without it")
    with progress("Scoring the rows", 2 * len(examples)) as advance:
        # Wrong labels mislead the fits, so a second round does without the likeliest of them.
        scores = _out_of_fold(learners, examples, np.ones(len(examples), bool), seed, advance)
        doubts = _doubts(_calibrated(scores, examples)[0], examples)
        is_trusted = np.isnan(doubts) | (doubts < _SUSPECT)
        again = _out_of_fold(learners, examples, is_trusted, seed + 1, advance)
    probabilities, suggested = _calibrated(np.where(np.isnan(again), scores, again), examples)

    rows = examples.rows
    table = pd.DataFrame({"id": rows.extras["id"], "text": rows.texts, "label": rows.labels})
    table["suggested"] = pd.Series(suggested, dtype=object)
    table["score"] = _doubts(probabilities, examples)
    worst_first = table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    return Audit(worst_first, _conflicts(table, rows.task), _overlaps(examples, suggested))


def _learners(corpus: Corpus, request: Settings, seed: int) -> list[Learner[Any]]:
    """An SVM over characters and, where an encoder is affordable, a probe of it."""
    learners: list[Learner[Any]] = [CharacterPath(corpus, NgramSettings(seed=seed))]
    encoder = request.get("encoder", "auto")
    if encoder == "auto":
        profile = profile_for(corpus, request | {"model": QUICK_MODEL, "effort": "quick"})
        encoder, reason = encoder_for_audit(profile)
        log.info("%s", reason)
    if encoder and encoder not in BUILT_IN_ENCODERS:
        corpus = corpus.with_encoder(encoder, request.get("max_length") or ENCODER_LENGTH)
        learners.append(FrozenEncoder(corpus, FrozenEncoderSettings()))
    return learners


def _out_of_fold(
    learners: list[Learner[Any]],
    examples: Examples,
    is_trusted: np.ndarray,
    seed: int,
    advance: Callable[[int], None],
) -> Floats:
    """Each row's scores from fits without its text. NaN for a row that every fit needs."""

    def scores(fitted: Integers, scored: Integers) -> list[Floats]:
        trusted = fitted[is_trusted[fitted]]
        has_every_class = examples.indicators[trusted].sum(axis=0).all()
        rows = examples.take(trusted if has_every_class else fitted)
        tokens = examples.tokens.take(scored).cut(NGRAM_LENGTH)
        scorers = (learner.fold(rows, Recorder()) for learner in learners)
        found = [scorer(tokens) for scorer in scorers if scorer]
        advance(len(scored))
        return found

    task = examples.rows.task
    numbers, *parts = out_of_fold(examples, scores, seed)
    factors = mixing_factors(parts, task, examples.targets[numbers], task.measure)
    every = np.full((len(examples), len(examples.classes)), np.nan, np.float32)
    every[numbers] = weighted_sum(parts, factors)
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
