"""Fitting the sum of n-grams that share vectors. It needs no TensorFlow."""

import logging
import math
import time
from dataclasses import asdict, astuple
from functools import partial
from operator import itemgetter

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.linear.compression import SharedVectors
from clue_tf.linear.counts import Counts
from clue_tf.linear.sampling import is_slow, sample, search_share
from clue_tf.linear.search import Axes, Choice, coordinate_search
from clue_tf.linear.shapes import Shape
from clue_tf.methods.cross_validation import in_folds
from clue_tf.methods.durations import (
    affordable,
    announce_duration,
    baseline_seconds,
    linear_seconds,
    scoring_seconds,
)
from clue_tf.methods.ngram_file import byte_budget, ngram_model
from clue_tf.methods.ngram_students import Students
from clue_tf.methods.saving import Fitted, Trial, progress
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.parts import Scorer
from clue_tf.text.vectors import with_unseen_words

log = logging.getLogger(__name__)

_Loss = tuple[float, float]  # minus the macro-F1 if that selects, then the cross-entropy
_WORST = (math.inf, math.inf)
_SMALL_LOSS = 0.06  # of the teacher's
_FITS_OF_FULL, _FITS_OF_SEARCH = 1.5, 7  # their time, as a multiple of a plain linear fit's


def fit(corpus: Corpus, config: Config, recorder: Recorder) -> Fitted:
    return _Search(corpus, config, recorder).finish(recorder)


def trial(corpus: Corpus, config: Config, recorder: Recorder) -> Trial:
    """The shape that the search starts from."""
    search = _Search(corpus, config, recorder)
    first = search.students.quick(search.start)
    assert first
    return Trial(ngram_model(corpus, search.config, first), search.finish)


