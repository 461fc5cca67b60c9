"""The plan of one model whose kind is settled: its steps, its layers and its stages."""

import math
from dataclasses import replace

import numpy as np

from clue_tf.config import Config
from clue_tf.errors import ClueError
from clue_tf.plan import durations, thresholds
from clue_tf.plan.plan import ModelPlan, Reasons, Settings
from clue_tf.plan.profile import Profile
from clue_tf.recipes import ENCODER_LENGTH, PAPER_LENGTHS
from clue_tf.terminal import size

# Nothing is left to refit on or to compare on, and the unlabelled rows are most of what there is.
_WITHOUT_HOLDOUT = {"final_pass": False, "baseline": False, "use_unlabelled": True}


def model_plan(
    profile: Profile, settings: Settings, *, taught_texts: int = 0, may_warm_start: bool = True
) -> ModelPlan:
    """`settings` are the user's, with the model and the encoder among them."""
    new_rows = profile.new_rows if may_warm_start else None
    config, reasons = fitted_config(profile, settings, taught_texts, new_rows)
    warm_start = new_rows is not None and bool(config.kind.network)
    has_folds, reasons["cross_validate"] = _cross_validates(profile, config, warm_start)

    # From here on, a teacher's texts count as training rows.
    pseudo_labels = 0 if taught_texts else _pseudo_labels(profile, config)
    profile = replace(
        profile, train=replace(profile.train, count=profile.train.count + taught_texts)
    )
    _check(profile, config)
    keep_last, refit_steps = False, 0
    if config.is_pretrained and config.kind.network:
        keep_last = profile.labelled_rows <= thresholds.FEW_ROWS
        # Among a teacher's texts or many pseudo-labels, the holdout's rows would add too little.
        adds_much = keep_last and not taught_texts and pseudo_labels <= profile.train.count
        if adds_much and config.final_pass:
            refit_steps = math.ceil(thresholds.REFIT_SHARE * (config.max_steps or 0))
        rows = profile.labelled_rows + pseudo_labels
        layers, reasons["trained_layers"] = _trained_layers(profile, config, rows, refit_steps)
        config = config.changed(trained_layers=layers)
    return ModelPlan(
        config=config,
        reasons=reasons,
        seconds=durations.durations_of(profile, config, refit_steps, has_folds),
        folds=config.kind.folds if has_folds else 0,
        is_taught=taught_texts > 0,
        warm_start=warm_start,
        keep_last=keep_last,
        refit_steps=refit_steps,
    )


def fitted_config(
    profile: Profile, settings: Settings, taught_texts: int = 0, new_rows: int | None = None
) -> tuple[Config, Reasons]:
    """The recipe's settings and the named ones, with those filled in that follow the profile."""
    is_short = settings.get("field") == "title" or profile.median_length <= thresholds.SHORT_TEXT
    has_few_words = profile.words <= thresholds.FEW_WORDS
    config = Config.from_recipe(profile.dataset, not is_short, has_few_words, **settings)
    if not profile.holdout_rows:
        config = config.changed(**{k: x for k, x in _WITHOUT_HOLDOUT.items() if k not in settings})
    is_paper = config.recipe == "paper"
    rows = profile.train.count + (taught_texts or _pseudo_labels(profile, config))

    usual_length = 20 if is_short else 200
    if is_paper:
        usual_length = PAPER_LENGTHS.get((profile.dataset, is_short), usual_length)
    batch_size = min(config.batch_size or (64 if is_short else 512), rows)
    decided: Settings = {"max_length": config.max_length or usual_length, "batch_size": batch_size}
    lengths = f"The texts are {'short' if is_short else 'long'}"
    lengths += f", with a median of {profile.median_length:.0f} tokens."
    reasons = dict.fromkeys(("max_length", "batch_size"), lengths)

    steps, eval_every = _steps(config, rows, batch_size, is_short, new_rows)
    decided |= {"max_steps": steps, "eval_every": config.eval_every or eval_every}
    epochs = f"That is {steps * batch_size / rows:.1f} epochs of about {rows:,} rows."
    reasons |= {"max_steps": epochs, "eval_every": f"It follows the {steps:,} steps."}

    if config.select_by != "macro_f1":
        decided["select_by"] = profile.measure
    if config.kind.network:  # an n-gram model searches for its own clusters
        clusters = profile.classes if is_paper else min(profile.classes, thresholds.MOST_CLUSTERS)
        decided["num_clusters"] = config.num_clusters or clusters
        decided["own_words"] = 100 if config.own_words is None else config.own_words
        reasons["num_clusters"] = f"There are {profile.classes:,} classes."
        decided |= _devices(profile, config)
        gpus = f"This machine has {profile.machine.gpus or 'no'} GPUs."
        reasons |= dict.fromkeys(("xla", "replicas"), gpus)
    if _may_only_align(config) and not is_paper and settings.get("head", "auto") == "auto":
        decided["head"] = "align"
        reasons["head"] = "Refining the states by their alignment takes time, and gains nothing."
    if not config.takes("vectors"):
        decided["vectors"] = "none"
    elif config.vectors == "auto":
        decided["vectors"], reasons["vectors"] = automatic_vectors(profile)
    config = config.changed(**decided)
    return config, {key: x for key, x in reasons.items() if config.takes(key)}


