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
_FITS_OF_A_PATHS_SEARCH = 2
_HOLDOUT_PASSES = 3
_SHORTEST_FIT = 3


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


def scoring_seconds(corpus: Corpus, network: Any = None) -> float:
    """All that must follow the fits: the holdout's passes, the test rows and the files."""
    tokens = _HOLDOUT_PASSES * _tokens(corpus.holdout, corpus.max_length)
    tokens += _tokens(corpus.test, corpus.max_length) if corpus.test else 0
    if network is None:
        return 1e-6 * tokens
    return (
        tokens * (5e-6 + 2 * _products_a_token(network) / _PRODUCTS_A_SECOND)
        + 3e-7 * network.count_params()
    )


def steps_seconds(corpus: Corpus, config: Config, network: Any) -> float:
    tokens = corpus.batch_size * _tokens(corpus.train, corpus.max_length) / len(corpus.train)
    a_token = 3 * _products_a_token(network) / _PRODUCTS_A_SECOND + _A_WORD_NUMBER * config.width
    return (config.max_steps or 0) * (_A_STEP + tokens * a_token)


def for_steps(
    corpus: Corpus, config: Config, network: Any, recorder: Recorder, share: float = 1
) -> Config:
    """`config` with the steps' own limit. The linear models get at most a third of the time."""
    if math.isinf(left := recorder.clock.left(config)):
        return config
    left -= scoring_seconds(corpus, network)
    linear = min(path_seconds(corpus, config) + baseline_seconds(corpus, config), left / 3)
    return config.changed(time_limit=max(share * (left - linear), 1e-6))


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
    log.info("On two cores, the rest of this run should take about %d min", minutes)


def _tokens(examples: Examples, max_length: int) -> int:
    return int(np.minimum(examples.tokens.lengths, max_length).sum())


def _products_a_token(network: Any) -> int:
    by_word = network.word_axes()
    return sum(math.prod(x.shape) for x in network.learned_weights() if id(x) not in by_word)