class _Search:
    """Compares quick fits of shapes on the holdout, and then fits the best in full."""

    def __init__(self, corpus: Corpus, config: Config, recorder: Recorder) -> None:
        self._budget, vectors = byte_budget(corpus, config), corpus.vectors(config)
        self._corpus, self._started = corpus, time.monotonic()
        self.config = config = config.changed(vectors=vectors.source, width=vectors.width)
        log.info("Fitting %s in at most %s bytes", config.model, f"{config.max_size:,}")
        self._rows = affordable(corpus.train, config, recorder, _FITS_OF_FULL + 1)
        self._searched = sample(self._rows, search_share(self._rows), config.seed)
        with threadpool_limits(1):
            self._vectors = with_unseen_words(config.vectors, corpus.vocabulary.words, config.width)
        self.students = Students(self._searched, corpus, self._vectors, config, self._budget)
        self._is_brief = is_slow(corpus.train)
        self.start = self.students.first_choice | self._budget.choices()[0]
        self._holdout = Counts(corpus.holdout.tokens.cut(corpus.max_length))
        self._full_seconds = _FITS_OF_FULL * linear_seconds(self._rows)
        self._tried: list[tuple[_Loss, Choice]] = []
        self._stopped_by = "search"

    def finish(self, recorder: Recorder) -> Fitted:
        corpus, config, rows = self._corpus, self.config, self._rows
        recorder.start(corpus.split, config)
        seconds = _FITS_OF_SEARCH * linear_seconds(self._searched) + 2 * self._full_seconds
        announce_duration(seconds + baseline_seconds(corpus, config), config, recorder)
        coordinate_search(self.start, self._axes(), partial(self._loss_of, recorder))
        _, choice = min(self._tried, key=itemgetter(0))

        def in_full() -> Weights:
            if rows is self._searched:
                student = self.students.fit(choice, config.refinements)
            else:
                student = self._refitted(choice, rows, corpus)
            assert student
            file = ngram_model(corpus, config, student).to_bytes()
            return self._figures(student) | {"model": np.frombuffer(file, np.uint8)}

        def final_pass(saved: SavedModel) -> SavedModel:
            whole = corpus.with_holdout()
            student = self._refitted(choice, whole.train, whole)
            return ngram_model(whole, config, student) if student else saved

        def fitted_to_fold(fold: Examples) -> Scorer:
            # It starts from nothing, since the searched models know the rows that it will score.
            students = Students(fold, corpus, self._vectors, config, self._budget)
            student = students.fit(choice, config.refinements) or students.quick(self.start)
            assert student
            return Classifier(ngram_model(corpus, config, student)).scorer

        self._record(recorder, choice, found := recorder.kept("in full", in_full))
        shape, steps = Shape(*found["shape"].tolist()), len(self._tried)
        sizes = {"own_words": shape.own_ngrams, "num_clusters": shape.clusters or None}
        recorder.write_config(corpus.split, config.changed(**sizes, weight_bits=shape.weight_bits))
        model = SavedModel.from_bytes(found["model"].tobytes())
        effort = progress(time.monotonic() - self._started, steps, steps, self._stopped_by)
        again = _FITS_OF_FULL * linear_seconds(corpus.train)
        a_fold = _FITS_OF_FULL * linear_seconds(corpus.labelled)
        folds = in_folds(corpus, fitted_to_fold, corpus.max_length, a_fold)
        return Fitted(model, effort, final_pass, again + scoring_seconds(corpus), folds)

    def _refitted(self, choice: Choice, rows: Examples, corpus: Corpus) -> SharedVectors | None:
        """In full, and to more rows than were searched."""
        earlier = self.students.teacher(choice)
        students = Students(rows, corpus, self._vectors, self.config, self._budget, earlier)
        return students.fit(choice, self.config.refinements)

    def _axes(self) -> Axes:
        """Where fits are slow, no other shape is tried if the first loses little to its teacher."""
        shapes, teachers = self._budget.axes(), self.students.teachers.axes
        if not self._is_brief:
            return shapes | teachers
        student, teacher = self.students.quick(self.start), self.students.teacher(self.start)
        assert student
        scores = self._holdout.features(teacher.hashes) @ teacher.weights + teacher.bias
        _, loss = self._corpus.task.calibration(scores, self._corpus.holdout.targets)
        loses_much = self._figures(student)["loss"] > (1 + _SMALL_LOSS) * loss
        # Many rows may want a higher penalty, and less help from pretrained vectors.
        onwards = {
            "penalty": tuple(x for x in teachers["penalty"] if x >= self.start["penalty"]),
            "vectors": tuple(x for x in teachers["vectors"] if x <= self.start["vectors"]),
        }
        return (shapes if loses_much else {}) | onwards

    def _loss_of(self, recorder: Recorder, choice: Choice) -> _Loss:
        """Score one shape. The best so far is written as the run's model."""
        corpus, config, tried = self._corpus, self.config, self._tried
        if tried and recorder.clock.left(config) <= (1.5 + config.final_pass) * self._full_seconds:
            self._stopped_by = "time_limit"
            return _WORST

        def quickly() -> Weights:
            if (student := self.students.quick(choice)) is None:
                return {}
            figures = self._figures(student)
            if recorder.path and all(self._loss(figures) < loss for loss, _ in tried):
                recorder.write_model(ngram_model(corpus, config, student))
            return figures

        found = recorder.kept(f"shape {choice}", quickly)
        return self._record(recorder, choice, found) if found else _WORST

    def _figures(self, student: SharedVectors) -> Weights:
        task, targets = self._corpus.task, self._corpus.holdout.targets
        scores = student.scores(self._holdout)
        figures = {name: task.quality(name, scores, targets) for name in (task.measure, "macro_f1")}
        others = {"loss": task.calibration(scores, targets)[1], "shape": astuple(student.shape)}
        return {name: np.array(value) for name, value in (figures | others).items()}

    def _loss(self, figures: Weights) -> _Loss:
        f1 = float(figures["macro_f1"]) * (self.config.select_by == "macro_f1")
        return -f1, float(figures["loss"])

    def _record(self, recorder: Recorder, choice: Choice, figures: Weights) -> _Loss:
        self._tried.append((loss := self._loss(figures), choice))
        step, measure = len(self._tried), self._corpus.task.measure
        shape = Shape(*figures["shape"].tolist())
        recorder.add_history(
            {"step": step, "seconds": round(time.monotonic() - self._started, 2), **asdict(shape)}
            | {name: choice[name] for name in self.students.teachers.axes}
            | {f"holdout_{name}": float(figures[name]) for name in ("loss", measure, "macro_f1")}
        )
        log.info(
            "step %d  holdout %.1f%%, loss %.4f  %s", step, 100 * figures[measure], loss[1], shape
        )
        return loss
