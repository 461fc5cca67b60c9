"""Rough seconds on two cores, for what a run announces and for sharing out `time_limit`.

Without that limit they change no model, so that runs repeat.
"""

import logging
import math
from typing import Any

import numpy as np

from clue_tf.config import Config
from clue_tf.linear.sampling import sample, search_share
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.recipes import NGRAM_LENGTH
from clue_tf.runs.recorder import Recorder

log = logging.getLogger(__name__)

_PRODUCTS_A_SECOND = 5e10  # of two numbers, in TensorFlow. NumPy does half as many
_A_STEP, _A_WORD_NUMBER = 0.008, 5e-8  # and for each number of a token's vector in training
_A_SAVED_WEIGHT = 3e-7
_FITS_OF_A_PATHS_SEARCH = 2
_HOLDOUT_PASSES = 3
_SHORTEST_FIT = 3  # seconds, whatever the limit


def linear_seconds(examples: Examples) -> float:
    """One fit of a linear model."""
    tokens, classes = _tokens(examples, NGRAM_LENGTH), len(examples.classes)
    weights = min(tokens / 4 * classes, 5e6)
    return 1e-6 * (tokens * (1.3 + 0.05 * classes) + weights + 0.4 * len(examples) * classes)


def path_seconds(corpus: Corpus, config: Config) -> float:
    """The linear path, with its search and its final pass."""
    fits = 1 + _FITS_OF_A_PATHS_SEARCH * search_share(corpus.train) + config.final_pass
    return config.linear_path * fits * linear_seconds(corpus.train)


def baseline_seconds(corpus: Corpus, config: Config) -> float:
    fits = 1 + bool(config.final_pass and corpus.split.test)
    return config.baseline * fits * 0.8 * linear_seconds(corpus.labelled)


def scoring_seconds(corpus: Corpus, a_token: float = 1e-6) -> float:
    """Of the holdout's passes and the test rows, which must follow the fits."""
    tokens = _HOLDOUT_PASSES * _tokens(corpus.holdout, corpus.max_length)
    return a_token * (tokens + (_tokens(corpus.test, corpus.max_length) if corpus.test else 0))


class NetworkDurations:
    """The parts of a network's run."""

    def __init__(self, network: Any, corpus: Corpus, config: Config) -> None:
        by_word = network.word_axes()
        dense = (each for each in network.learned_weights() if id(each) not in by_word)
        forwards = sum(math.prod(each.shape) for each in dense) / _PRODUCTS_A_SECOND
        tokens = corpus.batch_size * _tokens(corpus.train, corpus.max_length) / len(corpus.train)
        a_step = _A_STEP + tokens * (3 * forwards + _A_WORD_NUMBER * config.width)
        self.steps = (config.max_steps or 0) * a_step
        self.linear = path_seconds(corpus, config) + baseline_seconds(corpus, config)
        self.scoring = scoring_seconds(corpus, 5e-6 + 2 * forwards)
        self.scoring += _A_SAVED_WEIGHT * network.count_params()

    def for_steps(self, config: Config, recorder: Recorder, share: float = 1) -> Config:
        """`config` with the steps' own limit. The linear models get up to a third of the time."""
        if math.isinf(left := recorder.clock.left(config) - self.scoring):
            return config
        return config.changed(time_limit=max(share * (left - min(self.linear, left / 3)), 1e-6))


def affordable(
    examples: Examples, config: Config, recorder: Recorder, fits: float = 1, reserved: float = 0
) -> Examples:
    """The rows, or a sample of them, that a linear model has time for, less `reserved` seconds."""
    seconds = max(0.8 * (recorder.clock.left(config) - reserved), _SHORTEST_FIT * fits)
    if (share := seconds / fits / linear_seconds(examples)) < 1:
        log.warning("The time limit leaves the linear model %.0f%% of the rows.", 100 * share)
    return sample(examples, share, config.seed)


def announce_duration(seconds: float, config: Config, recorder: Recorder) -> None:
    minutes = math.ceil(min(seconds, recorder.clock.left(config) + 1) / 60)
    if recorder.path:
        log.info("On two cores, the rest of this run should take about %d min", minutes)
    elif minutes > 1:  # a teacher, a trial or the baseline
        log.info("On two cores, this part of the run should take about %d min", minutes)


def _tokens(examples: Examples, max_length: int) -> int:
    return int(np.minimum(examples.tokens.lengths, max_length).sum())
