"""Fitting a Keras network, and the linear path beside it."""

import logging
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

import keras

from clue_tf.config import Config
from clue_tf.engine import devices
from clue_tf.engine.building import build_network
from clue_tf.engine.fitting import fit_network
from clue_tf.engine.replicas import Workers, strategy_for
from clue_tf.methods.budget import fewest_words, words_that_fit
from clue_tf.methods.budget_path import budget_path
from clue_tf.methods.clusters import record_clusters
from clue_tf.methods.cross_validation import in_folds
from clue_tf.methods.durations import (
    NetworkDurations,
    affordable,
    announce_duration,
    linear_seconds,
)
from clue_tf.methods.linear_path import (
    joined,
    path_length,
    path_scorer,
    usual_path,
    with_refitted_path,
)
from clue_tf.methods.network_file import saved_network
from clue_tf.methods.pseudo_labels import fit_autoencoder, pseudo_labelled, takes_pseudo_labels
from clue_tf.methods.saving import Fitted, Trial, progress
from clue_tf.methods.warm_start import take_over_weights, with_new_rows_repeated
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.parts import Scorer
from clue_tf.streams.batches import Batches

log = logging.getLogger(__name__)

_TRIAL_SHARE = 6


def fit(corpus: Corpus, config: Config, recorder: Recorder) -> Fitted:
    network, corpus, config = built(corpus, config)
    device = announce(config)
    recorder.start(corpus.split, config)
    train, batches, config = _training_rows(network, corpus, config)
    recorder.write_config(corpus.split, config)
    durations = NetworkDurations(network, corpus, config)
    announce_duration(durations.steps + durations.linear + durations.scoring, config, recorder)

    def save() -> None:
        if recorder.path:
            recorder.write_model(saved_network(network, corpus, config))

    # The classifier never reads tf-idf, so without it evaluation skips the autoencoder.
    holdout = replace(Batches.of(corpus, corpus.holdout, tfidf=False), weights=None)
    limited = durations.for_steps(config, recorder)
    schedule = fit_network(network, batches, holdout, limited, recorder, save)
    del batches  # the linear path needs the memory
    model = saved_network(network, corpus, config)
    recorder.write_network(network)
    figures = {
        "device": device,
        "network_score": schedule.best_score,
        "pseudo_labelled_rows": len(train) - len(corpus.train),
        **(record_clusters(network, corpus, recorder) if network.reads_tfidf else {}),
    }

    def final_pass(saved: SavedModel) -> SavedModel:
        return with_refitted_path(saved, fit_path(train + corpus.holdout))

    if config.linear_path:
        log.info("Fitting the linear path")
        fit_path = (
            budget_path(model, corpus, config, recorder)
            if config.max_size
            else usual_path(corpus, config, recorder)
        )
        path = fit_path(affordable(train, config, recorder, reserved=durations.scoring))
        model = joined(model.as_stored(), path, corpus, config)
    effort = progress(schedule.seconds, schedule.step, schedule.best_step, schedule.stopped_by)
    if not config.linear_path:
        return Fitted(model, effort | figures)

    def path_of_fold(fold: Examples) -> Scorer:
        return path_scorer(fit_path(fold), corpus)

    a_fold = linear_seconds(corpus.labelled)
    folds = in_folds(corpus, path_of_fold, path_length(corpus), a_fold, is_proxy=True)
    seconds = linear_seconds(train) + durations.scoring / 2
    return Fitted(model, effort | figures, final_pass, seconds, folds)


def trial(corpus: Corpus, config: Config, recorder: Recorder) -> Trial:
    """A share of the steps, with the rate's whole rise and fall."""
    method, steps = resolve_name(config.kind.method), -(-(config.max_steps or 1) // _TRIAL_SHARE)
    brief = corpus.with_settings(
        corpus.settings | {"max_steps": steps, "eval_every": steps, "baseline": False},
        with_test=False,
    )
    return Trial(method(brief, brief.config, recorder).model, partial(method, corpus, config))


def announce(config: Config) -> str:
    """Say what is trained, and return the name of the device."""
    device = devices.device_name()
    if strategy := strategy_for(config):
        device += f" × {strategy.num_replicas_in_sync}"
    devices.warn_of_unused_card()
    log.info(
        "Training %s (%s recipe) on %s in %s, XLA %s",
        *(config.model, config.recipe, device, config.precision, "on" if config.xla else "off"),
    )
    return device


def help_the_chief(corpus: Corpus, config: Config) -> None:
    """Take this machine's share of each step, and write nothing."""
    network, corpus, config = built(corpus, config)
    _, batches, config = _training_rows(network, corpus, config)
    Workers(network, strategy_for(config), batches, config).follow()


def built(corpus: Corpus, config: Config) -> tuple[keras.Model, Corpus, Config]:
    if strategy_for(config):
        config = config.changed(xla=False)  # it cannot compile a step that spans devices
    if config.max_size and not (config.has_cluster_table or config.is_pretrained):
        few = corpus.with_words(fewest_words(config))
        smallest = saved_network(build_network(config, few)[0], few, config)
        corpus = corpus.with_words(words_that_fit(smallest, corpus, config))
        config = config.changed(max_words=len(corpus.vocabulary.words))
        log.info("The budget has room for %s words", f"{config.max_words:,}")
    network, config = build_network(config, corpus)
    if corpus.start:
        take_over_weights(network, corpus, corpus.start)
    return network, corpus, config


def _training_rows(
    network: keras.Model, corpus: Corpus, config: Config
) -> tuple[Examples, Batches, Config]:
    """With any pseudo-labelled ones, for which the settings may allow more steps."""
    train = corpus.train
    if network.reads_tfidf and len(corpus.unlabelled):
        fit_autoencoder(network, corpus, config)
        if takes_pseudo_labels(corpus):
            train += pseudo_labelled(network, corpus, config)
            config = corpus.config_for_rows(config, len(train))
    batches = Batches.of(corpus, train, tfidf=network.reads_tfidf)
    return train, with_new_rows_repeated(batches, train, corpus.start), config
