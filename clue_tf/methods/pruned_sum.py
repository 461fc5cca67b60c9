"""Fitting `compact-pruned`, the sum in which an n-gram has weights for only a few classes."""

import logging
import time
from dataclasses import replace

import numpy as np

from clue_tf.config import Config
from clue_tf.linear.shapes import SPELLING_SHARE
from clue_tf.linear.sparse import MANY_CLASSES, SparseBudget
from clue_tf.methods.budget import MANIFEST_SLACK, too_small
from clue_tf.methods.cross_validation import in_folds
from clue_tf.methods.durations import (
    affordable,
    announce_duration,
    baseline_seconds,
    linear_seconds,
    scoring_seconds,
)
from clue_tf.methods.label_names import label_names
from clue_tf.methods.ngram_file import spelled
from clue_tf.methods.saving import Fitted, Trial, progress, saved_model
from clue_tf.methods.sparse_weights import SparseWeights
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.parts import Scorer
from clue_tf.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_WITHOUT_A_BUDGET = 2**20
_MOST_SPELLED_BYTES = 476
_FITS, _FITS_OF_SEARCH = 3, 2  # its time, as a multiple of a plain linear fit's
_SLACK = MANIFEST_SLACK + 32  # the arrays' shapes and sizes grow in the manifest too


def fit(corpus: Corpus, config: Config, recorder: Recorder) -> Fitted:
    sparse_budget(corpus, config.changed(max_size=config.max_size or _WITHOUT_A_BUDGET))  # refuses
    recorder.start(corpus.split, config)  # so that the fit can be resumed
    return trial(corpus, config, recorder).finish(recorder)


def trial(corpus: Corpus, config: Config, recorder: Recorder) -> Trial:
    """There is no search, so the trial is the whole fit."""
    config = config.changed(max_size=config.max_size or _WITHOUT_A_BUDGET)
    budget = sparse_budget(corpus, config)
    config = config.changed(vectors=corpus.vectors(config).source, weight_bits=budget.weight_bits)
    log.info("Fitting %s in at most %s bytes", config.model, f"{config.max_size:,}")
    weights = SparseWeights(corpus, config, recorder, corpus.max_length)
    names, a_fit = label_names(corpus, config), linear_seconds(corpus.soft_train)
    seconds = (2 * _FITS + _FITS_OF_SEARCH) * a_fit + baseline_seconds(corpus, config)
    announce_duration(seconds, config, recorder)

    def fitted_to(rows: Examples, words_of: Corpus) -> SavedModel:
        found = weights.fit(sum(names, rows), budget)
        return spelled(_unspelled(corpus, config, *found), words_of, config)

    rows = affordable(corpus.soft_train, config, recorder, _FITS + _FITS_OF_SEARCH)
    started, model = time.monotonic(), fitted_to(rows, corpus)
    effort = progress(time.monotonic() - started, 1, 1, "solver")
    again = max(0.7 * effort["train_seconds"], _FITS * a_fit) + scoring_seconds(corpus)

    def final_pass(saved: SavedModel) -> SavedModel:
        return fitted_to((whole := corpus.with_holdout()).soft_train, whole)

    def fitted_to_fold(fold: Examples) -> Scorer:
        return Classifier(_unspelled(corpus, config, *weights.fit(sum(names, fold), budget))).scorer

    a_fold = _FITS * linear_seconds(corpus.labelled)
    folds = in_folds(corpus, fitted_to_fold, corpus.max_length, a_fold)

    def finish(recorder: Recorder) -> Fitted:
        recorder.start(corpus.split, config)
        return Fitted(model, effort, final_pass, again, folds)

    return Trial(model, finish, is_whole=True)


def sparse_budget(corpus: Corpus, config: Config) -> SparseBudget:
    """What is left of `max_size` after the labels and the manifest. Raises if it is too little."""
    assert config.max_size
    classes, one = len(corpus.labels), np.zeros(1, int)
    # Finer weights and longer keys pay only once most of the useful weights fit.
    is_roomy = config.max_size > 1000 * classes
    weight_bits = config.weight_bits or (6 if is_roomy or classes > MANY_CLASSES else 4)
    budget = SparseBudget(0, classes, weight_bits, key_bits=14 if is_roomy else 10)
    arrays = dict.fromkeys(("keys", "classes.cells", "classes.window"), one)
    arrays |= {"classes.kernel": np.zeros(1), "classes.bias": np.zeros(classes)}
    empty = _unspelled(corpus, config.changed(weight_bits=weight_bits), arrays, 2**32)
    overhead = empty.size() + _SLACK + corpus.confidence_bytes
    if config.max_size < overhead + (fewest := replace(budget, key_bits=10).size(classes, classes)):
        raise too_small(config, overhead + fewest)
    spelling = int(min(SPELLING_SHARE * config.max_size, _MOST_SPELLED_BYTES + 2 * classes))
    return replace(budget, bytes=max(config.max_size - overhead - spelling, fewest))


def _unspelled(corpus: Corpus, config: Config, weights: Weights, buckets: int) -> SavedModel:
    saved = saved_model(corpus, config, {"family": "pruned", "buckets": buckets}, weights)
    encodings = saved.parts[0].encodings | {"classes.bias": "linear8"}
    return saved.with_first_part(vocabulary=Vocabulary([]), encodings=encodings)
