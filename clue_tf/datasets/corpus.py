"""What every reader is asked for, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Self

from clue_tf.datasets.digests import digests
from clue_tf.errors import ClueError
from clue_tf.tasks import SINGLE_LABEL, Label, Targets, Task
from clue_tf.text.sequences import Integers


@dataclass(frozen=True)
class Columns:
    """Which parts of a source hold the text and the label. Unnamed columns are looked for."""

    field: str = "both"
    text: tuple[str, ...] = ()
    label: str | None = None
    # How the label's cells are read. None leaves the task to them, and False takes each as written.
    multi_label: bool | None = None
    separator: str | None = None
    empty_is_unlabelled: bool = False
    label_map: dict[str, str] | None = None


@dataclass(frozen=True)
class Request:
    """How to read a source."""

    columns: Columns = Columns()
    encoding: str = "utf-8"
    # The columns a model was trained on, which serve where the source has them.
    trained_on: Columns | None = None
    header: bool = True
    # The column of each row's "id", "group" or "date". An id without a name is the row's number.
    extras: dict[str, str] = field(default_factory=dict)

    def like(self, trained_on: Columns) -> Self:
        """For rows to score a model on, whose labels are read as its own were."""
        asked = self.columns
        columns = replace(
            asked,
            multi_label=trained_on.multi_label,
            separator=asked.separator or trained_on.separator,
            empty_is_unlabelled=asked.empty_is_unlabelled or trained_on.empty_is_unlabelled,
            label_map=(trained_on.label_map or {}) | (asked.label_map or {}) or None,
        )
        return replace(self, columns=columns, trained_on=trained_on)

    def select_field(self, source: object, parts: Sequence[str]) -> str:
        """Join the parts that the field selects. Of several parts, the first is the title."""
        field = self.columns.field
        if len(parts) == 1:
            if field == "title" and not (self.trained_on and self.trained_on.field == "title"):
                raise ClueError(f"{source} has one text field and no titles. Leave out --field.")
            return parts[0]
        return join(parts[:1] if field == "title" else parts[1:] if field == "body" else parts)


@dataclass(frozen=True)
class Rows:
    """Texts and their labels, as the source spells them."""

    texts: list[str]
    labels: list[Label]
    columns: Columns  # where they were found
    classes: Sequence[str] = ()  # the source's own order of labels, if it has one
    weights: list[float] | None = None  # how much each row counts, if they differ
    unlabelled: Sequence[str] = ()  # the source's other texts
    task: Task = SINGLE_LABEL
    layout: str = "a data set"  # the format and the columns, in words
    skipped: int = 0  # rows that held neither a text nor a label, or the header again
    note: str = ""  # for the user, on how the rows were read
    extras: dict[str, list[str]] = field(default_factory=dict)  # those of the `Request`

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: Self) -> Self:
        weights = None
        if self.weights or other.weights:  # rows without weights count as the average one here
            usual = [fmean(self.weights or [1])]
            weights = (self.weights or usual * len(self)) + (other.weights or usual * len(other))
        texts, labels = self.texts + other.texts, self.labels + other.labels
        shared = self.extras.keys() & other.extras
        extras = {role: self.extras[role] + other.extras[role] for role in shared}
        return replace(self, texts=texts, labels=labels, weights=weights, extras=extras)

    def take(self, indices: Integers | list[int]) -> Self:
        return replace(
            self,
            texts=[self.texts[index] for index in indices],
            labels=[self.labels[index] for index in indices],
            weights=self.weights and [self.weights[index] for index in indices],
            extras={role: [each[index] for index in indices] for role, each in self.extras.items()},
        )

    @cached_property
    def digests(self) -> Integers:
        return digests(self.texts)

    def distinct_labels(self) -> list[str]:
        present = self.task.class_counts(self.labels)
        return [each for each in dict.fromkeys(self.classes or sorted(present)) if each in present]

    def targets(self, classes: Sequence[str]) -> Targets:
        return self.task.targets(self.labels, classes)

    def strata(self) -> Integers:
        return self.task.strata(self.targets(self.distinct_labels()))


def join(parts: Sequence[str]) -> str:
    return " ".join(filter(None, parts))
