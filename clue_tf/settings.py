"""The settings, in a typed group for each concern. docs/reference/settings.md describes each one.

A stage of training takes only the groups that it reads. The defaults are those of CluE's `default`
recipe, and `None` stands for "no limit" or "left to the plan".
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from clue_tf.terminal import seconds_in


def _in_seconds(value: Any) -> Any:
    return seconds_in(value, may_be_zero=True) if isinstance(value, str) else value


def _as_mapping(value: Any) -> Any:
    if isinstance(value, str):
        value = value.split(",")
    if isinstance(value, list):
        if not all("=" in str(each) for each in value):
            raise ValueError("write OLD=NEW for each label")
        pairs = [[part.strip() for part in str(each).split("=", 1)] for each in value]
        value = dict(pairs)
        for old, new in pairs:
            if value[old] != new:
                raise ValueError(f"{old!r} cannot become both {new!r} and {value[old]!r}")
    if not isinstance(value, dict):
        return value
    return {str(old).strip(): "" if new is None else str(new).strip() for old, new in value.items()}


def _one_if_alone(value: Any) -> Any:
    """One column holds the labels. Several are a 0/1 column for each class."""
    if isinstance(value, str | int | None) or not isinstance(value, Iterable):
        return value
    names = [*dict.fromkeys(map(str, value))]
    return names if len(names) > 1 else next(iter(names), None)


Column = Annotated[str, Field(coerce_numbers_to_str=True)]  # a name or a number
LabelColumns = Annotated[Column | tuple[Column, ...] | None, BeforeValidator(_one_if_alone)]
Name = Annotated[str, Field(min_length=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Seed(Group):
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0


class SourceSettings(Seed):
    """How the rows are read and split."""

    field: Literal["title", "body", "both"] = "both"
    text_columns: tuple[Column, ...] = ()
    label_column: LabelColumns = None
    level_columns: tuple[Column, ...] = ()
    level_separator: Name | None = None
    ordered: bool = False
    out_of_scope_label: Column | None = None
    feature_columns: tuple[Column, ...] = ()
    id_column: Column | None = None
    group_column: Column | None = None
    date_column: Column | None = None
    multi_label: bool | None = None
    label_separator: Name | None = None
    empty_is_unlabelled: bool = False
    label_map: Annotated[dict[str, str] | None, BeforeValidator(_as_mapping)] = None
    classes: dict[str, str] | None = None  # each with its description
    header: bool = True
    encoding: str = "utf-8"
    split: Literal["official", "80-20"] = "official"
    test_by: Literal["hash", "shuffle"] = "hash"
    max_rows: PositiveInt | None = None
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    holdout_by: Literal["hash", "shuffle"] = "hash"
    max_holdout_rows: PositiveInt | None = 10_000


class TokenSettings(Group):
    tokenizer_version: Annotated[int, Field(ge=1, le=2)] = 2
    mask_numbers: bool = False
    keep_punctuation: bool = True
    drop_stop_words: bool = False
    max_length: PositiveInt | None = 256


class EncoderName(Group):
    encoder: Name = "lstm"


class CorpusSettings(TokenSettings, EncoderName):
    """How the rows become a model's inputs."""

    min_count: PositiveInt = 1
    max_words: PositiveInt | None = 100_000
    class_weight: Literal["balanced"] | None = None
    use_unlabelled: bool = True
    tfidf_scale: Literal["unit", "raw"] = "unit"
    parser: Name | None = None
    encoder_layers: PositiveInt | None = None
    table_slice: PositiveInt | None = None


class PipelineSettings(Group):
    """Which stages a run has. The plan reads these, and no stage does."""

    recipe: Literal["default", "paper"] = "default"
    effort: Literal["quick", "normal", "best"] = "normal"
    time_limit: Annotated[PositiveFloat | None, BeforeValidator(_in_seconds)] = None
    teacher: Name = "auto"
    label_names: bool = True
    cross_validate: bool = True
    final_pass: bool = True
    baseline: bool = True


class HoldoutSettings(Seed):
    select_by: Literal["accuracy", "micro_f1", "macro_f1"] = "accuracy"


class CalibrationSettings(HoldoutSettings):
    calibrate: bool = True
    favour_rare_classes: bool = True


class LearnerSettings(HoldoutSettings):
    """What every learner is told."""

    model: str = "clue-cvae"
    max_size: Annotated[ByteSize, Field(gt=0)] | None = None
    weight_bits: Annotated[int, Field(ge=1, le=16)] | None = 8


class WordTableSettings(Group):
    vectors: Name = "auto"
    width: Annotated[int, Field(ge=2)] = 300
    embedding: Literal["se", "ce", "cae", "me", "codes"] = "se"
    num_clusters: PositiveInt | None = None
    own_words: NonNegativeInt | None = 100
    unseen_words: bool = True


