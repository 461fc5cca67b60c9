"""Fitting the sum of n-grams that `max_size` asks for. It needs no TensorFlow."""

import logging
import math
import time
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import calibration
from clue_tf.linear.search import Choice, climb, from_the_middle
from clue_tf.linear.student import Student, fit_student
from clue_tf.linear.teacher import Teachers
from clue_tf.text.ngrams import Ngrams
from clue_tf.text.vectors import with_unseen_words
from clue_tf.training.data import Data
from clue_tf.training.ngram_file import ngram_model, room_in_budget
from clue_tf.training.recording import record_config, start_run
from clue_tf.training.run_folder import RunFolder

log = logging.getLogger(__name__)


def fit(data: Data, config: Config, folder: RunFolder) -> dict[str, Any]:
    """Leave the best model in `folder`, and return how the search went."""
    room = room_in_budget(data, config)
    vectors = data.vectors(config)
    config = config.changed(vectors=vectors.source, width=vectors.width)
    log.info("Fitting %s in at most %s bytes", config.model, f"{config.max_size:,}")
    start_run(data, config, folder)

    # With several threads the sums, and so the model, would differ from run to run.
    with threadpool_limits(1):
        judge = _Judge(data, config, folder)
        counts = Counts.of_sequences(data.train_batches.texts, data.words)
        labels = data.train_batches.labels
        words, vectors = with_unseen_words(vectors, data.vocabulary.words, config.width)
        teachers = Teachers(counts, labels, len(data.labels), words, vectors)
        teacher_of = lru_cache(maxsize=3)(teachers.fit)  # the best and its two neighbours

        def loss_of(choice: Choice) -> float:
            if judge.is_out_of_time():
                return math.inf
            taught = {name: choice[name] for name in teachers.axes}
            teacher = teacher_of(**taught)
            if (shape := room.shape(choice, len(teacher.hashes))) is None:
                return math.inf
            student = fit_student(teacher, counts, labels, shape, config.refinements, config.seed)
            return judge.holdout_loss(student, taught)

        start = from_the_middle(teachers.axes)[0] | room.choices()[0]
        climb(start, room.axes() | teachers.axes, loss_of)
    return judge.summary()


class _Judge:
    """Scores each model on the holdout, records it, and saves it if it is the best so far."""

    def __init__(self, data: Data, config: Config, folder: RunFolder) -> None:
        self._data, self._config, self._folder = data, config, folder
        self._started = time.monotonic()
        tokenized = [data.tokenizer(text)[: data.max_length] for text in data.holdout_rows.texts]
        self._holdout = Counts.of(Ngrams.of_tokens(tokenized))
        self._truth = data.holdout_rows.label_numbers(data.labels)
        self._losses: list[float] = []
        self._stopped_by = "search"

    def holdout_loss(self, student: Student, taught: Choice) -> float:
        data, config, folder, shape = self._data, self._config, self._folder, student.shape
        scores = student.scores(self._holdout)
        factor, loss = calibration(scores, self._truth)
        if loss < min(self._losses, default=math.inf):
            ngram_model(data, config, student.scaled(factor)).write(folder.model)
            found = {"own_words": shape.own_ngrams, "num_clusters": shape.clusters or None}
            record_config(data, config.changed(**found, weight_bits=shape.weight_bits), folder)
        self._losses.append(loss)
        step, accuracy = len(self._losses), float(np.mean(scores.argmax(axis=1) == self._truth))
        folder.add_history(
            {"step": step, "seconds": self._seconds(), **asdict(shape), **taught}
            | {"holdout_loss": loss, "holdout_accuracy": accuracy}
        )
        log.info("step %d  holdout %.1f%%, loss %.4f  %s", step, 100 * accuracy, loss, shape)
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
            "best_step": 1 + int(np.argmin(self._losses)),
            "stopped_by": self._stopped_by,
            "device": "CPU",
        }

    def _seconds(self) -> float:
        return round(time.monotonic() - self._started, 2)
