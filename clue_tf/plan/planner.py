"""Making the plan of a run."""

from clue_tf.config import Config, parsed
from clue_tf.errors import ClueError
from clue_tf.model_kinds import BASELINE
from clue_tf.plan import budget, thresholds
from clue_tf.plan.durations import guessing_seconds
from clue_tf.plan.encoder_choice import (
    affordable_model,
    chosen_model,
    encoder_for_languages,
    lstm_settings,
    may_choose_encoder,
    why_no_encoder,
    why_not_english,
    with_best_encoder,
)
from clue_tf.plan.model_plans import automatic_vectors, model_plan, rows_to_guess
from clue_tf.plan.plan import Distillation, Guessing, ModelPlan, Plan, Settings
from clue_tf.plan.profile import Profile
from clue_tf.settings import COMMON
from clue_tf.terminal import size

# The teacher and the baseline read the rows as the model does, and have their own shape.
_SHARED_WITH_TEACHER = COMMON - {"model", "max_size", "weight_bits", "max_length", "teacher"}
_SHARED_WITH_TEACHER |= {"vectors", "time_limit", "use_unlabelled"}
_SHARED_WITH_BASELINE = {
    *("seed", "tokenizer_version", "select_by", "time_limit", "feature_columns"),
    *("class_weight", "favour_rare_classes", "cross_validate"),
}


def plan(profile: Profile, request: Settings, *, chooses: bool = True) -> Plan:
    """Decide all that a run will do. `request` has the settings that the user named.

    Unless it `chooses`, a byte budget gets one candidate and no teacher of its own.

    The plan's `settings` have each value that will be used, and "auto" for a setting that has no
    effect. One on which the candidates differ is only among each one's own.
    """
    request = parsed(request)
    teacher, reasons = None, dict.fromkeys(request, "You named it.")
    # These reasons are printed, so they say more than that.
    for key in ("model", "encoder", "frozen_encoder", "vectors", "teacher", "use_unlabelled"):
        reasons.pop(key, None)
    if not request.get("max_size"):
        profile = with_best_encoder(profile, request)
        chosen, found = chosen_model(profile, request)
        options, reasons = [request | chosen], reasons | found
    elif chooses:
        request = _without_open_encoder(request)
        options = budget.candidates(profile, request, is_taught=_names_teacher(request))
        teacher, reasons["teacher"] = _teacher(profile, request, options)
    else:
        options = [budget.only_model(profile, _without_open_encoder(request))]

    distillation, candidates = None, [model_plan(profile, each) for each in options]
    if teacher or _names_teacher(request):
        distillation = _distillation(profile, request)
        candidates = _students(profile, request, candidates, options, distillation, teacher)
    if _names_teacher(request):
        reasons["teacher"] = f"Distil {request['teacher']} into it, as you asked."
    if len(candidates) == 1:
        reasons = candidates[0].reasons | reasons
    if request.get("max_size"):
        reasons["model"] = _budget_reason(candidates)
    untaught = [each.untaught or each for each in candidates if each.untaught or not each.is_taught]
    if guessing := _guessing(profile, request, [*filter(None, [teacher]), *untaught]):
        reasons["use_unlabelled"] = (
            f"Guess the labels of {guessing.rows:,} rows that have none, and learn from the surest."
        )
    return Plan(
        request=request,
        settings=_agreed_settings(request, candidates, teacher),
        reasons=reasons,
        candidates=candidates,
        guessing=guessing,
        teacher=teacher,
        distillation=distillation,
        baseline=_baseline(profile, candidates),
    )


def depends_on_language(profile: Profile, request: Settings) -> bool:
    """Whether the plan needs to know if the texts are in English."""
    request = parsed(request)
    asked = Config.from_recipe(**request)
    if _guesses_by_encoder(profile, request) and not asked.is_pretrained:
        return True
    is_open = request.get("vectors", "auto") == "auto" and not asked.is_pretrained
    may_have_teacher = _names_teacher(request) or (asked.max_size and asked.recipe == "default")
    if is_open and (may_have_teacher or (asked.vectors == "auto" and asked.takes("vectors"))):
        return True
    return not asked.max_size and may_choose_encoder(request)


def wanted_encoder(profile: Profile, request: Settings, *, chooses: bool = True) -> str | None:
    """The pretrained encoder whose facts the plan needs, so that no other is downloaded."""
    request = parsed(request)
    asked = Config.from_recipe(**request)
    if asked.is_pretrained:
        return asked.encoder
    if asked.adds_frozen_encoder:
        return asked.frozen_encoder
    if _guesses_by_encoder(profile, request):
        return encoder_for_languages(profile)
    if not asked.max_size:
        return encoder_for_languages(profile) if may_choose_encoder(request) else None
    request = _without_open_encoder(request)
    teaches = not _why_no_teacher(profile, request) and request.get("vectors", "auto") == "auto"
    is_candidate = asked.recipe == "default" and budget.may_hold_encoder(profile, request)
    return encoder_for_languages(profile) if chooses and (teaches or is_candidate) else None


