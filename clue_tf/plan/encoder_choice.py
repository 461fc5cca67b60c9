"""Whether a model reads its texts with a pretrained encoder, and with which."""

import math
from dataclasses import replace

from clue_tf.config import Config
from clue_tf.errors import ClueError, listing
from clue_tf.model_kinds import BASELINE, BUILT_IN_ENCODERS, DEFAULT_MODEL, QUICK_MODEL
from clue_tf.plan import durations, thresholds
from clue_tf.plan.model_plans import fitted_config, within_time_limit
from clue_tf.plan.plan import Reasons, Settings
from clue_tf.plan.profile import Profile

# The choice of model reads only these settings, so that naming another never changes it.
_DECIDING = ("recipe", "effort", "time_limit", "field")


def deciding(request: Settings) -> Settings:
    return {key: request[key] for key in _DECIDING if key in request}


def usual_model(request: Settings) -> str:
    return QUICK_MODEL if request.get("effort") == "quick" else DEFAULT_MODEL


def affordable_model(profile: Profile, request: Settings) -> str:
    """The usual model, unless there are too few labels to fine-tune on and no holdout to check."""
    has_few = not profile.holdout_rows and profile.labelled_rows <= thresholds.MOST_ROWS_LEFT_FROZEN
    wants_network = request.get("effort") == "best" or why_lstm_is_asked_for(request)
    has_encoder = profile.encoder and request.get("encoder") not in BUILT_IN_ENCODERS
    return QUICK_MODEL if has_few and has_encoder and not wants_network else usual_model(request)


def _named(request: Settings) -> Settings:
    return {key: value for key, value in request.items() if value != "auto"}


def lstm_settings(request: Settings) -> list[str]:
    """The named settings that CluE has with its LSTM, and lacks with a pretrained encoder."""
    given = _named(request)
    lstm = Config().changed(embedding=given.get("embedding", "se"))
    pretrained = Config().changed(encoder=thresholds.ENGLISH_ENCODER)
    return [key for key in given if lstm.takes(key) and not pretrained.takes(key)]


def why_lstm_is_asked_for(request: Settings) -> str:
    """Empty unless the request rules a pretrained encoder out without naming another."""
    if _named(request).get("frozen_encoder", "none") != "none" and "encoder" not in _named(request):
        return "a frozen encoder is added only to the LSTM"
    if "encoder" in request:
        return ""
    if request.get("recipe") == "paper":
        return "the paper's recipe has it"
    keys = lstm_settings(request)
    return f"only the LSTM has the setting {listing(keys)}" if keys else ""


def may_choose_encoder(request: Settings) -> bool:
    """Of a request without a byte budget."""
    kind = Config.from_recipe(**{"model": usual_model(request)} | request).kind
    if request.get("encoder", "auto") != "auto":
        return False
    if kind.needs_encoder and "model" in request:
        return True
    return bool(kind.pretrained or kind.needs_encoder) and not why_lstm_is_asked_for(request)


def why_not_english(profile: Profile) -> str:
    """A sentence for the user, or nothing if an English encoder will do."""
    if profile.other_languages:
        return profile.other_languages
    # Titles and single words are too short to tell one by one, but together they show a language.
    if profile.english_share is not None and profile.english_share < thresholds.ENGLISH_SHARE:
        return f"English words make up only {profile.english_share:.0%} of the text."
    return ""


def encoder_for_languages(profile: Profile) -> str:
    if why_not_english(profile):
        return thresholds.MULTILINGUAL_ENCODER
    if profile.uses_best_encoder:
        return thresholds.BEST_ENGLISH_ENCODER
    return thresholds.ENGLISH_ENCODER


def with_best_encoder(profile: Profile, request: Settings) -> Profile:
    """The same, if that encoder is not at hand or needs more memory or time than there is."""
    best = replace(profile, encoder=profile.best_encoder, uses_best_encoder=True)
    return profile if why_no_encoder(best, request) else best


