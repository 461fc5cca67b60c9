"""Training the best model that the settings leave open, with a teacher where one helps."""

import logging
from pkgutil import resolve_name
from typing import Any

from clue_tf.errors import BudgetError
from clue_tf.methods.saving import Trial
from clue_tf.metrics import MEASURES
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, raw_scores
from clue_tf.startup import start_tensorflow
from clue_tf.training import trainer
from clue_tf.training.candidates import candidates, check_one_fits, is_whole_encoder
from clue_tf.training.teachers import with_teacher

log = logging.getLogger(__name__)

_SHORTEST_TRIAL = 20  # seconds, for a network
_GAIN_OF_FINISHING = 0.05  # a full fit lowers a short trial's loss by at least about this share


def train_best(corpus: Corpus, recorder: Recorder) -> tuple[bytes, trainer.Metrics]:
    """Return the model file and its metrics."""
    each = candidates(corpus)
    check_one_fits(each)  # before the minutes that a teacher takes
    corpus = with_teacher(corpus, recorder, is_wanted=not is_whole_encoder(each[-1]))
    if corpus.teaching:
        # A teacher that nobody asked for may do harm, so the sums are also tried without it.
        is_automatic = corpus.config.teacher == "auto"
        untaught = [one for one in each if is_automatic and not one.config.kind.uses_tensorflow]
        each = untaught + candidates(corpus)
    # A checkpoint is of the model that won then, whatever the trials would say now.
    each = [one for one in each if recorder.can_go_on_with(one.config)] or each
    chosen, finish, facts = each[0], None, {}
    if len(each) > 1:
        chosen, trial, scores = _best_trial(each, recorder)
        finish, facts = trial.finish, {"candidates": scores}
        log.info("Chose %s", scores[0]["model"])
    chosen.warn_of_unused_rows()
    if recorder.callbacks and not chosen.config.kind.uses_tensorflow:
        model = chosen.config.model
        log.warning("The callbacks are not called, since Keras does not fit this %s.", model)
    return trainer.train(chosen, chosen.config, recorder, finish, facts)


def _best_trial(
    corpora: list[Corpus], recorder: Recorder
) -> tuple[Corpus, Trial, list[dict[str, Any]]]:
    """Also returns each one's figures, the best first."""
    best, refusals, has_teacher = None, [], any(corpus.teaching for corpus in corpora)
    ranked: list[tuple[tuple[float, float], dict[str, Any]]] = []
    for tried, corpus in enumerate(corpora):
        # The winner's whole fit needs about as long as two trials.
        own = recorder.part(corpus.config, 1 / (len(corpora) - tried + 2))
        seconds = _SHORTEST_TRIAL * corpus.config.kind.uses_tensorflow
        if best and not own.clock.allows(seconds, corpus.config):
            log.warning("The time limit leaves no time to try %s.", _name(corpus))
            continue
        name = _name(corpus) + " without the teacher" * (has_teacher and not corpus.teaching)
        log.info("Trying %s", name)
        if corpus.config.kind.uses_tensorflow:
            start_tensorflow()
        try:
            trial = resolve_name(corpus.config.kind.trial)(corpus, corpus.config, own)
        except BudgetError as error:
            refusals.append(error)
            continue
        loss, figures = _scored(trial, corpus)
        if all(loss < other for other, _ in ranked):
            best = corpus, trial
        ranked.append((loss, {"model": name} | figures))
    if not best:
        raise min(refusals, key=lambda error: error.smallest)
    return *best, [figures for _, figures in sorted(ranked, key=lambda each: each[0])]


def _scored(trial: Trial, corpus: Corpus) -> tuple[tuple[float, float], dict[str, float]]:
    """The loss tells close models apart on a small holdout, where accuracy is mostly chance."""
    task, holdout, select_by = corpus.task, corpus.holdout, corpus.config.select_by
    scores = raw_scores(Classifier(trial.model.as_stored()), holdout.tokens)
    score = task.quality(select_by, scores, holdout.targets)
    _, loss = task.calibration(scores, holdout.targets)
    log.info("Its trial: holdout %s %.1f%%, loss %.4f", MEASURES[select_by], 100 * score, loss)
    expected = loss if trial.is_whole else (1 - _GAIN_OF_FINISHING) * loss
    figures = {f"holdout_{select_by}": score, "holdout_loss": loss}
    return (-score * (select_by == "macro_f1"), expected), figures


def _name(corpus: Corpus) -> str:
    config = corpus.config
    return f"{config.model} with {config.encoder}" if config.kind.network else config.model