def wants_best_encoder(profile: Profile, request: Settings, *, chooses: bool = True) -> bool:
    """Whether the plan needs its facts, for the model or under a byte budget for the teacher."""
    request = parsed(request)
    if request.get("effort") != "best" or why_not_english(profile):
        return False
    if not request.get("max_size"):
        return may_choose_encoder(request)
    is_open = request.get("vectors", "auto") == "auto" and not lstm_settings(request)
    return chooses and is_open and not _why_no_teacher(profile, request)


def _guesses_by_encoder(profile: Profile, request: Settings) -> bool:
    """`--vectors none` asks for nothing pretrained, but names mean nothing without an encoder."""
    if profile.names_classes and not profile.holdout_rows:
        return True
    uses_rows = Config.from_recipe(**request).use_unlabelled or not profile.holdout_rows
    has_rows = profile.unlabelled_rows > 0 and profile.classes_compete
    return uses_rows and has_rows and request.get("vectors") != "none"


def _guessing(profile: Profile, request: Settings, models: list[ModelPlan]) -> Guessing | None:
    """For the `models` that learn from no teacher."""
    if profile.names_classes and not (profile.holdout_rows or profile.encoder):
        raise ClueError(
            "Learning from the names of classes needs a pretrained encoder, and none is at hand "
            "offline. Copy one to a folder, and pass --encoder FOLDER."
        )
    if not (rows := max((rows_to_guess(profile, each.config) for each in models), default=0)):
        return None
    config = models[0].config
    has_encoder = profile.encoder and (
        config.is_pretrained or _guesses_by_encoder(profile, request)
    )
    encoder = wanted_encoder(profile, request) if has_encoder else None
    return Guessing(
        rows=rows,
        encoder=encoder,
        reads_names=config.label_names or profile.names_classes,
        seed=config.seed,
        seconds=guessing_seconds(profile, rows, bool(encoder) and not config.is_pretrained),
    )


def _without_open_encoder(request: Settings) -> Settings:
    return {key: value for key, value in request.items() if (key, value) != ("encoder", "auto")}


def _names_teacher(request: Settings) -> bool:
    return request.get("teacher", "auto") not in ("auto", "none")


def _uses_unlabelled(profile: Profile, request: Settings) -> bool:
    return profile.unlabelled_rows > 0 and request.get("use_unlabelled", True)


def _why_no_teacher(profile: Profile, request: Settings) -> str:
    """Empty if the default model may know more than the labelled rows say."""
    if request.get("teacher", "auto") != "auto":
        return "you asked for none"
    if request.get("recipe") == "paper":
        return "the paper's recipe has none"
    if profile.machine.is_one_of_several:
        return "the run spans several machines"
    may_know_more = _uses_unlabelled(profile, request) or request.get("effort") == "best"
    if profile.labelled_rows > thresholds.FEW_ROWS and not may_know_more:
        return "the labelled rows are many, and there are no others"
    return ""


def _teacher(
    profile: Profile, request: Settings, options: list[Settings]
) -> tuple[ModelPlan | None, str]:
    """The model without a budget that is distilled into the candidates, and why."""
    if reason := _why_no_teacher(profile, request):
        return None, f"Use no teacher, since {reason}."
    largest, profile = Config.from_recipe(**options[-1]), with_best_encoder(profile, request)
    shares_encoder = largest.is_pretrained and not profile.uses_best_encoder
    if shares_encoder and profile.encoder and largest.encoder_layers == profile.encoder.depth:
        return None, "Use no teacher, since the budget holds the whole encoder."

    settings = {key: value for key, value in request.items() if key in _SHARED_WITH_TEACHER}
    settings |= {"model": affordable_model(profile, request), "baseline": False}
    # Its own refit would serve only that of a student.
    refits = any(Config.from_recipe(**each).final_pass for each in options)
    settings["final_pass"] = refits and profile.holdout_rows > 0
    has_unlabelled = _uses_unlabelled(profile, request)
    if shares_encoder:
        settings["encoder"] = largest.encoder
    elif not lstm_settings(settings) and not why_no_encoder(profile, request):
        settings["encoder"] = encoder_for_languages(profile)
    elif request.get("effort") == "quick":
        return None, "Use no teacher, since a quick one needs a pretrained encoder."
    elif not has_unlabelled and _vectors(profile, request) == "none":
        return None, "Use no teacher, since it would have nothing pretrained to pass on."
    teacher = model_plan(profile, settings, may_warm_start=False)
    reason = "some rows have no label" if has_unlabelled else "the labelled rows are few"
    if request.get("effort") == "best":
        reason = "the effort is best"
    return teacher, f"First train {teacher.name} as a teacher, since {reason}."


