"""Ways into a run that stop short of `train`, and ways to watch or interrupt one."""

import logging
import re
import warnings
from contextlib import contextmanager

import pandas as pd
import pytest

from clue_tf.runs.warm_start import read_start
from clue_tf.startup import start_tensorflow
from clue_tf.training.pipeline import Pipeline
from clue_tf.training.planning import full_request, make_plan, read_corpus
from tests.helpers import TINY, write_csv

BRIEF = TINY | {"max_steps": 2, "eval_every": 2, "baseline": False, "cross_validate": False}
# An n-gram model whose time limit ends its search after the first shape.
NGRAMS = {"max_size": "4KiB", "vectors": "none", "time_limit": 1e-3, "baseline": False}
NGRAMS["refinements"] = 1


def table_of(rows):
    return pd.DataFrame(rows, columns=["text", "label"])


def write_rows(path, rows):
    return write_csv(path, [("text", "label"), *rows])


def flags_for(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def corpus_for(source, validation=None, start=None, **settings):
    return _read(source, validation, start, settings)[0]


def pipeline_for(source, validation=None, start=None, **settings):
    """The pipeline of the plan's first candidate, before anything is fitted."""
    corpus, request = _read(source, validation, start, settings)
    return Pipeline(make_plan(corpus, request).candidates[0], corpus)


def _read(source, validation, start, settings):
    start = start and read_start(start, settings)
    request = full_request(settings, None, validation, start)
    return read_corpus(source, request, None, validation, start), request


def smallest_budget(refusal):
    return int(re.search(r"works is --max-size (\d+)", refusal)[1])


@contextmanager
def eagerly():
    """Keras takes a few steps far sooner if it does not trace them first."""
    start_tensorflow()
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Even though the `tf.config")
            yield
    finally:
        tf.config.run_functions_eagerly(False)


@contextmanager
def interrupted_at(words):
    """The run in the block gets a Ctrl-C when it logs these words, which it must do."""

    class Interrupt(logging.Handler):
        def emit(self, record):
            if words in record.getMessage():
                raise KeyboardInterrupt

    logger, handler = logging.getLogger("clue_tf"), Interrupt()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
