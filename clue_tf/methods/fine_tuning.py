"""Fitting CluE over a pretrained encoder. docs/reference/models.md describes the steps."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clue_tf.config import Config
from clue_tf.engine.devices import check_memory, whole_state
from clue_tf.engine.fitting import fit_network
from clue_tf.engine.replicas import Workers, strategy_for
from clue_tf.methods.added_rows import added_rows
from clue_tf.methods.budget_path import budget_path
from clue_tf.methods.clusters import record_clusters
from clue_tf.methods.cross_validation import FOLDS, CrossValidation, HeldOut
from clue_tf.methods.durations import (
    NetworkDurations,
    affordable,
    announce_duration,
    linear_seconds,
)
from clue_tf.methods.encoder_budget import encoder_shape
from clue_tf.methods.linear_path import (
    PathFitter,
    character_path,
    linear_scores,
    mixing_factors,
    with_path,
    with_refitted_path,
)
from clue_tf.methods.network import announce, built
from clue_tf.methods.network_file import saved_network
from clue_tf.methods.probe import EncodedRows, FrozenEncoder
from clue_tf.methods.probe_folds import probe_in_folds
from clue_tf.methods.saving import Fitted, progress
from clue_tf.methods.warm_start import with_new_rows_repeated
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.encoder_choice import (
    cached_bytes,
    has_few_rows,
    layers_to_train,
    minutes,
)
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, known_shares, raw_scores
from clue_tf.streams.batches import Batches

log = logging.getLogger(__name__)


def fit(corpus: Corpus, config: Config, recorder: Recorder) -> Fitted:
    network, corpus, config, frozen = _built(corpus, config)
    device, few = announce(config), has_few_rows(corpus)
    recorder.start(corpus.split, config)
    durations = NetworkDurations(network, corpus, config)
    tuning = 60 * minutes(corpus, config, config.trained_layers or 0)
    announce_duration(tuning + durations.linear + durations.scoring, config, recorder)
    labelled, holdout = (frozen.rows(corpus, each) for each in (corpus.train, corpus.holdout))
    compares = (
        config.baseline
        and not corpus.start
        and recorder.clock.allows(4 * durations.scoring, config)
    )
    comparison = _frozen_scores(frozen, corpus, labelled, holdout) if compares else {}
    added, pseudo_labelled, config = added_rows(network, frozen, corpus, config, labelled)
    recorder.write_config(corpus.split, config)
    train = sum(added, labelled)
    # Among many pseudo-labelled rows, the holdout's would add too little to train again for.
    trains_again = few and pseudo_labelled <= len(corpus.train)
    start = [variable.numpy() for variable in whole_state(network)] if trains_again else []

    def fine_tune(rows: EncodedRows, config: Config, recorder: Recorder, **options: Any) -> Any:
        def save() -> None:
            if recorder.path:
                recorder.write_model(saved_network(network, corpus, config))

        network.start_from_probe(*rows.probe)
        batches = _training_batches(network, rows, corpus)
        scored = replace(holdout.batches(corpus, tfidf=False), weights=None)
        options["keep_last"] = few
        return fit_network(network, batches, scored, config, recorder, save, **options)

    share = 0.45 if trains_again and config.final_pass else 1
    schedule = fine_tune(train, durations.for_steps(config, recorder, share), recorder)
    model = saved_network(network, corpus, config)
    recorder.write_network(network)
    figures = {
        "device": device,
        "network_score": schedule.best_score,
        "pseudo_labelled_rows": pseudo_labelled,
        "encoder": _encoder_report(corpus, config, labelled) | comparison,
        **(record_clusters(network, corpus, recorder) if network.reads_tfidf else {}),
    }
    fit_path: PathFitter = partial(character_path, corpus=corpus, config=config)
    proxy = None
    if config.linear_path:
        log.info("Fitting the linear path")
        if config.max_size:  # the factors must suit the weights as they are rounded
            model, fit_path = model.as_stored(), budget_path(model, corpus, config, recorder)
        path = fit_path(affordable(train.examples, config, recorder, reserved=durations.scoring))
        scores = raw_scores(Classifier(model), holdout.examples.tokens)
        if few and not corpus.start:  # an earlier network knows the rows of every fold
            proxy = probe_in_folds(labelled + holdout, added, fit_path, corpus, config)
            factors = proxy.factors_for(scores, corpus)
        else:
            both = scores, linear_scores(path, holdout.examples.tokens, corpus)
            factors = mixing_factors(*both, corpus.task, holdout.examples.targets, config.select_by)
        model = with_path(model, path, factors, corpus, config)

    def cross_validate() -> HeldOut:
        folds = proxy
        if folds is None or pseudo_labelled or corpus.teaching:
            # Pseudo-labels and a teacher's labels come from all rows, and would flatter each fold.
            own = labelled.take(np.arange(len(corpus.labelled))) + holdout
            names = added[:-1] if pseudo_labelled else added
            path = fit_path if config.linear_path else None
            folds = probe_in_folds(own, names, path, corpus, config)
        texts = (corpus.labelled.tokens + corpus.holdout.tokens).take(folds.rows)
        return HeldOut(folds.rows, folds.scores, known_shares(Classifier(model).scorer, texts))

    def final_pass(saved: SavedModel) -> SavedModel:
        whole = train + holdout
        if trains_again:
            for variable, value in zip(whole_state(network), start, strict=True):
                variable.assign(value)
            steps = schedule.step * len(whole.examples) // len(train.examples)
            again = config.changed(max_steps=steps, eval_every=steps, time_limit=None)
            fine_tune(whole, again, Recorder(), final_pass=True)
            tuned = saved_network(network, corpus, config).parts[0]
            saved = saved.with_first_part(weights=tuned.weights)
        if config.linear_path:
            saved = with_refitted_path(saved, fit_path(whole.examples))
        return saved

    effort = progress(schedule.seconds, schedule.step, schedule.best_step, schedule.stopped_by)
    again = trains_again * schedule.seconds + config.linear_path * linear_seconds(train.examples)
    last = final_pass if trains_again or config.linear_path else None
    seconds = 0 if proxy else FOLDS * linear_seconds(corpus.labelled)
    folds = CrossValidation(cross_validate, seconds, uses_proxy=True)
    return Fitted(model, effort | figures, last, again + durations.scoring / 2, folds)


def help_the_chief(corpus: Corpus, config: Config) -> None:
    network, corpus, config, frozen = _built(corpus, config)
    labelled = frozen.rows(corpus, corpus.train)
    added, _, config = added_rows(network, frozen, corpus, config, labelled)
    batches = _training_batches(network, sum(added, labelled), corpus)
    Workers(network, strategy_for(config), batches, config).follow()


def _built(corpus: Corpus, config: Config) -> tuple[Any, Corpus, Config, FrozenEncoder]:
    if config.max_size:
        shape = encoder_shape(corpus, config)
        corpus, config = corpus.with_settings(corpus.settings | shape), config.changed(**shape)
    # Adding rows to the states copies them, and for a moment three copies exist.
    advice = "Use --max-rows, a lower max_length or --encoder lstm."
    check_memory("The encoder's states", 3 * cached_bytes(corpus), advice)
    layers, depth = layers_to_train(corpus, config), corpus.checkpoint.facts["depth"]
    log.info("Encoder: %s, with %d of its %d layers trained", config.encoder, layers, depth)
    network, _, config = built(corpus, config.changed(trained_layers=layers))
    return network, corpus, config, FrozenEncoder(network)


def _training_batches(network: Any, rows: EncodedRows, corpus: Corpus) -> Batches:
    batches = rows.batches(corpus, tfidf=network.reads_tfidf)
    return with_new_rows_repeated(batches, rows.examples, corpus.start)


def _frozen_scores(
    frozen: FrozenEncoder, corpus: Corpus, train: EncodedRows, holdout: EncodedRows
) -> dict[str, Any]:
    """The score of a logistic regression over the frozen encoder, on the same rows."""

    task = corpus.task

    def score(split: str, rows: EncodedRows, means: Any, scored: Examples) -> dict[str, Any]:
        kernel, bias = train.probe
        on_holdout, targets = holdout.encoded.means @ kernel + bias, holdout.examples.targets
        confidence = task.confidence(on_holdout, targets, rescale=True, measure=task.measure)
        kernel, bias = rows.probe
        probabilities = task.probabilities(confidence.scaled(means @ kernel + bias))
        found: Any = task.evaluate(scored.rows.labels, probabilities, corpus.labels, confidence)
        keys = task.measure, f"{task.measure}_interval"
        return {f"frozen_{split}_{key}": found[key] for key in keys}

    if not (test := corpus.test):
        return score("holdout", train, holdout.encoded.means, holdout.examples)
    pieces = corpus.pieces(test.tokens).inputs["pieces"]
    means = frozen.encode(pieces, "test texts", keep_states=False).means
    rows = train + holdout if corpus.config.final_pass else train
    return score("test", rows, means, test)


def _encoder_report(corpus: Corpus, config: Config, train: EncodedRows) -> dict[str, Any]:
    facts, length = corpus.checkpoint.facts, corpus.checkpoint.length(corpus.max_length)
    cut = int(np.sum(train.encoded.states.lengths == length))
    if cut:
        rest = "The linear path reads on" if config.linear_path else "The rest is not read"
        log.warning("%s training texts fill the encoder's %d pieces. %s.", f"{cut:,}", length, rest)
    named = {key: facts[key] for key in ("encoder", "revision", "licence", "depth")}
    return named | {"trained_layers": config.trained_layers, "training_rows_cut": cut}
