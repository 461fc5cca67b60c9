"""Fitting `tfidf-linear`. It needs no TensorFlow."""

import logging
import time
from functools import partial

from clue_tf.config import Config
from clue_tf.linear.tfidf_svm import fit_svm
from clue_tf.methods.cross_validation import in_folds
from clue_tf.methods.durations import affordable, announce_duration, linear_seconds, scoring_seconds
from clue_tf.methods.saving import Fitted, progress, saved_model
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.parts import Scorer
from clue_tf.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_FOLDS = 10  # a fit is quick, and with more folds each is more like the final model


def fit(corpus: Corpus, config: Config, recorder: Recorder) -> Fitted:
    def fitted_to(examples: Examples) -> SavedModel:
        solve = partial(fit_svm, examples, corpus.max_length, config.seed)
        # The rows' digests name the fit, since folds of the rows may be of one size.
        weights = recorder.kept(f"svm {examples.rows.digests.sum()}", solve)
        saved = saved_model(corpus, config, {"family": "tfidf"}, weights)
        return saved.with_first_part(vocabulary=Vocabulary([]))

    def fitted_to_fold(examples: Examples) -> Scorer:
        return Classifier(fitted_to(examples)).scorer

    log.info("Fitting %s", config.model)
    recorder.start(corpus.split, config)
    announce_duration((1 + config.final_pass) * linear_seconds(corpus.train), config, recorder)
    started, model = time.monotonic(), fitted_to(affordable(corpus.train, config, recorder))
    effort = progress(seconds := time.monotonic() - started, 1, 1, "solver")

    def final_pass(saved: SavedModel) -> SavedModel:
        return fitted_to(corpus.train + corpus.holdout)

    again = max(seconds, linear_seconds(corpus.train))
    folds = in_folds(corpus, fitted_to_fold, corpus.max_length, again, folds=_FOLDS)
    return Fitted(model, effort, final_pass, again + scoring_seconds(corpus), folds)