def _vectors(profile: Profile, request: Settings) -> str:
    asked = request.get("vectors", "auto")
    return automatic_vectors(profile)[0] if asked == "auto" else asked


def _distillation(profile: Profile, request: Settings) -> Distillation:
    share = 1.0
    if limit := request.get("time_limit"):
        share = min(max(limit / thresholds.SECONDS_FOR_ALL_TEXTS, 0.02), 1)
    unlabelled = share * thresholds.MOST_UNLABELLED_TOKENS
    unlabelled = int(unlabelled) if _uses_unlabelled(profile, request) else 0
    fewest, most = (int(share * tokens) for tokens in thresholds.DERIVED_TOKENS)
    vectors = _vectors(profile, request)

    texts = min(profile.words, thresholds.MOST_OWN_WORDS)
    texts += 0 if vectors == "none" else thresholds.MOST_NEW_WORDS
    a_text = max(profile.train.mean_length(256), 1)
    texts += min(profile.unlabelled_rows, int(unlabelled / a_text))
    # A row gives at most 36 derived texts, of up to 40 tokens each.
    texts += min(36 * profile.train.count, int(most / min(a_text, 40)))
    return Distillation(
        vectors=vectors, unlabelled_tokens=unlabelled, derived_tokens=(fewest, most), texts=texts
    )


def _students(
    profile: Profile,
    request: Settings,
    untaught: list[ModelPlan],
    options: list[Settings],
    distillation: Distillation,
    teacher: ModelPlan | None,
) -> list[ModelPlan]:
    """The candidates, given that there is a teacher."""
    if teacher:
        options = budget.candidates(profile, request, is_taught=True)
    uses_rows = {"use_unlabelled": request.get("use_unlabelled", True)}
    students = [
        model_plan(profile, each | uses_rows, taught_texts=distillation.texts) for each in options
    ]
    if not profile.holdout_rows:  # and so nothing could show that the teacher does harm
        return students
    if teacher:  # which nobody asked for and may do harm, so the quick models also try without it
        return [each for each in untaught if each.config.kind.linear_fits] + students
    if not profile.teacher_may_know_holdout:
        return students
    pairs = zip(students, untaught, strict=True)
    return [student.model_copy(update={"untaught": plain}) for student, plain in pairs]


def _budget_reason(candidates: list[ModelPlan]) -> str:
    names = [*dict.fromkeys(candidate.name for candidate in candidates)]
    limit = size(candidates[0].config.max_size or 0)
    if len(candidates) == 1:
        return f"Train {names[0]} in at most {limit}."
    return f"Try these in at most {limit}, and keep the best on the holdout: {', '.join(names)}."


def _baseline(profile: Profile, candidates: list[ModelPlan]) -> ModelPlan | None:
    config = candidates[0].config
    if not (config.baseline and profile.holdout_rows) or config.model == BASELINE:
        return None
    settings = config.model_dump(include=_SHARED_WITH_BASELINE) | {"model": BASELINE}
    # Without a test split, nothing would score the model after its refit.
    settings["final_pass"] = config.final_pass and profile.test_rows > 0
    return model_plan(profile, settings, may_warm_start=False)


def _agreed_settings(
    request: Settings, candidates: list[ModelPlan], teacher: ModelPlan | None
) -> Settings:
    each_ones = [candidate.settings for candidate in candidates]
    agreed: Settings = {}
    for key in Config.model_fields:
        values = [own[key] for own in each_ones if key in own]
        if values and all(value == values[0] for value in values):
            agreed[key] = values[0]
        elif request.get(key) is not None:
            agreed[key] = request[key]
        elif not values:
            agreed[key] = "auto"
    # Naming one of these would rule out some of the models, so they stay open.
    left_open = (
        ["model", "encoder", "embedding"] if len({each.name for each in candidates}) > 1 else []
    )
    if any(each.config.is_pretrained for each in candidates):
        left_open += lstm_settings(agreed)
    if any(each.config.adds_frozen_encoder for each in candidates):
        left_open += ["encoder", *(key for key in lstm_settings(agreed) if key != "frozen_encoder")]
    if teacher and teacher.config.is_pretrained:
        left_open.append("vectors")
    return agreed | {key: "auto" for key in left_open if request.get(key) in (None, "auto")}
