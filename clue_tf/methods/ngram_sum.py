"""Fitting the sum of n-grams that share vectors. It needs no TensorFlow."""

import logging
import math
import time
from dataclasses import asdict, astuple
from functools import lru_cache, partial

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.linear.counts import Counts
from clue_tf.linear.sampling import sample, search_share, within_memory
from clue_tf.linear.search import Axes, Choice, coordinate_search, from_the_middle
from clue_tf.linear.shapes import ByteBudget, Shape
from clue_tf.linear.student import Student, fit_student
from clue_tf.linear.teacher import Teacher, Teachers
from clue_tf.methods.durations import (
    affordable,
    announce_duration,
    baseline_seconds,
    linear_seconds,
    scoring_seconds,
)
from clue_tf.methods.ngram_file import byte_budget, ngram_model
from clue_tf.methods.saving import Fitted, Trial, progress
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.text.vectors import WordVectors, with_unseen_words

log = logging.getLogger(__name__)

_Loss = tuple[float, float]  # minus the macro-F1 if that selects, then the cross-entropy
_WORST = (math.inf, math.inf)
_MOST_TOKENS_FOR_A_WHOLE_SEARCH, _SMALL_LOSS = 1_000_000, 0.06
_QUICK_SHARE = 4  # of the refinements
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
        self.students = self._students(self._searched, corpus)
        self._is_brief = len(corpus.train.tokens.ids) > _MOST_TOKENS_FOR_A_WHOLE_SEARCH
        self.start = from_the_middle(self.students.teachers.axes)[0] | self._budget.choices()[0]
        if self._is_brief:  # many texts have many pairs in common
            self.start["pairs"] = max(self.students.teachers.axes["pairs"])
        self._holdout = Counts(corpus.holdout.tokens.cut(corpus.max_length))
        self._full_seconds = _FITS_OF_FULL * linear_seconds(self._rows)
        self._tried: list[tuple[_Loss, Choice]] = []
        self._stopped_by = "search"

    def finish(self, recorder: Recorder) -> Fitted:
        corpus, config, students = self._corpus, self.config, self.students
        recorder.start(corpus.split, config)
        seconds = _FITS_OF_SEARCH * linear_seconds(self._searched) + 2 * self._full_seconds
        announce_duration(seconds + baseline_seconds(corpus, config), config, recorder)
        coordinate_search(self.start, self._axes(), partial(self._loss_of, recorder))
        best = min(range(len(self._tried)), key=lambda step: self._tried[step][0])
        choice = self._tried[best][1]

        def in_full(rows: Examples, of: Corpus) -> SavedModel | None:
            def content() -> Weights:
                own = students if rows is self._searched else self._students(rows, of)
                student = own.fit(choice, config.refinements)
                file = ngram_model(of, config, student).to_bytes() if student else b""
                return {"model": np.frombuffer(file, np.uint8)}

            file = recorder.kept(f"sum {len(rows)}", content)["model"]
            return SavedModel.from_bytes(file.tobytes()) if len(file) else None

        def final_pass(saved: SavedModel) -> SavedModel:
            return in_full((whole := corpus.with_holdout()).train, whole) or saved

        model = in_full(self._rows, corpus)
        assert model
        steps = len(self._tried), 1 + best
        effort = progress(time.monotonic() - self._started, *steps, self._stopped_by)
        again = _FITS_OF_FULL * linear_seconds(corpus.train)
        return Fitted(model, effort, final_pass, again, scoring_seconds(corpus))

    def _students(self, rows: Examples, corpus: Corpus) -> "_Students":
        return _Students(rows, corpus, self._vectors, self.config, self._budget)

    def _axes(self) -> Axes:
        """Where fits are slow, no other shape is tried if the first loses little to its teacher."""
        shapes, teachers = self._budget.axes(), self.students.teachers.axes
        if not self._is_brief:
            return shapes | teachers
        student, teacher = self.students.quick(self.start), self.students.teacher(self.start)
        assert student
        whole = self._holdout.features(teacher.hashes) @ teacher.weights + teacher.bias
        task, targets = self._corpus.task, self._corpus.holdout.targets
        ours, theirs = (
            task.calibration(x, targets)[1] for x in (student.scores(self._holdout), whole)
        )
        return (shapes if ours > (1 + _SMALL_LOSS) * theirs else {}) | {
            "penalty": teachers["penalty"]
        }

    def _loss_of(self, recorder: Recorder, choice: Choice) -> _Loss:
        """Score one shape on the holdout, and record it."""
        corpus, config, tried = self._corpus, self.config, self._tried
        if tried and recorder.clock.left(config) <= (1.5 + config.final_pass) * self._full_seconds:
            self._stopped_by = "time_limit"
            return _WORST
        lowest = min((loss for loss, _ in tried), default=_WORST)
        found = recorder.kept(f"shape {choice}", partial(self._scored, recorder, choice, lowest))
        if not found:
            return _WORST
        shape, (entropy, score, f1) = Shape(*found["shape"].tolist()), found["scores"].tolist()
        tried.append((loss := self._loss(entropy, f1), choice))
        if loss <= min(loss for loss, _ in tried):
            sizes = {"own_words": shape.own_ngrams, "num_clusters": shape.clusters or None}
            recorder.write_config(
                corpus.split, config.changed(**sizes, weight_bits=shape.weight_bits)
            )
        recorder.add_history(
            {
                "step": len(tried),
                "seconds": round(time.monotonic() - self._started, 2),
                **asdict(shape),
            }
            | {name: choice[name] for name in self.students.teachers.axes}
            | {
                "holdout_loss": entropy,
                f"holdout_{corpus.task.measure}": score,
                "holdout_macro_f1": f1,
            }
        )
        log.info("step %d  holdout %.1f%%, loss %.4f  %s", len(tried), 100 * score, entropy, shape)
        return loss

    def _scored(self, recorder: Recorder, choice: Choice, lowest: _Loss) -> Weights:
        """Nothing if that shape does not fit. The best so far is written as the run's model."""
        if (student := self.students.quick(choice)) is None:
            return {}
        task, targets = self._corpus.task, self._corpus.holdout.targets
        scores = student.scores(self._holdout)
        score, f1 = (task.quality(name, scores, targets) for name in (task.measure, "macro_f1"))
        _, entropy = task.calibration(scores, targets)
        if recorder.path and self._loss(entropy, f1) < lowest:
            recorder.write_model(ngram_model(self._corpus, self.config, student))
        return {"shape": np.array(astuple(student.shape)), "scores": np.array([entropy, score, f1])}

    def _loss(self, entropy: float, f1: float) -> _Loss:
        return -f1 if self.config.select_by == "macro_f1" else 0, entropy


