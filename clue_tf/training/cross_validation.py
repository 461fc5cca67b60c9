"""Scores for labelled rows, each from a model that was fitted without it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from clue_tf.datasets.splits import group_hashes
from clue_tf.learners.learner import Learner
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.recipes import NGRAM_LENGTH
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, known_shares
from clue_tf.runtime.parts import Scorer
from clue_tf.tasks import Targets
from clue_tf.text.sequences import Floats, Integers

_NEVER_SCORED = -1
# With fewer rows to a class, stratified folds flatter a model by up to two points: a class that
# happens to have more rows is both learned better and tested more often.
_ROWS_TO_STRATIFY = 50


class HeldOut(NamedTuple):
    """What a model made of labelled rows that it did not train on."""

    rows: Integers  # row numbers, which count the training rows first and then the holdout
    scores: Floats
    known: Floats  # the share of each text's words that the model knew

    @classmethod
    def of_holdout(cls, scores: Floats, model: Classifier, corpus: Corpus) -> "HeldOut":
        known = known_shares(model.scorer, corpus.holdout.tokens.cut(model.saved.max_length))
        return cls(len(corpus.labelled) + np.arange(len(scores)), scores, known)

    def take(self, places: np.ndarray) -> "HeldOut":
        return HeldOut(self.rows[places], self.scores[places], self.known[places])

    def joined(self, other: "HeldOut") -> "HeldOut":
        return HeldOut._make(np.concatenate(both) for both in zip(self, other, strict=True))


class Folds(NamedTuple):
    """The same from cross-validation, with scores for each part that it could fit."""

    rows: Integers
    targets: Targets
    scores: list[Floats]
    known: Floats


class _Together(Scorer):
    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self._scorers = scorers

    def known(self, words: list[str]) -> list[bool]:
        return np.any([scorer.known(words) for scorer in self._scorers], axis=0).tolist()


def cross_validate(
    learners: Sequence[Learner[Any]],
    corpus: Corpus,
    added: list[Examples],
    folds: int,
    recorder: Recorder,
) -> Folds:
    """Score the fair training and holdout rows. Every fold trains on the rest and the `added`."""
    examples = corpus.labelled + corpus.holdout
    fair = np.flatnonzero(is_fair := examples.rows.is_fair)
    if not is_fair.all():
        added, examples = [*added, examples.take(np.flatnonzero(~is_fair))], examples.take(fair)

    def scores(fitted: Integers, scored: Integers) -> list[Floats]:
        rows, tokens = sum(added, examples.take(fitted)), examples.tokens.take(scored)
        tokens = tokens.cut(max(corpus.max_length, NGRAM_LENGTH))
        scorers = [*filter(None, (learner.fold(rows, recorder) for learner in learners))]
        return [known_shares(_Together(scorers), tokens), *(scorer(tokens) for scorer in scorers)]

    stratify = len(examples) >= _ROWS_TO_STRATIFY * len(examples.classes)
    rows, known, *found = out_of_fold(examples, scores, learners[0].settings.seed, folds, stratify)
    return Folds(fair[rows], examples.targets[rows], found, known)


def out_of_fold(
    examples: Examples,
    scores: Callable[[Integers, Integers], Sequence[Floats]],
    seed: int,
    folds: int = 5,
    stratify: bool = True,
) -> list[np.ndarray]:
    """The rows that were scored, then each kind of score that `scores(fitted, scored)` gives."""
    fold_of_row = _folds(examples, seed, folds, stratify)
    parts = []
    for fold in np.unique(fold_of_row[fold_of_row != _NEVER_SCORED]):
        scored = np.flatnonzero(fold_of_row == fold)
        parts.append((scored, *scores(np.flatnonzero(fold_of_row != fold), scored)))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _folds(examples: Examples, seed: int, folds: int, stratify: bool) -> Integers:
    """Each row's fold. The repeats of a text share one, and so do the rows of a group."""
    rows = examples.rows
    hashes = group_hashes(rows, seed)
    group_of_row = np.unique(hashes, return_inverse=True)[1]
    # Dealing the groups out class by class gives each fold its share of every class.
    order = np.lexsort((hashes, rows.strata())) if stratify else np.argsort(hashes, kind="stable")
    first_places = np.unique(group_of_row[order], return_index=True)[1]
    fold_of_row = (np.argsort(np.argsort(first_places)) % folds)[group_of_row]

    # Every fit must know every class, so a class that lies in one fold keeps a group in all fits.
    members = examples.indicators.tocsc()
    for own in np.split(members.indices, members.indptr[1:-1]):
        if len(set(fold_of_row[own].tolist())) == 1:
            fold_of_row[group_of_row == group_of_row[own[0]]] = _NEVER_SCORED
    return fold_of_row
