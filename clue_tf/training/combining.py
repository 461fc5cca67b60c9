"""Combining a model's parts, by finding the factor for each one's scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clue_tf.learners.learner import Learner
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.plan import thresholds
from clue_tf.runtime.classifier import Classifier
from clue_tf.tasks import Targets, Task
from clue_tf.text.sequences import Floats
from clue_tf.training.cross_validation import Folds, HeldOut

_SHARES = np.linspace(0.05, 0.95, 19).tolist()


class Combined(NamedTuple):
    """A model, and its scores for rows that it did not train on."""

    model: SavedModel
    holdout: HeldOut
    folds: HeldOut | None = None
    folds_are_proxies: bool = False  # whether a simpler model was fitted to them

    @property
    def own_folds(self) -> HeldOut | None:
        return None if self.folds_are_proxies else self.folds


def combine(
    learners: Sequence[Learner[Any]], parts: Sequence[Part], folds: Folds | None, select_by: str
) -> Combined:
    """The folds choose the factors if they scored every part, and otherwise the holdout does."""
    first = learners[0]
    task, holdout = first.corpus.task, first.corpus.holdout
    on_holdout = [first.scores(part, holdout.tokens) for part in parts]
    if folds and len(folds.scores) == len(parts):
        of_folds = mixing_factors(folds.scores, task, folds.targets, select_by)
        factors = [*of_folds]
        for number, learner in enumerate(learners):
            if learner.folds_are_proxies and len(parts) > 1:
                # The part takes its proxy's share, although its scores have another scale.
                own, _ = task.calibration(on_holdout[number], holdout.targets)
                of_proxy, _ = task.calibration(folds.scores[number], folds.targets)
                factors[number] *= own / of_proxy
    else:
        factors = mixing_factors(on_holdout, task, holdout.targets, select_by)
        of_folds = mixing_factors(folds.scores, task, folds.targets, select_by) if folds else []

    factors = [round(factor, 4) for factor in factors]
    model = first.saved(*(replace(part, factor=x) for part, x in zip(parts, factors, strict=True)))
    holdout_scores = weighted_sum(on_holdout, factors)
    combined = Combined(model, HeldOut.of_holdout(holdout_scores, Classifier(model), first.corpus))
    if not folds:
        return combined
    return combined._replace(
        folds=HeldOut(folds.rows, weighted_sum(folds.scores, of_folds), folds.known),
        folds_are_proxies=any(learner.folds_are_proxies for learner in learners),
    )


def earns_its_place(
    learners: Sequence[Learner[Any]], parts: Sequence[Part], select_by: str
) -> bool:
    """Whether the last part is needed, or else lowers the holdout's loss by enough to be kept."""
    if not learners[-1].is_optional:
        return True
    first = learners[0]
    task, holdout = first.corpus.task, first.corpus.holdout
    scores = [first.scores(part, holdout.tokens) for part in parts]

    def loss(mixed: list[Floats]) -> float:
        factors = mixing_factors(mixed, task, holdout.targets, select_by)
        return task.calibration(weighted_sum(mixed, factors), holdout.targets)[1]

    return loss(scores) <= (1 - thresholds.GAIN_OF_AN_OPTIONAL_PART) * loss(scores[:-1])


def mixing_factors(
    scores: Sequence[Floats], task: Task, targets: Targets, select_by: str
) -> list[float]:
    """What to multiply each part's scores by. Each is mixed with the sum of those before it."""
    factors = [1.0]
    for own in scores[1:]:
        earlier = weighted_sum(scores[: len(factors)], factors)
        of_earlier, of_own = _factors_of_two(earlier, own, task, targets, select_by)
        factors = [*(of_earlier * factor for factor in factors), of_own]
    return factors


def weighted_sum(scores: Sequence[Floats], factors: Sequence[float]) -> Floats:
    terms = [factor * each for factor, each in zip(factors, scores, strict=True)]
    return sum(terms[1:], terms[0])


def _factors_of_two(
    first: Floats, second: Floats, task: Task, targets: Targets, select_by: str
) -> tuple[float, float]:
    of_first, of_second = (task.calibration(each, targets)[0] for each in (first, second))

    def factors(share: float) -> tuple[float, float]:
        return share * of_first, (1 - share) * of_second

    def loss(share: float) -> tuple[float, float]:
        scores = weighted_sum((first, second), factors(share))
        f1 = task.quality(select_by, scores, targets) if select_by == "macro_f1" else 0
        # This prior keeps the shares about equal where the rows are few.
        prior = np.log(share * (1 - share)) * 2 / len(first)
        return -f1, task.calibration(scores, targets)[1] - prior

    return factors(min(_SHARES, key=loss))