def automatic_vectors(profile: Profile) -> tuple[str, str]:
    """What `vectors=auto` stands for, and why."""
    source, share = thresholds.ENGLISH_ENCODER, profile.english_share
    if share is None:
        return "none", "Start from random word vectors, since no others are at hand offline."
    if share >= thresholds.ENGLISH_SHARE:
        return source, f"Start from the word vectors of {source}, since the words are English."
    return "none", (
        f"Start from random word vectors, since English words make up only {share:.0%} of the "
        f"text. For another language, try --vectors {thresholds.MULTILINGUAL_ENCODER}."
    )


def within_time_limit(seconds: float, config: Config) -> float:
    """As many of these seconds as `time_limit` leaves for the encoder."""
    share = thresholds.SHARE_OF_TIME_LIMIT * (config.time_limit or math.inf)
    return min(seconds, max(share, 60 * thresholds.FEWEST_MINUTES))


def _may_only_align(config: Config) -> bool:
    """Whether the model has clusters of texts, and nothing asks for the paper's layers."""
    is_plain = (config.num_layers, config.score) == (1, "dot")
    return config.takes("head") and bool(config.kind.autoencoder) and is_plain


def _check(profile: Profile, config: Config) -> None:
    if config.kind.needs_encoder and not config.is_pretrained:
        raise ClueError(f"{config.model} needs a pretrained encoder, and not {config.encoder}.")
    if not (profile.holdout_rows or config.kind.takes_guesses):
        raise ClueError(f"{config.model} needs labelled rows that no model chose.")
    if config.takes("head") and config.head == "align" and not _may_only_align(config):
        raise ClueError(
            "head=align needs an autoencoder, and takes no num_layers or score. Try head=clue."
        )
    if config.adds_frozen_encoder and config.max_size:
        raise ClueError("No frozen_encoder keeps to --max-size. Leave out one of the two.")
    if config.is_pretrained and config.kind.network:
        needed = thresholds.COPIES_OF_STATES * durations.state_bytes(profile, config)
        if needed > profile.machine.memory:
            raise ClueError(
                f"The encoder's states may need {size(needed)}, and this machine has "
                f"{size(profile.machine.memory)}. Use --max-rows, a lower max_length or "
                "--encoder lstm."
            )
    shares_budget = config.is_pretrained or (config.cluster_table and config.takes("cluster_table"))
    if config.max_size and config.has_linear_path and not shares_budget:
        raise ClueError(
            "No linear path keeps to --max-size. Without --model, one that does is chosen."
        )
    if config.effort == "quick" and config.kind.uses_tensorflow:
        raise ClueError(
            f"--effort quick never uses TensorFlow, which this {config.model} needs. Leave out "
            "either the effort or the model."
        )


