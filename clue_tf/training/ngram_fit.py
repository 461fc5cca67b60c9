"""Fitting the sum of n-grams that `max_size` asks for. It needs no TensorFlow."""

import logging
import math
import time
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import calibration
from clue_tf.linear.search import Choice, climb, from_the_middle
from clue_tf.linear.shapes import Room, Shape
from clue_tf.linear.student import Student, fit_student
from clue_tf.linear.teacher import Teacher, Teachers
from clue_tf.runtime.functions import Floats
from clue_tf.text.ngrams import Ngrams
from clue_tf.text.vectors import WordVectors, with_unseen_words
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
        search = _Search(data, config, folder)
        words, vectors = with_unseen_words(vectors, data.vocabulary.words, config.width)
        search.save_best_student(search.best_teacher(words, vectors), room)
    return search.summary()


class _Search:
    """Tries settings, and judges them by the holdout's cross-entropy after calibration."""

    def __init__(self, data: Data, config: Config, folder: RunFolder) -> None:
        self._data, self._config, self._folder = data, config, folder
        self._started = time.monotonic()
        self._counts = Counts.of_sequences(data.train_batches.texts, data.words)
        self._labels = data.train_batches.labels
        tokenized = [data.tokenizer(text)[: data.max_length] for text in data.holdout_rows.texts]
        self._holdout = Counts.of(Ngrams.of_tokens(tokenized))
        self._truth = data.holdout_rows.label_numbers(data.labels)
        self._losses: list[float] = []  # of the students
        self._stopped_by = "search"

    def best_teacher(self, words: list[str], vectors: WordVectors) -> Teacher:
        teachers = Teachers(self._counts, self._labels, len(self._data.labels), words, vectors)
        best: tuple[float, Teacher] | None = None

        def loss_of(choice: Choice) -> float:
            nonlocal best
            if best and self._is_late(share=0.5):
                return math.inf
            teacher = teachers.fit(**choice)
            scores = teacher.scores(self._holdout)
            _, loss = calibration(scores, self._truth)
            self._report(f"All n-grams, {', '.join(f'{k} {v}' for k, v in choice.items())}", scores)
            if not best or loss < best[0]:
                best = loss, teacher
            return loss

        climb(from_the_middle(teachers.axes)[0], teachers.axes, loss_of)
        assert best
        return best[1]

    def save_best_student(self, teacher: Teacher, room: Room) -> None:
        @cache
        def loss_of(shape: Shape | None) -> float:
            if shape is None or (self._losses and self._is_late()):
                return math.inf
            refinements, seed = self._config.refinements, self._config.seed
            return self._judge(
                fit_student(teacher, self._counts, self._labels, shape, refinements, seed)
            )

        start = room.first_choice()
        assert start
        climb(start, room.axes(), lambda choice: loss_of(room.shape(choice, len(teacher.hashes))))

    def summary(self) -> dict[str, Any]:
        return {
            "train_seconds": self._seconds(),
            "steps": len(self._losses),
            "best_step": 1 + int(np.argmin(self._losses)),
            "stopped_by": self._stopped_by,
            "device": "CPU",
        }

    def _judge(self, student: Student) -> float:
        data, config, folder, shape = self._data, self._config, self._folder, student.shape
        scores = student.scores(self._holdout)
        factor, loss = calibration(scores, self._truth)
        if loss < min(self._losses, default=math.inf):
            ngram_model(data, config, student.scaled(factor)).write(folder.model)
            found = {"own_words": shape.own_ngrams, "num_clusters": shape.clusters or None}
            record_config(data, config.changed(**found, weight_bits=shape.weight_bits), folder)
        self._losses.append(loss)
        folder.add_history(
            {"step": len(self._losses), "seconds": self._seconds(), **asdict(shape)}
            | {"holdout_loss": loss, "holdout_accuracy": self._report(shape, scores)}
        )
        return loss

    def _report(self, model: object, scores: Floats) -> float:
        accuracy = float(np.mean(scores.argmax(axis=1) == self._truth))
        log.info("%s: holdout %.1f%%", model, 100 * accuracy)
        return accuracy

    def _seconds(self) -> float:
        return round(time.monotonic() - self._started, 2)

    def _is_late(self, share: float = 1) -> bool:
        if late := self._seconds() > share * (self._config.time_limit or math.inf):
            self._stopped_by = "time_limit"
        return late
