"""The settings, in a typed group for each concern. docs/reference/settings.md describes each one.

The defaults are CluE's `default` recipe. `None` stands for "no limit" or "chosen from the data".
"""

import re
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


def _in_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if match := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smh]?)", value.strip().lower()):
        return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600}[match[2]]
    raise ValueError("write a duration such as 90s, 10m or 1.5h")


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
    """A list of one name is that name. Several are those of 0/1 columns."""
    if isinstance(value, str | int | None) or not isinstance(value, Iterable):
        return value
    names = [*dict.fromkeys(map(str, value))]
    return names if len(names) > 1 else next(iter(names), None)


Column = Annotated[str, Field(coerce_numbers_to_str=True)]  # a name or a number
Rate = Annotated[float, Field(ge=0, lt=1)]


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SourceSettings(Group):
    recipe: Literal["default", "paper"] = "default"
    field: Literal["title", "body", "both"] = "both"
    text_columns: tuple[Column, ...] = ()
    label_column: Annotated[Column | tuple[Column, ...] | None, BeforeValidator(_one_if_alone)] = (
        None
    )
    id_column: Column | None = None
    group_column: Column | None = None
    date_column: Column | None = None
    multi_label: bool | None = None
    label_separator: Annotated[str, Field(min_length=1)] | None = None
    empty_is_unlabelled: bool = False
    label_map: Annotated[dict[str, str] | None, BeforeValidator(_as_mapping)] = None
    header: bool = True
    encoding: str = "utf-8"
    split: Literal["official", "80-20"] = "official"
    test_by: Literal["hash", "shuffle"] = "hash"
    max_rows: PositiveInt | None = None
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    holdout_by: Literal["hash", "shuffle"] = "hash"
    max_holdout_rows: PositiveInt | None = 10_000
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0


class TokenSettings(Group):
    tokenizer_version: Annotated[int, Field(ge=1, le=2)] = 2
    mask_numbers: bool = False
    keep_punctuation: bool = True
    drop_stop_words: bool = False
    max_length: PositiveInt | None = 256


class RunSettings(Group):
    model: str = "clue-cvae"
    class_weight: Literal["balanced"] | None = None
    select_by: Literal["accuracy", "micro_f1", "macro_f1"] = "accuracy"
    calibrate: bool = True
    cross_validate: bool = True
    favour_rare_classes: bool = True
    baseline: bool = True
    teacher: Annotated[str, Field(min_length=1)] = "auto"
    weight_bits: Annotated[int, Field(ge=1, le=16)] | None = 8


class WordSettings(Group):
    min_count: PositiveInt = 1
    max_words: PositiveInt | None = 100_000
    vectors: Annotated[str, Field(min_length=1)] = "auto"
    width: Annotated[int, Field(ge=2)] = 300
    character_ngrams: bool = True


class TrainingSettings(Group):
    batch_size: PositiveInt | None = 64
    dropout: Rate = 0.4
    word_dropout: Rate = 0.15
    learning_rate: PositiveFloat = 3e-3
    rate_decay: bool = True
    clip_norm: PositiveFloat = 5.0
    max_steps: PositiveInt | None = None
    eval_every: PositiveInt | None = None
    patience: PositiveInt = 10
    time_limit: Annotated[PositiveFloat | None, BeforeValidator(_in_seconds)] = None
    checkpoint_every: Annotated[NonNegativeFloat, BeforeValidator(_in_seconds)] = 60
    linear_path: bool = True
    final_pass: bool = True
    lazy_adam: bool = True
    precision: Literal["float32", "mixed_bfloat16"] = "float32"
    xla: bool | None = None
    replicas: PositiveInt | None = None


class EncoderSettings(Group):
    encoder: Annotated[str, Field(min_length=1)] = "lstm"
    hidden_units: PositiveInt = 50
    parser: Annotated[str, Field(min_length=1)] | None = None


class FineTuningSettings(Group):
    trained_layers: NonNegativeInt | None = None
    encoder_layers: PositiveInt | None = None
    table_slice: PositiveInt | None = None
    own_pieces: NonNegativeInt = 0
    encoder_rate: PositiveFloat = 1e-4
    label_smoothing: Rate = 0.1
    label_names: bool = True
    head: Literal["clue", "mean"] = "clue"


class AlignmentSettings(Group):
    num_clusters: PositiveInt | None = None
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
    tfidf_scale: Literal["unit", "raw"] = "unit"
    use_unlabelled: bool = True


class EmbeddingSettings(Group):
    embedding: Literal["se", "ce", "cae", "me", "codes"] = "se"
    unseen_words: bool = True
    cluster_table: bool = False
    word_clusters: PositiveInt = 256
    own_words: NonNegativeInt | None = 100
    num_codebooks: PositiveInt = 8
    temperature: PositiveFloat = 0.9
    anneal_rate: NonNegativeFloat = 0.0
    min_temperature: PositiveFloat = 0.1
    pointer_rate_factor: PositiveFloat = 10.0


class BudgetSettings(Group):
    max_size: Annotated[ByteSize, Field(gt=0)] | None = None
    refinements: NonNegativeInt = 12


# The names by which a `ModelKind` lists whole groups, and the keys that apply to every model.
GROUPS: dict[str, type[Group]] = {
    "words": WordSettings,
    "training": TrainingSettings,
    "fine_tuning": FineTuningSettings,
    "alignment": AlignmentSettings,
    "autoencoder": AutoencoderSettings,
}
COMMON = {*SourceSettings.model_fields, *TokenSettings.model_fields, *RunSettings.model_fields}
# `prepare` acts on these, so a model that is built afterwards cannot change them.
DATA_SETTINGS = {
    *(SourceSettings.model_fields.keys() - {"seed"}),
    *TokenSettings.model_fields,
    *("min_count", "max_words", "tfidf_scale", "batch_size", "use_unlabelled", "parser"),
    *("class_weight", "teacher", "encoder_layers", "table_slice"),
}
