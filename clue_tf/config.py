"""All settings of a run, from its recipe, the user and the data."""

import logging
import os
from collections.abc import Iterable
from typing import Any, Self

from pydantic import ValidationError, field_validator

from clue_tf import settings as groups
from clue_tf.errors import ClueError, listing, nearest
from clue_tf.model_kinds import BUILT_IN_ENCODERS, EMBEDDING_SETTINGS, KINDS, ModelKind
from clue_tf.recipes import PAPER_LENGTHS

log = logging.getLogger(__name__)

_TAKE_ANY_WORD = ("vectors", "_column", "encoder", "teacher")  # even "auto" and "none"


# Pydantic lists the fields of the last base first.
class Config(
    groups.BudgetSettings,
    groups.EmbeddingSettings,
    groups.AutoencoderSettings,
    groups.AlignmentSettings,
    groups.FineTuningSettings,
    groups.EncoderSettings,
    groups.TrainingSettings,
    groups.WordSettings,
    groups.RunSettings,
    groups.TokenSettings,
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
        if settings.get("encoder") == "auto":  # `preparation.encoder_choice` replaces it
            del settings["encoder"]
        asked = cls().changed(**settings)
        if asked.max_size and "model" not in settings and not asked.is_pretrained:
            asked = asked.changed(model="compact-me")
        kind = KINDS[asked.model]
        if asked.is_pretrained:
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
        recipe = kind.recipes[asked.recipe].for_data(dataset, long_texts, few_words) | {
            "model": asked.model
        }
        if asked.max_size:
            sums = asked.encoder == "sum" if "encoder" in settings else asked.recipe == "default"
            recipe |= ((sums and kind.summing) or kind).under_budget
        config = cls().changed(**recipe | settings)
        sums = config.encoder == "sum" and config.takes("encoder")
        if sums and not (config.max_size and kind.summing):
            able = (name for name, each in KINDS.items() if each.summing)
            raise ClueError(f"encoder=sum needs --max-size and one of {listing(able)}.")
        shares_budget = config.is_pretrained or config.has_cluster_table
        if config.max_size and (
            not kind.under_budget or (config.linear_path and not shares_budget)
        ):
            what = "No linear path" if kind.under_budget else f"No {config.model} model"
            raise ClueError(
                f"{what} keeps to --max-size. Without --model, one that does is chosen."
            )
        return config

    @property
    def kind(self) -> ModelKind:
        named = KINDS[self.model]
        if self.is_pretrained and named.pretrained:
            return named.pretrained
        return (self.encoder == "sum" and named.summing) or named

    @property
    def is_pretrained(self) -> bool:
        return self.encoder not in BUILT_IN_ENCODERS

    @property
    def knows_unseen_words(self) -> bool:
        """Whether the saved word table gets rows that training never used."""
        has_room = not self.max_size or self.has_cluster_table
        return self.unseen_words and self.takes("unseen_words") and has_room

    @property
    def has_cluster_table(self) -> bool:
        """Whether a budget is kept by storing the rarer words as pointers to clusters."""
        return bool(self.max_size and self.cluster_table and self.takes("cluster_table"))

    def takes(self, key: str) -> bool:
        """Whether this setting has any effect on the model."""
        if key == "encoder" and self.kind.pretrained:
            return self.encoder == "lstm"  # CluE has no other built-in one
        named = self.kind.settings
        if self.kind.network and "embedding" in named:
            named += EMBEDDING_SETTINGS[self.embedding]
        whole = (groups.GROUPS[name].model_fields for name in named if name in groups.GROUPS)
        return key in groups.COMMON.union(named, *whole, ["max_size"])

    def warn_of_unused(self, keys: Iterable[str]) -> None:
        if unused := [key for key in keys if not self.takes(key)]:
            log.warning("These settings do not apply to this %s: %s.", self.model, listing(unused))

    def changed(self, /, **settings: Any) -> Self:
        """Return a checked copy. Values may be strings, as typed on a command line."""
        fields, as_given = type(self).model_fields, dict(settings)
        for key, value in settings.items():
            if key not in fields:
                raise ClueError(f"Unknown setting {key!r}. The nearest are {nearest(key, fields)}.")
            if isinstance(value, os.PathLike):
                settings[key] = os.fspath(value)
            elif key == "text_columns" and isinstance(value, str | int):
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

    def has_long_texts(self, median_length: float) -> bool:
        return self.field != "title" and median_length > 20

    def fitted_to(
        self,
        dataset: str,
        *,
        classes: int,
        rows: int,
        median_length: float,
        new_rows: int | None = None,
    ) -> Self:
        """Fill in what was left to the data. With `new_rows`, a trained network goes on."""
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
        if self.kind.epochs:
            fewest, most, steps = self.kind.epochs
            max_steps = self.max_steps or max(fewest * epoch, min(most * epoch, steps))
            eval_every = -(-max_steps // 4)
        elif self.rate_decay and not self.kind.stops_early:
            # Many epochs suit thousands of rows, and two suit hundreds of thousands.
            many_epochs = (10 if short else 6) * epoch
            max_steps = self.max_steps or max(min(many_epochs, 1500), 2 * epoch, 150)
            eval_every = min(-(-max_steps // 8), 5000)
        else:
            max_steps = self.max_steps or 10 * epoch
            # Four times an epoch keeps evaluation to about a tenth of the time.
            eval_every = min(max(rows // batch_size // 4, 10), 1000)
        if new_rows is not None and self.rate_decay and not self.max_steps:
            # Each new row is met once or twice, among as many of the others.
            max_steps = min(max_steps, max(3 * new_rows // batch_size, max_steps // 6, 1))
            eval_every = -(-max_steps // 2)
        return self.changed(
            **shape if self.kind.network else {},  # the n-gram sum searches for its own
            max_length=self.max_length or max_length,
            batch_size=batch_size,
            max_steps=max_steps,
            eval_every=self.eval_every or eval_every,
        )