class _Students:
    """Fits the teacher that a choice describes, and compresses it to that choice's shape."""

    def __init__(
        self,
        rows: Examples,
        corpus: Corpus,
        vectors: tuple[list[str], WordVectors],
        config: Config,
        budget: ByteBudget,
    ) -> None:
        self._config, self._budget, rows = config, budget, within_memory(rows, config.seed)
        self._counts = Counts(rows.tokens.cut(corpus.max_length), vocabulary=corpus.vocabulary)
        # With several threads the sums, and so the model, would differ from run to run.
        with threadpool_limits(1):
            self.teachers = Teachers(rows, self._counts, *vectors)
        self._teacher = lru_cache(maxsize=3)(self.teachers.fit)  # the best and its two neighbours
        self._latest: tuple[Choice, Student | None] = {}, None

    def teacher(self, choice: Choice) -> Teacher:
        with threadpool_limits(1):
            return self._teacher(**{name: choice[name] for name in self.teachers.axes})

    def quick(self, choice: Choice) -> Student | None:
        if choice != self._latest[0]:
            self._latest = choice, self.fit(choice, -(-self._config.refinements // _QUICK_SHARE))
        return self._latest[1]

    def fit(self, choice: Choice, refinements: int) -> Student | None:
        teacher = self.teacher(choice)
        if (shape := self._budget.shape(choice, len(teacher.hashes))) is None:
            return None
        with threadpool_limits(1):
            return fit_student(teacher, self._counts, shape, refinements, self._config.seed)
