"""A plan: the models that a run will fit, with every setting and the reason for each decision."""

from typing import Any

from clue_tf.config import Config, SomeGroup
from clue_tf.model_kinds import ADDED_ENCODER, FEATURE_COLUMNS, linear_path_for
from clue_tf.plan.durations import Durations, in_words
from clue_tf.plan.thresholds import TRIAL_SHARE
from clue_tf.settings import Group

PLAN_FORMAT = 1

Settings = dict[str, Any]
Reasons = dict[str, str]  # a sentence or two for each setting that was decided

# The reasons that a run prints. `--dry-run --json` has the others too.
_PRINTED = (
    *("model", "encoder", "frozen_encoder", "trained_layers"),
    *("use_unlabelled", "teacher", "cross_validate"),
)


class ModelPlan(Group):
    """How one model is fitted."""

    config: Config
    reasons: Reasons
    seconds: Durations
    folds: int = 0  # of the cross-validation that calibrates it. With none, the holdout does
    is_taught: bool = False
    warm_start: bool = False
    keep_last: bool = False
    refit_steps: int = 0
    # If the teacher may know the holdout, this model without a teacher is scored there.
    untaught: "ModelPlan | None" = None

    @property
    def name(self) -> str:
        config = self.config
        has_encoder = config.is_pretrained or (config.kind.network and config.takes("encoder"))
        return f"{config.model} with {config.encoder}" if has_encoder else config.model

    @property
    def refits(self) -> bool:
        """Whether it is fitted again at the end, with the holdout's rows too."""
        return self.seconds.refit > 0

    @property
    def learners(self) -> list[str]:
        """The class that fits each of its parts, as "module:attribute"."""
        config = self.config
        learners = [config.kind.learner]
        if config.has_linear_path:
            learners.append(linear_path_for(config.kind, has_budget=bool(config.max_size)))
        if config.feature_columns:
            learners.append(FEATURE_COLUMNS)
        if config.adds_frozen_encoder:
            learners.append(ADDED_ENCODER)
        return learners

    @property
    def uses_tensorflow(self) -> bool:
        return self.config.kind.uses_tensorflow

    @property
    def takes_guesses(self) -> bool:
        return self.config.kind.takes_guesses

    @property
    def adds_label_names(self) -> bool:
        """Named classes have rows for their names already."""
        config = self.config
        return config.label_names and config.takes("label_names") and not config.classes

    @property
    def all_settings(self) -> Settings:
        return self.config.model_dump(mode="json")

    @property
    def settings(self) -> Settings:
        """Those that have an effect on it."""
        return {key: value for key, value in self.all_settings.items() if self.config.takes(key)}

    def settings_for(self, group: type[SomeGroup]) -> SomeGroup:
        kind = self.config.kind
        decided = self.model_dump(include={"keep_last", "refit_steps"})
        return self.config.only(
            group, network=kind.network, autoencoder=kind.autoencoder, **decided
        )


class Distillation(Group):
    """The texts that a teacher labels for its student."""

    vectors: str  # whose words and neighbours the derived texts use
    unlabelled_tokens: int
    derived_tokens: tuple[int, int]  # beside the most unlabelled rows, and beside none
    texts: int  # about how many there will be in all


class Guessing(Group):
    """How the rows that have no label get their pseudo-labels."""

    rows: int  # the size of the sample that is guessed
    encoder: str | None  # without one, a linear model over words guesses alone
    reads_names: bool
    seed: int
    seconds: float


class Plan(Group):
    plan_format: int = PLAN_FORMAT
    request: Settings  # what the user named
    settings: Settings  # what the candidates agree on. See `planner.plan`
    reasons: Reasons
    candidates: list[ModelPlan]  # if there are several, short trials on the holdout choose one
    guessing: Guessing | None = None
    teacher: ModelPlan | None = None  # if the run trains its own
    distillation: Distillation | None = None
    baseline: ModelPlan | None = None

    @property
    def time_limit(self) -> float | None:
        return self.candidates[0].config.time_limit

    @property
    def seconds(self) -> float:
        """About how long the run takes."""
        each = [candidate.seconds.total for candidate in self.candidates]
        total = max(each) + (TRIAL_SHARE * sum(each) if len(each) > 1 else 0)
        total += sum(other.seconds.total for other in (self.teacher, self.baseline) if other)
        if self.guessing:
            total += self.guessing.seconds
        if self.teacher:  # which takes about as long again to label its texts
            total += self.teacher.seconds.network
        return min(total, self.time_limit or total)

    def lines(self) -> list[str]:
        """What a run prints before it starts."""
        reasons = [self.reasons[key] for key in _PRINTED if key in self.reasons]
        duration = f"The run should take {in_words(self.seconds)} on this machine."
        return ["Plan:", *(f"  {line}" for line in (*reasons, duration))]

    def description(self) -> dict[str, Any]:
        """What `--dry-run --json` prints."""

        def of(model: ModelPlan) -> dict[str, Any]:
            return {"name": model.name, "settings": model.settings, "reasons": model.reasons}

        return {
            "settings": self.settings,
            "reasons": self.reasons,
            "candidates": [of(each) | {"is_taught": each.is_taught} for each in self.candidates],
            "teacher": self.teacher and of(self.teacher),
            "seconds": round(self.seconds),
        }
