"""Carrying out a plan: the teacher, the trials of the candidates, the winner, and the baseline."""

import json
import logging
from collections.abc import Iterable

import numpy as np

from clue_tf.comparison import paired_difference
from clue_tf.errors import BudgetError
from clue_tf.metrics import MEASURES, warn_of_unseen
from clue_tf.model_file.saved_model import Weights, model_path
from clue_tf.plan import thresholds
from clue_tf.plan.plan import ModelPlan, Plan
from clue_tf.preparation.checks import data_counts
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, load
from clue_tf.settings import WordTableSettings
from clue_tf.training.distillation import Teacher, named_teacher, teacher_without_holdout
from clue_tf.training.guessing import with_guesses
from clue_tf.training.pipeline import Pipeline, Trained
from clue_tf.training.scoring import Metrics

log = logging.getLogger(__name__)

_SHORTEST_TRIAL_OF_A_NETWORK = 20  # seconds
_OF_BASELINE = (*MEASURES, "precision_at_1", "precision_at_5", "calibration_error")
# These are scores on the holdout, which mean nothing if guesses stand in for it.
_OF_STAND_IN = ("candidates", "network_score", "holdout_clusters")


def carry_out(
    plan: Plan, corpus: Corpus, recorder: Recorder, teacher: Teacher | None = None
) -> tuple[bytes, Metrics]:
    """Return the model file and its metrics. `teacher` is the plan's, if it is at hand already."""
    split = corpus.split
    if split.test:
        warn_of_unseen(split.test.with_out_of_scope_apart().distinct_labels(), corpus.labels)
    if plan.distillation and not teacher:
        check_budget(plan, corpus)  # before the minutes that a teacher takes
    corpus = with_guesses(corpus, plan.guessing)
    teacher = teacher or teacher_of(plan, corpus, recorder)
    pipeline, metrics = _chosen(plan.candidates, corpus, teacher, recorder)
    if recorder.callbacks and not pipeline.plan.uses_tensorflow:
        model = pipeline.plan.name
        log.warning("The callbacks are not called, since Keras does not fit this %s.", model)

    pipeline.calibrator.announce_skew()
    trained = pipeline.run(recorder, plan.baseline.seconds.total if plan.baseline else 0)
    metrics |= trained.metrics | _of_data(pipeline)
    if teacher and pipeline.plan.is_taught:
        metrics["teacher"] = teacher.facts | {"may_know_holdout": bool(pipeline.plan.untaught)}
    if plan.baseline and recorder.clock.allows(plan.baseline.seconds.linear):
        metrics |= _against_baseline(plan.baseline, corpus, trained, recorder)
        if recorder.clock.allows(pipeline.plan.seconds.scoring):
            metrics |= pipeline.comparison(trained.metrics["final_pass"])
    elif plan.baseline:
        log.warning("The time limit leaves no time for the baseline, %s.", plan.baseline.name)
    if not split.has_holdout:
        metrics = {key: value for key, value in metrics.items() if key not in _OF_STAND_IN}
    recorder.finish(metrics)
    return trained.content, metrics


def check_budget(plan: Plan, corpus: Corpus) -> None:
    """Refuse a byte budget that no candidate fits, where that can be told without TensorFlow."""
    refusals = []
    for candidate in plan.candidates:
        if candidate.uses_tensorflow:
            return
        try:
            Pipeline(candidate, corpus)
        except BudgetError as error:
            refusals.append(error)
        else:
            return
    raise min(refusals, key=lambda error: error.smallest)


def teacher_of(plan: Plan, corpus: Corpus, recorder: Recorder) -> Teacher | None:
    """The teacher with its labels. One that the run trains is kept for `--resume`."""
    if not plan.distillation:
        return None
    name, seed = plan.settings["teacher"], plan.settings["seed"]
    corpus = with_guesses(corpus, plan.guessing)
    if final := named_teacher(name, corpus):
        safe, file = teacher_without_holdout(name, corpus), model_path(name)
        first = load(safe) if safe and safe != file else final
        facts = {"file": file.name}
    else:
        assert plan.teacher
        first, final, facts = _trained_teacher(plan.teacher, corpus, recorder)
    teacher = Teacher((first, final), corpus, plan.distillation, seed, recorder)
    teacher.facts |= facts
    return teacher


def _trained_teacher(
    plan: ModelPlan, corpus: Corpus, recorder: Recorder
) -> tuple[Classifier, Classifier, Metrics]:
    def train() -> Weights:
        log.info("Training the teacher")
        own = recorder.beside("teacher", thresholds.TEACHERS_SHARE_OF_TIME)
        trained = Pipeline(plan, corpus).run(own)
        facts = _scores(trained.metrics, [corpus.task.measure])
        facts["encoder"] = trained.before_refit.parts[0].architecture.get("encoder", "lstm")
        files = {"first": trained.before_refit.to_bytes(), "facts": json.dumps(facts).encode()}
        if trained.metrics["final_pass"]:
            files["final"] = trained.content
        return {name: np.frombuffer(content, np.uint8) for name, content in files.items()}

    kept = {name: array.tobytes() for name, array in recorder.kept("teacher", train).items()}
    first = load(kept["first"])
    return first, load(kept["final"]) if "final" in kept else first, json.loads(kept["facts"])


