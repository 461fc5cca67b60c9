"""Fitting the sum of n-grams that share vectors. It needs no TensorFlow."""

import logging
import math
import time
from dataclasses import asdict
from functools import lru_cache, partial

from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.linear.counts import Counts
from clue_tf.linear.search import Choice, coordinate_search, from_the_middle
from clue_tf.linear.shapes import ByteBudget
from clue_tf.linear.student import Student, fit_student
from clue_tf.linear.teacher import Teachers
from clue_tf.methods.ngram_file import byte_budget, ngram_model
from clue_tf.methods.saving import Fitted, Trial, progress
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.recorder import Recorder
from clue_tf.text.vectors import with_unseen_words

log = logging.getLogger(__name__)

_Loss = tuple[float, float]  # minus the macro-F1 if that selects, then the cross-entropy
_WORST = (math.inf, math.inf)


def fit(corpus: Corpus, config: Config, recorder: Recorder) -> Fitted:
    return trial(corpus, config).finish(recorder)


def trial(corpus: Corpus, config: Config) -> Trial:
    """The shape that the search starts from."""
    budget, vectors = byte_budget(corpus, config), corpus.vectors(config)
    config = config.changed(vectors=vectors.source, width=vectors.width)
    log.info("Fitting %s in at most %s bytes", config.model, f"{config.max_size:,}")
    started = time.monotonic()
    # With several threads the sums, and so the model, would differ from run to run.
    with threadpool_limits(1):
        students = _Students(corpus, config, budget)
        first = students.fit(students.start)
    assert first
    search = partial(_search, corpus, config, students, first, time.monotonic() - started)
    return Trial(ngram_model(corpus, config, first), search)


def _search(
    corpus: Corpus,
    config: Config,
    students: "_Students",
    first: Student,
    seconds_so_far: float,
    recorder: Recorder,
) -> Fitted:
    recorder.start(corpus.split, config)
    started, task, targets = time.monotonic() - seconds_so_far, corpus.task, corpus.holdout.targets
    holdout = Counts(corpus.holdout.tokens.cut(corpus.max_length))
    losses: list[_Loss] = []
    best: list[tuple[SavedModel, Choice]] = []
    stopped_by = "search"

    def loss_of(choice: Choice) -> _Loss:
        """Score one shape on the holdout, record it, and keep it if it is the best so far."""
        nonlocal stopped_by
        if losses and time.monotonic() - started > (config.time_limit or math.inf):
            stopped_by = "time_limit"
            return _WORST
        if (student := students.fit(choice) if losses else first) is None:
            return _WORST
        scores, shape = student.scores(holdout), student.shape
        score, f1 = (task.quality(name, scores, targets) for name in (task.measure, "macro_f1"))
        _, entropy = task.calibration(scores, targets)
        loss = (-f1 if config.select_by == "macro_f1" else 0, entropy)
        if loss < min(losses, default=_WORST):
            best[:] = [(ngram_model(corpus, config, student), choice)]
            recorder.write_model(best[0][0])
            found = {"own_words": shape.own_ngrams, "num_clusters": shape.clusters or None}
            used = config.changed(**found, weight_bits=shape.weight_bits)
            recorder.write_config(corpus.split, used)
        losses.append(loss)
        step = len(losses)
        recorder.add_history(
            {"step": step, "seconds": round(time.monotonic() - started, 2), **asdict(shape)}
            | {name: choice[name] for name in students.teachers.axes}
            | {"holdout_loss": entropy, f"holdout_{task.measure}": score, "holdout_macro_f1": f1}
        )
        log.info("step %d  holdout %.1f%%, loss %.4f  %s", step, 100 * score, entropy, shape)
        return loss

    with threadpool_limits(1):
        coordinate_search(students.start, students.budget.axes() | students.teachers.axes, loss_of)
    model, choice = best[0]

    def final_pass(saved: SavedModel) -> SavedModel:
        whole = corpus.with_holdout()
        with threadpool_limits(1):
            student = _Students(whole, config, students.budget).fit(choice)
        return ngram_model(whole, config, student) if student else saved

    steps = len(losses), 1 + losses.index(min(losses))
    return Fitted(model, progress(time.monotonic() - started, *steps, stopped_by), final_pass)


class _Students:
    """Fits the teacher that a choice describes, and compresses it to that choice's shape."""

    def __init__(self, corpus: Corpus, config: Config, budget: ByteBudget) -> None:
        self._config, self.budget, vocabulary = config, budget, corpus.vocabulary
        self._counts = Counts(corpus.train.tokens.cut(corpus.max_length), vocabulary=vocabulary)
        words, vectors = with_unseen_words(config.vectors, vocabulary.words, config.width)
        self.teachers = Teachers(corpus.train, self._counts, words, vectors)
        self._teacher = lru_cache(maxsize=3)(self.teachers.fit)  # the best and its two neighbours
        self.start = from_the_middle(self.teachers.axes)[0] | budget.choices()[0]

    def fit(self, choice: Choice) -> Student | None:
        teacher = self._teacher(**{name: choice[name] for name in self.teachers.axes})
        if (shape := self.budget.shape(choice, len(teacher.hashes))) is None:
            return None
        config = self._config
        return fit_student(teacher, self._counts, shape, config.refinements, config.seed)
