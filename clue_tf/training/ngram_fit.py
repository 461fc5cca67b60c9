"""Fitting the sum of n-grams that `max_size` asks for. It needs no TensorFlow."""

import logging
import math
import time
from collections.abc import Iterable
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import calibration
from clue_tf.linear.search import Choice, climb, from_the_middle
from clue_tf.linear.shapes import Room
from clue_tf.linear.student import Student, fit_student
from clue_tf.linear.teacher import Teachers
from clue_tf.metrics import macro_f1
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runs.recorder import Recorder
from clue_tf.text.ngrams import Ngrams
from clue_tf.text.vectors import with_unseen_words
from clue_tf.training.data import Data
from clue_tf.training.ngram_file import ngram_model, room_in_budget
from clue_tf.training.recording import Fitted, record_config, start_run

log = logging.getLogger(__name__)

_Loss = tuple[float, float]  # minus the macro-F1 if that selects, then the cross-entropy
_WORST = (math.inf, math.inf)


def fit(data: Data, config: Config, folder: Recorder) -> Fitted:
    """Leave the best model in `folder`."""
    room = room_in_budget(data, config)
    vectors = data.vectors(config)
    config = config.changed(vectors=vectors.source, width=vectors.width)
    log.info("Fitting %s in at most %s bytes", config.model, f"{config.max_size:,}")
    start_run(data, config, folder)
    judge = _Judge(data, config, folder)

    # With several threads the sums, and so the model, would differ from run to run.
    with threadpool_limits(1):
        school = _School(data, config, room)

        def loss_of(choice: Choice) -> _Loss:
            if judge.is_out_of_time() or (student := school.student(choice)) is None:
                return _WORST
            return judge.holdout_loss(student, choice, school.teachers.axes)

        start = from_the_middle(school.teachers.axes)[0] | room.choices()[0]
        climb(start, room.axes() | school.teachers.axes, loss_of)

    def final_pass(saved: SavedModel) -> SavedModel:
        whole = Data(data.split.with_holdout(), data.settings)
        with threadpool_limits(1):
            student = _School(whole, config, room).student(judge.best_choice)
        return ngram_model(whole, config, student) if student else saved

    return Fitted(judge.summary(), final_pass)


class _School:
    """Makes the model that a choice describes from the training rows."""

    def __init__(self, data: Data, config: Config, room: Room) -> None:
        self._config, self._room, self._rows = config, room, data.train_batches
        self._counts = Counts.of_sequences(self._rows.texts, data.words)
        words, vectors = with_unseen_words(config.vectors, data.vocabulary.words, config.width)
        labels, weights = self._rows.labels, self._rows.weights
        self.teachers = Teachers(self._counts, labels, len(data.labels), words, vectors, weights)
        self._teacher = lru_cache(maxsize=3)(self.teachers.fit)  # the best and its two neighbours

    def student(self, choice: Choice) -> Student | None:
        teacher = self._teacher(**{name: choice[name] for name in self.teachers.axes})
        if (shape := self._room.shape(choice, len(teacher.hashes))) is None:
            return None
        refinements, seed = self._config.refinements, self._config.seed
        return fit_student(teacher, self._counts, self._rows.labels, shape, refinements, seed)


class _Judge:
    """Scores each model on the holdout, records it, and saves it if it is the best so far."""

    def __init__(self, data: Data, config: Config, folder: Recorder) -> None:
        self._data, self._config, self._folder = data, config, folder
        self._started, holdout = time.monotonic(), data.split.holdout
        tokenized = [data.tokenizer(text)[: data.max_length] for text in holdout.texts]
        self._holdout = Counts.of(Ngrams.of_tokens(tokenized))
        self._truth = holdout.label_numbers(data.labels)
        self._losses: list[_Loss] = []
        self._stopped_by = "search"
        self.best_choice: Choice = {}

    def holdout_loss(self, student: Student, choice: Choice, taught: Iterable[str]) -> _Loss:
        """`taught` names the teacher's part of the choice."""
        data, config, folder, shape = self._data, self._config, self._folder, student.shape
        scores = student.scores(self._holdout)
        predicted, (_, entropy) = scores.argmax(axis=1), calibration(scores, self._truth)
        f1 = {"holdout_macro_f1": macro_f1(self._truth, predicted)}
        loss = (-f1["holdout_macro_f1"] if config.select_by == "macro_f1" else 0, entropy)
        if loss < min(self._losses, default=_WORST):
            ngram_model(data, config, student).write(folder.model)
            found = {"own_words": shape.own_ngrams, "num_clusters": shape.clusters or None}
            record_config(data, config.changed(**found, weight_bits=shape.weight_bits), folder)
            self.best_choice = choice
        self._losses.append(loss)
        step, accuracy = len(self._losses), float(np.mean(predicted == self._truth))
        folder.add_history(
            {"step": step, "seconds": self._seconds(), **asdict(shape)}
            | {name: choice[name] for name in taught}
            | {"holdout_loss": entropy, "holdout_accuracy": accuracy, **f1}
        )
        log.info("step %d  holdout %.1f%%, loss %.4f  %s", step, 100 * accuracy, entropy, shape)
        return loss

    def is_out_of_time(self) -> bool:
        """Never before there is a model."""
        if self._losses and self._seconds() > (self._config.time_limit or math.inf):
            self._stopped_by = "time_limit"
        return self._stopped_by == "time_limit"

    def summary(self) -> dict[str, Any]:
        return {
            "train_seconds": self._seconds(),
            "steps": len(self._losses),
            "best_step": 1 + self._losses.index(min(self._losses)),
            "stopped_by": self._stopped_by,
            "device": "CPU",
        }

    def _seconds(self) -> float:
        return round(time.monotonic() - self._started, 2)
