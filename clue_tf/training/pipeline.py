"""The stages that make one model: fit, combine, calibrate, refit, store and score.

Each stage takes what it needs and returns a value. None asks which kind of model it has, since the
plan names the learners and the stages.
"""

import logging
import time
from dataclasses import replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, NamedTuple

from clue_tf.datasets.classes import in_words, says_something
from clue_tf.errors import too_small
from clue_tf.learners.learner import Learner, fit_seconds
from clue_tf.model_file.saved_model import MODEL_FILE, Part, SavedModel
from clue_tf.plan.plan import ModelPlan
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.finished import BEFORE_FINAL_PASS
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import load, with_cache
from clue_tf.settings import CalibrationSettings, CorpusSettings, LearnerSettings
from clue_tf.startup import start_tensorflow
from clue_tf.training.calibration import Calibrator
from clue_tf.training.combining import Combined, combine, earns_its_place
from clue_tf.training.cross_validation import Folds, cross_validate
from clue_tf.training.distillation import Teacher
from clue_tf.training.scoring import Metrics, Scored, score_folds, score_holdout, score_test, speed

log = logging.getLogger(__name__)

_SHARE_AFTER_A_NETWORK = 1 / 3  # of a time limit, which the stages after its steps may take


class Trained(NamedTuple):
    content: bytes  # of the model file
    before_refit: SavedModel
    metrics: Metrics
    answers: list[Any]  # for the test rows or, without any, for the holdout


