"""All settings of one model: its recipe's, and over those the user's and the plan's."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self, TypeVar

from pydantic import ValidationError, field_validator

from clue_tf import settings as groups
from clue_tf.errors import ClueError, listing, nearest
from clue_tf.model_kinds import BUILT_IN_ENCODERS, EMBEDDING_SETTINGS, KINDS, ModelKind

SomeGroup = TypeVar("SomeGroup", bound=groups.Group)

_TAKE_ANY_WORD = ("vectors", "_column", "encoder", "teacher", "scope_label")  # even "none"
# The values at which these settings have no effect, for a model that does not take them.
_OFF = {"cluster_table": False, "linear_path": False, "label_smoothing": 0, "lambda_alignment": 0}


class Config(
    groups.NetworkSettings,
    groups.AddedEncoderSettings,
    groups.NgramSettings,
    groups.CalibrationSettings,
    groups.PipelineSettings,
    groups.CorpusSettings,
    groups.SourceSettings,
):
    @field_validator("model")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in KINDS:
            raise ValueError(f"the models are {listing(KINDS, len(KINDS))}")
        return name

    @classmethod
    def from_recipe(
        cls,
        dataset: str = "",
        long_texts: bool = False,
        few_words: bool = False,
        /,
        **settings: Any,
    ) -> Self:
        """Start from the recipe that `settings` names, and apply the others over it."""
        settings = named(settings)
        for key in ("encoder", "frozen_encoder"):
            if settings.get(key) == "auto":  # which the plan replaces
                del settings[key]
        asked = cls().changed(**settings)
        if asked.max_size and "model" not in settings and not asked.is_pretrained:
            asked = asked.changed(model="compact-me")
        kind = KINDS[asked.model]
        if asked.is_pretrained and not kind.needs_encoder:
            if not kind.pretrained:
                raise ClueError(
                    f"encoder cannot be {asked.encoder!r}: a pretrained one is for CluE. "
                    f"The others are {listing(BUILT_IN_ENCODERS)}."
                )
            kind = kind.pretrained
        if "embedding" in settings and asked.embedding not in kind.embeddings:
            raise ClueError(f"That embedding is for CluE, or the model compact-{asked.embedding}.")
        for key in kind.refused.keys() & settings:
            raise ClueError(kind.refused[key])

        recipe = kind.recipes[asked.recipe].for_data(dataset, long_texts, few_words)
        if asked.max_size:
            is_sum = asked.encoder == "sum" if "encoder" in settings else asked.recipe == "default"
            recipe |= (kind.ngrams if is_sum and kind.ngrams else kind).under_budget
        config = cls().changed(**recipe | {"model": asked.model} | settings)
        if config.max_size and not kind.under_budget:
            raise ClueError(
                f"No {config.model} model keeps to --max-size. Without --model, one that does is "
                "chosen."
            )
        config._check_columns()
        is_sum = config.encoder == "sum" and config.takes("encoder")
        if is_sum and not (config.max_size and kind.ngrams):
            able = (name for name, each in KINDS.items() if each.ngrams)
            raise ClueError(f"encoder=sum needs --max-size and one of {listing(able)}.")
        return config

    def _check_columns(self) -> None:
        tasks = {
            "a tree of labels": self.level_columns or self.level_separator,
            "ordered labels": self.ordered,
            "several labels to a text": self.multi_label or self.label_separator,
        }
        if len(asked := [name for name, is_asked in tasks.items() if is_asked]) > 1:
            raise ClueError(f"A model cannot have both {asked[0]} and {asked[1]}.")
        if self.level_columns and self.label_column:
            raise ClueError("--level-column takes the place of --label-column. Give only one.")
        if self.feature_columns and self.max_size:
            raise ClueError("No model with --feature-column keeps to --max-size. Leave out one.")

    @property
    def kind(self) -> ModelKind:
        kind = KINDS[self.model]
        if self.is_pretrained and kind.pretrained:
            return kind.pretrained
        return kind.ngrams if self.encoder == "sum" and kind.ngrams else kind

    @property
    def is_pretrained(self) -> bool:
        return self.encoder not in BUILT_IN_ENCODERS

    @property
    def has_linear_path(self) -> bool:
        return self.linear_path and self.takes("linear_path")

    @property
    def adds_frozen_encoder(self) -> bool:
        return self.frozen_encoder != "none" and self.takes("frozen_encoder")

    def takes(self, key: str) -> bool:
        """Whether this setting has any effect on the model."""
        if key == "encoder" and self.kind.pretrained:
            return self.encoder == "lstm"  # CluE has no other built-in one
        if key in self.kind.refused:
            return False
        names = self.kind.settings
        if self.kind.network and "embedding" in names:
            names += EMBEDDING_SETTINGS[self.embedding]
        return key in groups.COMMON or any(key in groups.GROUPS.get(x, [x]) for x in names)

    def only(self, group: type[SomeGroup], **others: Any) -> SomeGroup:
        """The settings of one group, which is all that a stage is given."""
        values = self.model_dump() | {key: x for key, x in _OFF.items() if not self.takes(key)}
        # Under a budget, only a table of clusters has room for words that training never saw.
        values["cluster_table"] &= bool(self.max_size)
        has_room = values["cluster_table"] or not self.max_size
        values["unseen_words"] &= has_room and self.takes("unseen_words")
        return group(
            **{key: x for key, x in (values | others).items() if key in group.model_fields}
        )

    def changed(self, /, **settings: Any) -> Self:
        """Return a checked copy. Values may be strings, as typed on a command line."""
        fields, as_given = type(self).model_fields, dict(settings)
        for key, value in settings.items():
            if key not in fields:
                raise ClueError(f"Unknown setting {key!r}. The nearest are {nearest(key, fields)}.")
            if isinstance(value, os.PathLike):
                settings[key] = os.fspath(value)
            elif key.endswith("_columns") and isinstance(value, str | int):
                settings[key] = (value,)
            elif value in ("auto", "none") and not key.endswith(_TAKE_ANY_WORD):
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


def named(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that are "auto" and have no such value, which leaves them to the recipe."""

    def is_left_open(key: str, value: Any) -> bool:
        if not (key in Config.model_fields and isinstance(value, str) and value == "auto"):
            return False
        with suppress(ClueError):
            Config().changed(**{key: value})
            return False
        return True

    return {key: value for key, value in settings.items() if not is_left_open(key, value)}


def parsed(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The values as a file stores them, in which 60s and 1m are the same."""
    settings = named(settings)
    return Config().changed(**settings).model_dump(mode="json", include=set(settings))