def why_no_encoder(profile: Profile, request: Settings) -> str:
    """Empty if the usual model can afford the encoder for the corpus's languages."""
    if not profile.encoder:
        return "no pretrained encoder is at hand offline."
    name = encoder_for_languages(profile)
    usual = deciding(request) | {"model": affordable_model(profile, request), "encoder": name}
    config, _ = fitted_config(profile, usual)
    is_best, fine_tunes = config.effort == "best", bool(config.kind.network)

    def seconds(layers: int) -> float:
        steps = (config.max_steps or 0) if fine_tunes else 0
        tuning = durations.tuning_seconds(profile, config, layers, steps)
        return durations.encoding_seconds(profile, config) + tuning

    # In English the LSTM has pretrained vectors, and from many rows it beats a frozen encoder.
    least = seconds(0 if why_not_english(profile) else 1)
    if least > within_time_limit(math.inf if is_best else 60 * thresholds.MINUTES, config):
        bound = "the time limit" if within_time_limit(least, config) < least else "this machine"
        cost = f"--encoder {name} would take {durations.in_words(least)}"
        if fine_tunes and not is_best:
            whole = durations.in_words(seconds(profile.encoder.depth))
            cost += f", and --effort best, which fine-tunes all of it, {whole}"
        return f"this corpus is large for {bound}. {cost}."
    half_of_memory = profile.machine.memory / 2 / thresholds.COPIES_OF_STATES
    room = half_of_memory if is_best else min(half_of_memory, thresholds.MOST_STATE_BYTES)
    if fine_tunes and durations.state_bytes(profile, config) > room:
        return "the encoder's states for this corpus would take too much memory."
    return ""


def _adding(encoder: str) -> str:
    return f"Add {encoder}, frozen, if the holdout shows that it helps."


def _has_time_for_frozen(profile: Profile, request: Settings) -> bool:
    allowed = thresholds.ADDED_ENCODERS_SHARE_OF_TIME * (request.get("time_limit") or math.inf)
    return bool(profile.encoder) and sum(durations.added_encoder_seconds(profile)) <= allowed


def encoder_for_audit(profile: Profile) -> tuple[str | None, str]:
    """The encoder with which `audit` reads the texts beside their n-grams, if any, and why."""
    if not profile.encoder:
        return None, "Auditing by n-grams alone, since no pretrained encoder is at hand offline."
    name = encoder_for_languages(profile)
    config = Config.from_recipe(model=QUICK_MODEL, encoder=name, use_unlabelled=False)
    seconds = durations.encoding_seconds(profile, config)
    if seconds <= 60 * thresholds.AUDIT_MINUTES:
        return name, f"Auditing with {name}. {why_not_english(profile)}".rstrip()
    advice = f"--encoder {name} would take {durations.in_words(seconds)}."
    return None, f"Auditing by n-grams alone, since the texts are many or long. {advice}"


def chosen_model(profile: Profile, request: Settings) -> tuple[Settings, Reasons]:
    """The model and its encoder, for a request without a byte budget."""
    model = request.get("model", affordable_model(profile, request))
    is_quick = request.get("effort") == "quick" and "model" not in request
    if "model" in request:
        reasons = {"model": f"Train {model}, as you asked."}
    elif is_quick:
        reasons = {"model": f"Train {model}, which needs no TensorFlow, since the effort is quick."}
    elif model == QUICK_MODEL:
        reasons = {"model": f"Train {model}, since there are too few labels to fine-tune on."}
    else:
        reasons = {"model": f"Train {model}, the default model."}

    if not may_choose_encoder(request):
        reason = why_lstm_is_asked_for(request)
        if reason and is_quick:
            raise ClueError(
                f"--effort quick trains no LSTM, but {reason}. Leave out one of the two."
            )
        if (added := _named(request).get("frozen_encoder", "none")) != "none":
            reasons["frozen_encoder"] = _adding(added)
        if reason and Config().changed(model=model).kind.pretrained:
            reasons["encoder"] = f"Read the texts with the LSTM, since {reason}."
        elif "encoder" in request and request["encoder"] != "auto":
            reasons["encoder"] = f"Read the texts with {request['encoder']}, as you asked."
        return {"model": model}, reasons

    refusal = why_no_encoder(profile, request)
    if refusal and is_quick:
        return {"model": BASELINE, "encoder": "auto"}, {
            "model": f"Train {BASELINE}, since {refusal}"
        }
    if refusal and model != QUICK_MODEL:
        reasons["encoder"] = f"Read the texts with the LSTM, since {refusal}"
        chosen = {"model": model, "encoder": "lstm"}
        if "frozen_encoder" not in _named(request) and _has_time_for_frozen(profile, request):
            chosen["frozen_encoder"] = name = encoder_for_languages(profile)
            reasons["frozen_encoder"] = _adding(name)
        return chosen, reasons
    if not profile.encoder:
        raise ClueError(f"Cannot train {model}, since {refusal}")
    encoder = encoder_for_languages(profile)
    languages = why_not_english(profile) or "They are in English."
    reasons["encoder"] = f"Read the texts with {encoder}. {languages}"
    return {"model": model, "encoder": encoder}, reasons
