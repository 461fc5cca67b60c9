"""Scores for labelled rows, each from a model that was fitted without it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clue_tf.datasets.group_splits import group_hashes
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runtime.classifier import known_shares
from clue_tf.runtime.parts import Scorer
from clue_tf.text.sequences import Floats, Integers

FOLDS = 5
_NEVER_SCORED = -1
# With fewer rows to a class, stratified folds flatter a model by up to two points: a class that
# happens to have more rows is both learned better and tested more often.
_ROWS_TO_STRATIFY = 50


class HeldOut(NamedTuple):
    """What a model made of labelled rows that it did not train on."""

    rows: Integers  # row numbers, which count the training rows first and then the holdout
    scores: Floats
    known: Floats  # the share of each text's words that the model knew


class CrossValidation(NamedTuple):
    """How a method cross-validates. The trainer runs it only where the rows are few."""

    run: Callable[[], HeldOut]
    seconds: float  # about how long that takes
    # Whether a simpler model is fitted to the folds, since the real one would take too long.
    uses_proxy: bool


def in_folds(
    corpus: Corpus,
    fit: Callable[[Examples], Scorer],
    max_length: int,
    seconds_a_fit: float,
    *,
    is_proxy: bool = False,
    folds: int = FOLDS,
) -> CrossValidation:
    """The cross-validation of `fit` over the training and holdout rows.

    A teacher has trained on every fold, so the texts that it labelled would leak the answers and
    are left out. The models fitted here then only stand in for a model that has a teacher.
    """

    def run() -> HeldOut:
        examples = corpus.labelled + corpus.holdout

        def scores(fitted: Integers, scored: Integers) -> tuple[Floats, Floats]:
            model, tokens = fit(examples.take(fitted)), examples.tokens.take(scored).cut(max_length)
            return model(tokens), known_shares(model, tokens)

        stratify = len(examples) >= _ROWS_TO_STRATIFY * len(examples.classes)
        return HeldOut(*out_of_fold(examples, scores, corpus.config.seed, folds, stratify))

    return CrossValidation(run, folds * seconds_a_fit, is_proxy or bool(corpus.teaching))


def out_of_fold(
    examples: Examples,
    scores: Callable[[Integers, Integers], Sequence[Floats]],
    seed: int,
    folds: int = FOLDS,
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