def _chosen(
    candidates: list[ModelPlan], corpus: Corpus, teacher: Teacher | None, recorder: Recorder
) -> tuple[Pipeline, Metrics]:
    """The candidate with the best trial. A resumed run keeps the one that won before."""
    if len(candidates) == 1:
        return Pipeline(candidates[0], corpus, teacher), {}
    winner = None

    def compare() -> Weights:
        nonlocal winner
        winner, figures = _best_trial(candidates, corpus, teacher, recorder)
        number = candidates.index(winner.plan)
        return {"winner": np.array(number), "figures": np.array(json.dumps(figures))}

    kept = recorder.kept("trials", compare)
    figures = json.loads(str(kept["figures"]))
    log.info("Chose %s", figures[0]["model"])
    if not winner:
        number = int(kept["winner"])
        winner = Pipeline(candidates[number], corpus, teacher)
        if not winner.has_short_trial:  # its trial was its whole fit, and is read from disk
            winner.trial(recorder.beside(f"trial {number}"))
    return winner, {"candidates": figures}


def _best_trial(
    candidates: list[ModelPlan], corpus: Corpus, teacher: Teacher | None, recorder: Recorder
) -> tuple[Pipeline, list[Metrics]]:
    """Also returns each trial's figures, the best first."""
    best, refusals = None, []
    ranked: list[tuple[tuple[float, float], Metrics]] = []
    for tried, candidate in enumerate(candidates):
        name = candidate.name
        if teacher and not candidate.is_taught:
            name += " without the teacher"
        # The winner's whole fit needs about as long as two trials.
        own = recorder.beside(f"trial {tried}", 1 / (len(candidates) - tried + 2))
        seconds = _SHORTEST_TRIAL_OF_A_NETWORK if candidate.uses_tensorflow else 0
        if best and not own.clock.allows(seconds):
            log.warning("The time limit leaves no time to try %s.", name)
            continue
        log.info("Trying %s", name)
        try:
            pipeline = Pipeline(candidate, corpus, teacher)
            loss, figures = _trial(pipeline, own)
        except BudgetError as error:
            refusals.append(error)
            continue
        if all(loss < other for other, _ in ranked):
            best = pipeline
        ranked.append((loss, {"model": name} | figures))
    if not best:
        raise min(refusals, key=lambda error: error.smallest)
    return best, [figures for _, figures in sorted(ranked, key=lambda each: each[0])]


def _trial(pipeline: Pipeline, recorder: Recorder) -> tuple[tuple[float, float], Metrics]:
    """The loss tells close models apart on a small holdout, where accuracy is mostly chance."""
    scores = pipeline.trial(recorder).holdout.scores
    select_by = pipeline.plan.settings["select_by"]
    task, targets = pipeline.corpus.task, pipeline.corpus.holdout.targets
    score = task.quality(select_by, scores, targets)
    _, loss = task.calibration(scores, targets)
    log.info("Its trial: %s, loss %.4f", recorder.on_holdout(select_by, score), loss)
    expected = (1 - thresholds.GAIN_OF_FINISHING) * loss if pipeline.has_short_trial else loss
    rank = (-score if select_by == "macro_f1" else 0, expected)
    return rank, {f"holdout_{select_by}": score, "holdout_loss": loss}


def _of_data(pipeline: Pipeline) -> Metrics:
    corpus, split = pipeline.learners[0].corpus, pipeline.corpus.split
    cut = int(np.sum(corpus.labelled.tokens.lengths > corpus.max_length))
    vectors = corpus.vectors(pipeline.plan.settings_for(WordTableSettings))
    is_random = vectors.source == "none"
    return {
        "task": corpus.task.name,
        "reading": split.train.note,
        "data": data_counts(split.train, split.real_holdout, split.test, cut),
        "vectors": {
            "source": vectors.source,
            "revision": vectors.revision,
            "whole_word_coverage": float(vectors.whole.mean()),
            "note": pipeline.plan.reasons.get("vectors", "") if is_random else "",
        },
    }


def _against_baseline(
    plan: ModelPlan, corpus: Corpus, trained: Trained, recorder: Recorder
) -> Metrics:
    """The baseline's scores on the same rows, and the interval of the model's lead over it."""
    log.info("Fitting the baseline, %s", plan.name)
    baseline = Pipeline(plan, corpus, quiet=True).run(recorder.beside("baseline"))
    names, truth = corpus.task.names, (corpus.split.test or corpus.split.holdout).labels
    ours, theirs = map(names, trained.answers), map(names, baseline.answers)
    _, *interval = paired_difference(map(names, truth), ours, theirs)
    size = {"model_bytes": baseline.metrics["model_bytes"]}
    return {"baseline": _scores(baseline.metrics, _OF_BASELINE) | size, "lead_interval": interval}


def _scores(metrics: Metrics, measures: Iterable[str]) -> Metrics:
    """These measures on the holdout and on any test rows, with their intervals."""
    wanted = {f"{split}_{measure}" for measure in measures for split in ("holdout", "test")}
    return {key: x for key, x in metrics.items() if key.removesuffix("_interval") in wanted}
