"""What every reader is asked for (a `Request`), and what it returns (`Rows`)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from statistics import fmean
from typing import Self

import numpy as np

from clue_tf.datasets.digests import digests
from clue_tf.datasets.usual_names import BODIES, LABEL_SYNONYMS, LABELS, TITLES
from clue_tf.errors import ClueError
from clue_tf.tasks import SINGLE_LABEL, Label, Targets, Task
from clue_tf.text.sequences import Integers


@dataclass(frozen=True)
class Columns:
    """Which parts of a source hold the text and the label. Unnamed columns are looked for."""

    field: str = "both"
    text: tuple[str, ...] = ()
    label: str | None = None
    # None lets the label cells decide the task. False takes each cell as one class, as written.
    multi_label: bool | None = None
    separator: str | None = None
    empty_is_unlabelled: bool = False
    label_map: dict[str, str] | None = None
    label_columns: tuple[str, ...] = ()  # in place of `label`, a 0/1 column for each class
    level_columns: tuple[str, ...] = ()  # in place of `label`, one for each level of a tree
    level_separator: str | None = None  # only a tree has one
    ordered: bool = False
    out_of_scope_label: str | None = None
    features: tuple[str, ...] = ()  # the columns that a model reads beside the text

    @property
    def are_named(self) -> bool:
        return bool(self.text or self.label or self.label_columns or self.level_columns)

    def of_labels(self, labels: Sequence[str]) -> Self:
        """Restore `multi_label=False`, which a model file does not record.

        A single-label model can have a class such as "[a]" only if its cells were read as written.
        """
        is_as_written = not self.multi_label and any(x.startswith(("[", "{")) for x in labels)
        return replace(self, multi_label=False) if is_as_written else self


class Guessing(Enum):
    """Which column may be taken for the labels, where none has a name that says so."""

    ANY = auto()  # the only column that could hold labels
    FAMILIAR = auto()  # the same, but only if it holds some of the request's classes
    NONE = auto()


class Empty(Enum):
    """What a row with no class means, if no row of the data has more than one."""

    NONE_APPLIES = auto()  # it was written out, as with a 0 for every class
    UNLABELLED = auto()  # the tool writes it for a text that was skipped or not yet opened
    AMBIGUOUS = auto()


@dataclass(frozen=True)
class Request:
    """How to read a source."""

    columns: Columns = Columns()
    encoding: str = "utf-8"
    # The columns that a model was trained on. They are used if the source has them.
    trained_on: Columns | None = None
    header: bool = True
    # The column of each row's "id", "group" or "date". An id without a name is the row's number.
    extras: dict[str, str] = field(default_factory=dict)

    # The columns of the earlier run, in a warm start. They too are used if the source has them.
    earlier: Columns | None = None
    classes: tuple[str, ...] = ()  # those that a model, or another file, already has
    names_classes: bool = False  # whether the user listed those, so that no row needs a label
    guessing: Guessing = Guessing.ANY
    not_labels: frozenset[str] = frozenset()  # columns that another file has beside its labels

    @property
    def reference(self) -> Columns | None:
        """The columns to look for, where the user names none."""
        return self.trained_on or self.earlier

    def like(self, trained_on: Columns, classes: Sequence[str] = ()) -> Self:
        """The request for rows to score a model on: labels are read as they were in training."""
        asked = self.columns
        columns = replace(
            asked,
            multi_label=trained_on.multi_label,
            separator=asked.separator or trained_on.separator,
            empty_is_unlabelled=asked.empty_is_unlabelled or trained_on.empty_is_unlabelled,
            label_map=_both_maps(trained_on, asked),
            level_separator=trained_on.level_separator,
            ordered=trained_on.ordered,
            out_of_scope_label=asked.out_of_scope_label or trained_on.out_of_scope_label,
            features=trained_on.features,
        )
        return replace(self, columns=columns, trained_on=trained_on, classes=tuple(classes))

    def after(self, earlier: Columns, classes: Sequence[str]) -> Self:
        """The request for the rows of a warm start. A new label map adds to the earlier run's."""
        columns = replace(self.columns, label_map=_both_maps(earlier, self.columns))
        return replace(self, columns=columns, earlier=earlier, classes=tuple(classes))

    def naming(self, classes: Iterable[str]) -> Self:
        """The request for training rows, of which none needs a label, since these are named."""
        known = (*classes, *self.classes)
        return replace(self, classes=known, names_classes=True, guessing=Guessing.FAMILIAR)

    def kept_labels(self) -> set[str]:
        """The labels that are read as written, because a model or the label map spells them so."""
        names = self.columns.label_map or {}
        no_class = self.columns.out_of_scope_label or ""
        return {*self.classes, *names, *names.values(), no_class} - {""}

    def likely_names(self) -> set[str]:
        """The column names, in lower case, by which a header can be told from other rows."""
        names = {*TITLES, *BODIES, *LABELS, *LABEL_SYNONYMS}
        for columns in filter(None, (self.columns, self.reference)):
            named = filter(None, (*columns.text, columns.label, *columns.label_columns))
            names.update(name.casefold() for name in named if not name.isdecimal())
        return names

    def select_field(self, source: object, parts: Sequence[str]) -> str:
        """Join the parts that the field selects. Of several parts, the first is the title."""
        field = self.columns.field
        if len(parts) == 1:
            if field == "title" and not (self.reference and self.reference.field == "title"):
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
    out_of_scope: Sequence[str] = ()  # its texts of no class, once they have been set apart
    task: Task = SINGLE_LABEL
    layout: str = "a data set"  # the format and the columns, in words
    skipped: int = 0  # rows that held neither a text nor a label, or the header again
    note: str = ""  # for the user, on how the rows were read
    extras: dict[str, list[str]] = field(default_factory=dict)  # each row's id, group or date
    # Texts that are no fair sample, and so are never held out: the classes' names, and the rows
    # that a model chose or labelled.
    train_only: frozenset[str] = frozenset()
    # The rest is for `joining`, which settles the task once it has the rows of every file.
    empty: Empty = Empty.NONE_APPLIES
    are_opinions: bool = False  # whether several rows may be about one text, and must be merged
    other_columns: frozenset[str] = frozenset()  # the columns without labels, in lower case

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
        both = replace(self, texts=texts, labels=labels, weights=weights, extras=extras)
        return replace(both, train_only=self.train_only | other.train_only)

    def take(self, indices: Integers | list[int]) -> Self:
        return replace(
            self,
            texts=[self.texts[index] for index in indices],
            labels=[self.labels[index] for index in indices],
            weights=self.weights and [self.weights[index] for index in indices],
            extras={role: [each[index] for index in indices] for role, each in self.extras.items()},
        )

    def relabelled(self, labels: Sequence[Label | None]) -> Self:
        """With a new label for each row. None leaves a row unlabelled."""
        kept = [row for row, label in enumerate(labels) if label is not None]
        if len(kept) == len(self):
            return replace(self, labels=[*labels])
        left = [text for text, label in zip(self.texts, labels, strict=True) if label is None]
        return replace(
            replace(self, labels=[*labels]).take(kept),
            unlabelled=[*self.unlabelled, *filter(None, left)],
            skipped=self.skipped + left.count(""),
        )

    def with_out_of_scope_apart(self) -> Self:
        is_outside = np.array([x == self.columns.out_of_scope_label for x in self.labels], bool)
        if not is_outside.any():
            return self
        outside = [self.texts[row] for row in np.flatnonzero(is_outside)]
        return replace(self.take(np.flatnonzero(~is_outside)), out_of_scope=outside)

    @cached_property
    def digests(self) -> Integers:
        return digests(self.texts)

    @property
    def is_fair(self) -> np.ndarray:
        """For each row, whether a model may be scored on it."""
        return np.array([text not in self.train_only for text in self.texts], bool)

    def distinct_labels(self) -> list[str]:
        present = self.task.class_counts(self.labels)
        return [each for each in dict.fromkeys(self.classes or sorted(present)) if each in present]

    def targets(self, classes: Sequence[str]) -> Targets:
        return self.task.targets(self.labels, classes)

    def strata(self) -> Integers:
        return self.task.strata(self.targets(self.distinct_labels()))


def _both_maps(first: Columns, second: Columns) -> dict[str, str] | None:
    return (first.label_map or {}) | (second.label_map or {}) or None


def join(parts: Sequence[str]) -> str:
    return " ".join(filter(None, parts))