class NgramSettings(LearnerSettings, WordTableSettings):
    """Of the linear models over n-grams."""

    character_ngrams: bool = True
    refinements: NonNegativeInt = 12


class FrozenEncoderSettings(LearnerSettings):
    own_pieces: NonNegativeInt = 0


class AddedEncoderSettings(FrozenEncoderSettings):
    """Of a frozen encoder whose scores are added to an LSTM's."""

    frozen_encoder: Name = "none"


class TrainingSettings(HoldoutSettings):
    """Of the steps that Keras takes."""

    batch_size: PositiveInt | None = 64
    dropout: Rate = 0.4
    word_dropout: Rate = 0.15
    learning_rate: PositiveFloat = 3e-3
    rate_decay: bool = True
    clip_norm: PositiveFloat = 5.0
    max_steps: PositiveInt | None = None
    eval_every: PositiveInt | None = None
    patience: PositiveInt = 10
    checkpoint_every: Annotated[NonNegativeFloat, BeforeValidator(_in_seconds)] = 60
    lazy_adam: bool = True
    precision: Literal["float32", "mixed_bfloat16"] = "float32"
    xla: bool | None = None
    replicas: PositiveInt | None = None


class FineTuningSettings(Group):
    trained_layers: NonNegativeInt | None = None
    encoder_rate: PositiveFloat = 1e-4
    label_smoothing: Rate = 0.1
    head: Literal["clue", "align", "mean"] = "clue"
    lambda_contrast: NonNegativeFloat = 1.0


class AlignmentSettings(Group):
    num_layers: NonNegativeInt = 1
    score: Literal["dot", "general", "concat"] = "dot"
    centroid_init: Literal["texts", "kmeans", "gmm"] = "texts"


class AutoencoderSettings(Group):
    alpha: PositiveFloat = 1000.0
    reconstruction: Literal["multinomial", "squared"] = "multinomial"
    reconstruction_samples: PositiveInt | None = 512
    lambda_cluster: NonNegativeFloat = 1.0
    lambda_reconstruction: NonNegativeFloat = 1.0
    lambda_kl: NonNegativeFloat = 0.01


class NetworkSettings(
    FrozenEncoderSettings,
    TrainingSettings,
    WordTableSettings,
    EncoderName,
    FineTuningSettings,
    AlignmentSettings,
    AutoencoderSettings,
):
    """Of a Keras network."""

    lambda_alignment: NonNegativeFloat = 1.0
    hidden_units: PositiveInt = 50
    cluster_table: bool = False
    linear_path: bool = True  # for which a byte budget keeps some room
    word_clusters: PositiveInt = 256
    num_codebooks: PositiveInt = 8
    temperature: PositiveFloat = 0.9
    anneal_rate: NonNegativeFloat = 0.0
    min_temperature: PositiveFloat = 0.1
    pointer_rate_factor: PositiveFloat = 10.0


class PlannedNetwork(NetworkSettings):
    """A network's settings, with what only the plan can say of it."""

    network: str = ""  # its class, as "module:attribute"
    autoencoder: Literal["plain", "variational"] | None = None
    keep_last: bool = False  # whether the last step is kept, and not the holdout's best
    refit_steps: NonNegativeInt = 0  # that it takes once the holdout's rows may train too


def keys_of(*groups: type[Group]) -> set[str]:
    return {key for group in groups for key in group.model_fields}


# The names by which a `ModelKind` lists several settings at once.
GROUPS = {
    "words": {"min_count", "max_words", "vectors", "width", "character_ngrams"},
    "training": keys_of(TrainingSettings) | {"time_limit", "linear_path", "final_pass"},
    "pretrained": {"encoder", "encoder_layers", "table_slice", "own_pieces", "label_names"},
    "fine_tuning": keys_of(FineTuningSettings),
    "alignment": keys_of(AlignmentSettings) | {"num_clusters"},
    "autoencoder": keys_of(AutoencoderSettings) | {"tfidf_scale"},
}
# These apply to every model.
COMMON = keys_of(SourceSettings, TokenSettings, CalibrationSettings, LearnerSettings) | {
    *("recipe", "effort", "teacher", "class_weight", "cross_validate", "baseline"),
    "use_unlabelled",
}
# These say how to read a source's texts.
TEXT_SETTINGS = {"field", "text_columns", "id_column", "header", "encoding"}
# `prepare` acts on these, so a model that is built afterwards cannot change them.
DATA_SETTINGS = keys_of(SourceSettings, CorpusSettings) - {"seed", "encoder"}
DATA_SETTINGS |= {"recipe", "batch_size", "teacher"}