class Pipeline:
    def __init__(
        self, plan: ModelPlan, corpus: Corpus, teacher: Teacher | None = None, quiet: bool = False
    ) -> None:
        """Raises if the model cannot be fitted, for example within its budget."""
        self.plan, self._source, self._quiet = plan, corpus, quiet
        self._teacher = teacher if plan.is_taught else None
        self._settings = plan.settings_for(LearnerSettings)
        self.corpus = corpus.with_settings(
            plan.settings_for(CorpusSettings),
            self._teacher.labels if self._teacher else None,
            start=corpus.split.start if plan.warm_start else None,
        )
        if plan.uses_tensorflow:
            start_tensorflow()
        types = [resolve_name(name) for name in plan.learners]
        self.learners: list[Learner[Any]] = [
            each(self.corpus, plan.settings_for(each.settings_type)) for each in types
        ]
        self.calibrator = Calibrator(self.corpus, plan.settings_for(CalibrationSettings))
        self._parts_of_trial: list[Part] | None = None
        self._fit_seconds = 0.0

    def run(self, recorder: Recorder, seconds_after: float = 0) -> Trained:
        """All the stages. A time limit leaves `seconds_after` for what follows, if it can."""
        self._record_settings(recorder)
        # A model without the teacher, if one must follow, gets half of the time.
        with recorder.clock.reserving(recorder.clock.left() / 2 if self.plan.untaught else 0):
            fitted = self.calibrated(recorder, seconds_after)
        self._record_settings(recorder)

        fair, confidence = fitted, fitted.model.confidence
        if self.plan.untaught:
            log.info("The teacher may know the holdout, so a model without it is scored there")
            untaught = Pipeline(self.plan.untaught, self._source)
            fair = untaught.calibrated(recorder.beside("untaught"))
            # The taught model's own answers on the holdout would promise too much.
            held_out = fair.own_folds or fair.holdout
            confidence = self.calibrator.fit_in_place_of(fitted.holdout, held_out)
        scored = Scored({"holdout_rows": 0}, [])
        if self.corpus.split.has_holdout:
            scored = score_holdout(fair, self.corpus, recorder)
        metrics = scored.metrics | score_folds(fair, self.corpus)

        refits = self.plan.refits and self._has_time(self._refit_seconds, "refit", recorder)
        if refits or fair is not fitted:
            recorder.write_model(fair.model, BEFORE_FINAL_PASS)
        model = self._refitted(fitted.model, recorder) if refits else fitted.model
        content = self._stored(replace(model, confidence=confidence), recorder)

        if test := self.corpus.test:
            self._say(f"Scoring {self._settings.model} on {len(test):,} test rows")
            scored = score_test(with_cache(load(content)), test, recorder)
        metrics |= scored.metrics | self._facts(content, refits)
        return Trained(content, fair.model, metrics, scored.answers)

    def trial(self, recorder: Recorder) -> Combined:
        """A short fit, by which the holdout can compare this model with others."""
        parts = self._fit(recorder, is_trial=True)
        if not self.has_short_trial:
            self._parts_of_trial = parts
        return combine(self.learners, parts, None, self._settings.select_by)

    @property
    def has_short_trial(self) -> bool:
        return any(learner.has_short_trial for learner in self.learners)

    def calibrated(self, recorder: Recorder, seconds_after: float = 0) -> Combined:
        """The model before any refit, with its confidence."""
        parts = self._parts_of_trial or self._fit(recorder, seconds_after=seconds_after)
        if not earns_its_place(self.learners, parts, self._settings.select_by):
            dropped, parts = self.learners.pop(), parts[:-1]
            self._say(f"Leaving out {dropped.description}, which does not help on the holdout")
        combined = combine(self.learners, parts, self._folds(recorder), self._settings.select_by)
        if self._teacher:  # the folds lack its texts, and so only stand in for this model
            combined = combined._replace(folds_are_proxies=True)
        confidence = self.calibrator.fit_best(combined)
        return combined._replace(model=replace(combined.model, confidence=confidence))

    def comparison(self, refitted: bool) -> Metrics:
        """The scores of simpler forms of its parts."""
        all_rows = self._rows + self.corpus.holdout if refitted else self._rows
        found = (learner.comparison(self._rows, all_rows) for learner in self.learners)
        return {key: value for each in found for key, value in each.items()}

    def follow_the_chief(self) -> None:
        first = self.learners[0]
        first.follow_the_chief(_for(first, self._rows))

    @cached_property
    def _names(self) -> list[Examples]:
        """Each class's name as one more text, which is much of what a rare class has."""
        corpus, names = self.corpus, [in_words(label) for label in self.corpus.labels]
        if not (self.plan.adds_label_names and all(map(says_something, names))):
            return []
        return [corpus.examples_of(corpus.tokenizer.of_texts(names), corpus.labels)]

    @cached_property
    def _pseudo_labelled(self) -> list[Examples]:
        guessed = self.corpus.guessed
        return [guessed] if guessed and self.plan.takes_guesses else []

    @cached_property
    def _rows(self) -> Examples:
        return sum(self._names + self._pseudo_labelled, self.corpus.train)

    def _fit(
        self, recorder: Recorder, *, is_trial: bool = False, seconds_after: float = 0
    ) -> list[Part]:
        seconds, parts, rows = self.plan.seconds, list[Part](), self._rows
        started = time.monotonic()
        for learner in self.learners:
            reserved = seconds.scoring
            if parts:
                self._say(f"Fitting {learner.description}")
            elif seconds.network:
                after = seconds.linear + seconds.folds + seconds.refit + seconds_after
                reserved += min(after, _SHARE_AFTER_A_NETWORK * recorder.clock.left())
            else:
                self._say(f"Fitting {self._settings.model}")
            with recorder.clock.reserving(reserved):
                fit = learner.trial if is_trial else learner.fit
                part = fit(_for(learner, rows), recorder, parts)
            # Later stages must see the weights as the file will round them.
            parts += learner.saved(part).as_stored().parts
        self._fit_seconds = time.monotonic() - started
        return parts

    def _folds(self, recorder: Recorder) -> Folds | None:
        seconds = self.plan.seconds.folds + self._refit_seconds
        if not (self.plan.folds and self._has_time(seconds, "cross-validation", recorder)):
            return None
        self._say(f"Cross-validating {self._settings.model}")
        # Pseudo-labels and a teacher's labels come from all rows, and would flatter each fold.
        return cross_validate(self.learners, self.corpus, self._names, self.plan.folds, recorder)

    def _refitted(self, model: SavedModel, recorder: Recorder) -> SavedModel:
        self._say(f"Refitting {self._settings.model} on all rows, with those of the holdout")
        taught = self._teacher.labels_for_refit() if self._teacher else None
        whole = self.corpus.with_holdout(taught)
        rows, parts = sum(self._names + self._pseudo_labelled, whole.train), []
        for learner, part in zip(self.learners, model.parts, strict=True):
            again = learner.refit(_for(learner, rows), recorder, whole)
            parts.append(replace(again, factor=part.factor) if again else part)
        return replace(model, parts=tuple(parts))

    def _stored(self, model: SavedModel, recorder: Recorder) -> bytes:
        content, budget = model.to_bytes(), self._settings.max_size
        if budget and len(content) > budget:
            raise too_small(model.model, budget, len(content))
        recorder.write(MODEL_FILE, lambda file: file.write_bytes(content))
        return content

    def _facts(self, content: bytes, refitted: bool) -> Metrics:
        facts: Metrics = {
            "train_rows": len(self.corpus.split.train_numbers),
            "pseudo_labelled_rows": sum(map(len, self._pseudo_labelled)),
            "final_pass": refitted,
            "model_bytes": len(content),
            "train_seconds": round(self._fit_seconds, 2),
            "steps": 1,
            "best_step": 1,
            "stopped_by": "solver",
            "device": "CPU",
        }
        if self._settings.max_size:
            facts["texts_a_second"] = speed(content, self.corpus.split.train.texts)
        for learner in self.learners:
            facts |= learner.facts
        return facts

    def _record_settings(self, recorder: Recorder) -> None:
        recorder.write_config(self.plan.all_settings | self.learners[0].settled)

    @property
    def _refit_seconds(self) -> float:
        """With the scoring that must follow it."""
        scoring = self.plan.seconds.scoring / 2
        if not self.plan.refits:
            return scoring
        # The plan has counted only the labelled rows, and a teacher's texts may be many more.
        linear = sum(each.refit_cost for each in self.learners) * fit_seconds(self._rows)
        labelling = self._teacher.seconds if self._teacher else 0
        return labelling + max(self.plan.seconds.refit, linear) + scoring

    def _has_time(self, seconds: float, work: str, recorder: Recorder) -> bool:
        has_time = recorder.clock.allows(seconds)
        if not has_time:
            log.warning(
                "The time limit leaves no time for the %s of %s.", work, self._settings.model
            )
        return has_time

    def _say(self, message: str) -> None:
        if not self._quiet:
            log.info("%s", message)


def _for(learner: Learner[Any], rows: Examples) -> Examples:
    return rows if learner.takes_soft_targets else rows.hardened()