def _steps(
    config: Config, rows: int, batch_size: int, is_short: bool, new_rows: int | None
) -> tuple[int, int]:
    """The steps of training, and those between evaluations on the holdout."""
    epoch = math.ceil(rows / batch_size)
    if config.is_pretrained:
        fewest, most = (epochs * epoch for epochs in thresholds.FINE_TUNING_EPOCHS[config.effort])
        steps = config.max_steps or max(fewest, min(most, thresholds.FINE_TUNING_STEPS))
    elif config.rate_decay and not config.kind.stops_early:
        epochs = thresholds.EPOCHS_OF_SHORT_TEXTS if is_short else thresholds.EPOCHS_OF_LONG_TEXTS
        fewest, most = thresholds.STEPS
        usual = max(min(epochs * epoch, most), thresholds.FEWEST_EPOCHS * epoch, fewest)
        steps = config.max_steps or usual
    else:
        # Four times an epoch keeps evaluation to about a tenth of the time.
        steps, eval_every = config.max_steps or 10 * epoch, rows // batch_size // 4
        if new_rows is None or not config.rate_decay:
            return steps, min(max(eval_every, 10), 1000)
    if new_rows is not None and config.rate_decay:
        # Each new row is met once or twice, among as many of the others.
        steps = config.max_steps or min(steps, max(3 * new_rows // batch_size, steps // 6, 1))
        return steps, math.ceil(steps / 2)
    return steps, min(math.ceil(steps / (4 if config.is_pretrained else 8)), 5000)


def rows_to_guess(profile: Profile, config: Config) -> int:
    """How many of the unlabelled rows get a guess."""
    # A guess names one class. With several labels to a text, that did worse than the names alone.
    if not (config.use_unlabelled and config.kind.takes_guesses and profile.classes_compete):
        return 0
    most = thresholds.MOST_ROWS_GUESSED
    if not profile.holdout_rows:
        most = thresholds.MOST_ROWS_GUESSED_WITHOUT_HOLDOUT
    affordable = thresholds.MOST_TOKENS_PROBED / (1 + profile.train.mean_length(ENCODER_LENGTH))
    return min(profile.unlabelled_rows, most, int(affordable))


def _pseudo_labels(profile: Profile, config: Config) -> int:
    """About how many unlabelled rows will train."""
    return int(thresholds.SHARE_OF_GUESSES * rows_to_guess(profile, config))


def _devices(profile: Profile, config: Config) -> Settings:
    machine = profile.machine
    replicas = config.replicas or max(machine.gpus, 1)
    xla = machine.gpus > 0 if config.xla is None else config.xla
    # XLA cannot compile a step that spans devices.
    return {"replicas": replicas, "xla": xla and replicas == 1 and not machine.is_one_of_several}


def _trained_layers(
    profile: Profile, config: Config, rows: int, refit_steps: int
) -> tuple[int, str]:
    """How many of the encoder's layers are fine-tuned, from the top, and why."""
    assert profile.encoder
    depth = min(config.encoder_layers or profile.encoder.depth, profile.encoder.depth)
    if config.trained_layers is not None:
        layers, reason = min(config.trained_layers, depth), "as you asked"
    else:
        few_to_many = [thresholds.FEW_ROWS / 2, thresholds.FEW_ROWS]
        minutes = [thresholds.MINUTES_WITH_FEW_ROWS, thresholds.MINUTES]
        allowed = 60 * float(np.interp(rows, few_to_many, minutes))
        allowed = within_time_limit(math.inf if config.effort == "best" else allowed, config)
        left = allowed - durations.encoding_seconds(profile, config)
        steps = (config.max_steps or 0) + refit_steps
        layers = depth
        while layers and durations.tuning_seconds(profile, config, layers, steps) > left:
            layers -= 1
        reason = "since the effort is best"
        if not math.isinf(allowed):
            reason = f"which is as many as fit in {durations.in_words(allowed)} on this machine"
    return layers, f"Fine-tune {layers} of its {depth} layers, {reason}."


def _cross_validates(profile: Profile, config: Config, warm_start: bool) -> tuple[bool, str]:
    """Folds mix the holdout with the training rows, which is right only if the two are alike."""
    if not profile.holdout_rows:
        return False, (
            f"Measure no accuracy and promise no precision, since that takes "
            f"{thresholds.FEWEST_FAIR_ROWS} labelled rows that no model chose."
        )
    has_quick_fit = config.kind.linear_fits or config.is_pretrained or config.has_linear_path
    reasons_against = {
        "cross_validate is off": not config.cross_validate,
        "it is large enough": profile.labelled_rows > thresholds.FEW_ROWS,
        "its rows are not like the others": profile.has_own_holdout,
        "final_pass is off, which keeps it apart": not config.final_pass,
        "the earlier network knows the other rows": warm_start,
        "this model is too slow to cross-validate": not has_quick_fit,
    }
    for reason, holds in reasons_against.items():
        if holds:
            return False, f"Calibrate on the holdout, since {reason}."
    return True, (
        f"Calibrate by cross-validation, since a holdout of {profile.holdout_rows:,} rows is small."
    )
