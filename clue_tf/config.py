"""Every setting of a run, with its type and its limits.

docs/settings.md describes each one. `None` stands for "no limit" or "chosen from the data".
"""

import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from clue_tf.errors import ClueError, listing, nearest
from clue_tf.recipes import (
    BASELINE,
    PAPER_LENGTHS,
    SUMMING_MODELS,
    budget_settings,
    recipe_settings,
)

Rate = Annotated[float, Field(ge=0, lt=1)]
ModelName = Literal[
    "clue-cvae",
    "clue-cae",
    "clue-baseline",
    "compact-se",
    "compact-ce",
    "compact-cae",
    "compact-me",
    "compact-codes",
    "textcnn",
    "bilstm",
    "rcnn",
    "att-bilstm",
    "transformer-6",
    "transformer-12",
    "tmn",
    "text-gcn",
    "text-level-gcn",
    "tfidf-linear",
]

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


class DataSettings(BaseModel):
    """The settings that `prepare` acts on, which a model built afterwards cannot change."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    recipe: Literal["default", "paper"] = "default"
    field: Literal["title", "body", "both"] = "both"
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    encoding: str = "utf-8"
    split: Literal["official", "80-20"] = "official"
    max_rows: PositiveInt | None = None
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    max_holdout_rows: PositiveInt | None = 10_000
    mask_numbers: bool = False
    keep_punctuation: bool = True
    drop_stop_words: bool = False
    min_count: PositiveInt = 1
    max_words: PositiveInt | None = 100_000
    max_length: PositiveInt | None = 256
    tfidf_scale: Literal["unit", "raw"] = "unit"
    batch_size: PositiveInt | None = 64
    use_unlabelled: bool = True
    parser: Annotated[str, Field(min_length=1)] | None = None
    class_weight: Literal["balanced"] | None = None


class Config(DataSettings):
    """All settings. The defaults are CluE's `default` recipe."""

    model: ModelName = "clue-cvae"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    vectors: Annotated[str, Field(min_length=1)] = "auto"
    width: Annotated[int, Field(ge=2)] = 300
    num_clusters: PositiveInt | None = None
    num_layers: NonNegativeInt = 1
    score: Literal["dot", "general", "concat"] = "dot"
    alpha: PositiveFloat = 1000.0
    centroid_init: Literal["texts", "kmeans", "gmm"] = "texts"
    reconstruction: Literal["multinomial", "squared"] = "multinomial"
    dropout: Rate = 0.4
    word_dropout: Rate = 0.15
    lambda_cluster: NonNegativeFloat = 1.0
    lambda_reconstruction: NonNegativeFloat = 1.0
    lambda_kl: NonNegativeFloat = 0.01
    linear_path: bool = True
    unseen_words: bool = True

    embedding: Literal["se", "ce", "cae", "me", "codes"] = "se"
    word_clusters: PositiveInt = 256
    own_words: NonNegativeInt | None = 100
    num_codebooks: PositiveInt = 8
    temperature: PositiveFloat = 0.9
    anneal_rate: NonNegativeFloat = 0.0
    min_temperature: PositiveFloat = 0.1
    encoder: Literal["lstm", "gru", "rnn", "sum"] = "lstm"
    hidden_units: PositiveInt = 50

    max_size: Annotated[ByteSize, Field(gt=0)] | None = None
    weight_bits: Annotated[int, Field(ge=1, le=16)] | None = 8
    refinements: NonNegativeInt = 12

    learning_rate: PositiveFloat = 3e-3
    rate_decay: bool = True
    pointer_rate_factor: PositiveFloat = 10.0
    clip_norm: PositiveFloat = 5.0
    max_steps: PositiveInt | None = None
    eval_every: PositiveInt | None = None
    patience: PositiveInt = 10
    select_by: Literal["accuracy", "macro_f1"] = "accuracy"
    calibrate: bool = True
    final_pass: bool = True
    baseline: bool = True
    time_limit: PositiveFloat | None = None
    checkpoint_every: NonNegativeFloat = 60

    lazy_adam: bool = True
    reconstruction_samples: PositiveInt | None = 512
    precision: Literal["float32", "mixed_bfloat16"] = "float32"
    xla: bool | None = None
    replicas: PositiveInt | None = None

    @field_validator("time_limit", "checkpoint_every", mode="before")
    @classmethod
    def _duration_in_seconds(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if match := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smh]?)", value.strip().lower()):
            return float(match[1]) * _SECONDS[match[2]]
        raise ValueError("write a duration such as 90s, 10m or 1.5h")

    @classmethod
    def from_recipe(cls, dataset: str = "", long_texts: bool = False, /, **settings: Any) -> Self:
        """Start from the recipe that `settings` names, and apply the others over it."""
        asked = cls().changed(**settings)
        if asked.max_size and "model" not in settings:
            return cls.from_recipe(dataset, long_texts, **settings, model="compact-me")
        encoder = asked.encoder if "encoder" in settings else None
        recipe = recipe_settings(asked.recipe, asked.model, dataset, long_texts)
        if asked.max_size:
            recipe |= budget_settings(asked.recipe, asked.model, encoder)
        if "embedding" in settings and recipe.get("embedding") not in (None, asked.embedding):
            raise ClueError(f"For that embedding, the model is compact-{asked.embedding}.")
        if not asked.is_ours and asked.embedding != "se":
            raise ClueError(f"{asked.model} has no cluster embedding.")
        if "embedding" in recipe and "word_clusters" in settings:
            raise ClueError("word_clusters is for CluE. A compact model's are num_clusters.")
        config = cls().changed(**recipe | settings)
        if config.sums_ngrams and not (config.max_size and config.model in SUMMING_MODELS):
            raise ClueError(f"encoder=sum needs --max-size and one of {listing(SUMMING_MODELS)}.")
        if config.max_size and (config.linear_path or not config.is_ours):
            raise ClueError(
                "No baseline and no linear path keeps to --max-size. Its default model, "
                "compact-me, does."
            )
        return config

    @property
    def sums_ngrams(self) -> bool:
        """Whether the model is a sum of n-grams' vectors, which is fitted without Keras."""
        return self.model.startswith("compact-") and self.encoder == "sum"

    @property
    def is_ours(self) -> bool:
        """Whether the model is of one of the two papers, and no baseline."""
        return self.model.startswith(("clue-", "compact-"))

    @property
    def is_network(self) -> bool:
        """Whether `build_model` can give it."""
        return self.model not in (BASELINE, "text-gcn") and not self.sums_ngrams

    @property
    def knows_unseen_words(self) -> bool:
        """Whether the saved word table gets rows that training never used."""
        own_table = self.is_ours and self.is_network and self.embedding == "se"
        return self.unseen_words and own_table and not self.max_size

    def changed(self, /, **settings: Any) -> Self:
        """Return a checked copy. Values may be strings, as typed on a command line."""
        fields, as_given = type(self).model_fields, dict(settings)
        for key, value in settings.items():
            if key not in fields:
                raise ClueError(f"Unknown setting {key!r}. The nearest are {nearest(key, fields)}.")
            if isinstance(value, os.PathLike):
                settings[key] = os.fspath(value)
            elif key == "text_columns" and isinstance(value, str):
                settings[key] = (value,)
            elif value in ("auto", "none") and key not in ("vectors", "label_column"):
                settings[key] = None
        try:
            return self.model_validate(self.model_dump() | settings)
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
            key = str(problem["loc"][0])
            if problem["type"].startswith("byte_size"):
                reason = "write a size such as 50KiB, 2MB or 30000"
            raise ClueError(f"{key} cannot be {as_given[key]!r}: {reason}.") from None

    def has_long_texts(self, median_length: float) -> bool:
        return self.field != "title" and median_length > 20

    def fitted_to(self, dataset: str, *, classes: int, rows: int, median_length: float) -> Self:
        """Fill in what was left to the data."""
        paper = self.recipe == "paper"
        short = not self.has_long_texts(median_length)
        max_length = PAPER_LENGTHS.get((dataset if paper else "", short), 20 if short else 200)
        batch_size = min(self.batch_size or (64 if short else 512), rows)
        shape = {
            # Each layer's weights and time grow with the clusters.
            "num_clusters": self.num_clusters or (classes if paper else min(classes, 8)),
            "own_words": 100 if self.own_words is None else self.own_words,
        }
        epoch = -(-rows // batch_size)
        # A transformer's rate decays too, but it stops early as the other baselines do.
        if self.rate_decay and not self.model.startswith("transformer"):
            # Many epochs suit thousands of rows, and two suit hundreds of thousands.
            many_epochs = (10 if short else 6) * epoch
            max_steps = self.max_steps or max(min(many_epochs, 1500), 2 * epoch, 150)
            eval_every = min(-(-max_steps // 8), 5000)
        else:
            max_steps = self.max_steps or 10 * epoch
            # Four times an epoch keeps evaluation to about a tenth of the time.
            eval_every = min(max(rows // batch_size // 4, 10), 1000)
        return self.changed(
            **shape if self.is_network else {},  # a sum's search finds its own
            max_length=self.max_length or max_length,
            batch_size=batch_size,
            max_steps=max_steps,
            eval_every=self.eval_every or eval_every,
        )
