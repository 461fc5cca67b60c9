"""A source's rows, divided into those that train, those that choose, and those that test."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from clue_tf.datasets import sources
from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.sources import Source
from clue_tf.datasets.splits import resplit_80_20, sample_rows, split_groups, split_rows
from clue_tf.errors import ClueError, listing
from clue_tf.limits import LONGEST_TEXT, MOST_CLASSES
from clue_tf.preparation.checks import warn_of_labels
from clue_tf.preparation.start import Start
from clue_tf.settings import SourceSettings
from clue_tf.text.sequences import Integers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    train: Rows
    holdout: Rows
    train_numbers: Integers  # places among the source's labelled training rows
    holdout_numbers: Integers
    test: Rows | None = None
    source: str = ""
    test_source: str | None = None
    paths: Sequence[str] = ()  # the files of all sources, which a run must not replace
    validation_source: str | None = None
    validation: Rows | None = None  # as they were given, with any that are training texts too
    start: Start | None = None
    # The name of a source that was split 80-20, and whether by the texts' hashes.
    resplit: str | None = None
    resplit_by_hash: bool = False

    @classmethod
    def of(cls, rows: Rows, settings: SourceSettings, start: Start | None = None) -> Self:
        train, holdout = _numbers(rows, settings, start)
        return cls(rows.take(train), replace(rows.take(holdout), unlabelled=()), train, holdout)

    @classmethod
    def given(
        cls, rows: Rows, validation: Source, settings: SourceSettings, start: Start | None
    ) -> Self:
        """The split in which the rows of `validation` are the holdout."""
        holdout = sources.read_test_rows(validation, _request_like(rows, settings))
        holdout = start.without_trained(holdout) if start else holdout
        used = _usable(rows, settings)
        train = rows.take(used)
        known = set(train.distinct_labels())
        kept = [
            n for n, each in enumerate(holdout.labels) if known.issuperset(rows.task.names(each))
        ]
        if not kept:
            raise ClueError("No validation row has labels that the training rows have.")
        if unseen := set(holdout.distinct_labels()) - known:
            log.warning(
                "Left out the validation rows with these new labels: %s.", listing(sorted(unseen))
            )
        as_given = replace(holdout.take(kept), unlabelled=(), weights=None)
        holdout = without_texts(as_given, train.digests, "validation rows")
        split = cls(train, holdout, used, np.empty(0, int))
        return replace(split, validation=as_given, validation_source=sources.name_of(validation))

    @classmethod
    def read(
        cls,
        source: Source,
        test_source: Source | None,
        settings: SourceSettings,
        validation: Source | None = None,
        start: Start | None = None,
    ) -> Self:
        rows, test = _read(source, test_source, settings, start)
        name, is_resplit = sources.name_of(source), settings.split == "80-20"
        if validation is None:
            split = cls.of(rows, settings, start)
        else:
            split = cls.given(rows, validation, settings, start)
        return replace(
            split,
            start=start,
            test=test,
            source=name,
            resplit=sources.short_name(name) if is_resplit else None,
            resplit_by_hash=is_resplit and settings.test_by == "hash",
            test_source=None if test_source is None else sources.name_of(test_source),
            paths=sources.paths_of(source, test_source, validation),
        )


def without_texts(rows: Rows, trained_on: Integers, name: str) -> Rows:
    """The rows whose digests are not among `trained_on`. The others would flatter the model."""
    unseen = np.flatnonzero(np.isin(rows.digests, trained_on, invert=True))
    if not len(unseen):
        raise ClueError(f"All of the {name} are training texts too. Give rows that are new.")
    if count := len(rows) - len(unseen):
        log.info("Left out %s of the %s, which are training texts too.", f"{count:,}", name)
    return rows.take(unseen)


def _read(
    source: Source, test: Source | None, settings: SourceSettings, start: Start | None
) -> tuple[Rows, Rows | None]:
    if test is not None and settings.split == "80-20":
        raise ClueError("split=80-20 makes its own test rows. Leave out either it or --test.")
    if settings.split == "80-20" and (settings.group_column or settings.date_column):
        raise ClueError("split=80-20 ignores groups and dates. Give --test rows of your own.")
    request = request_of(settings)
    first = request.after(start.columns, start.labels) if start else request
    rows = sources.read_training_rows(source, first)
    if test is not None:
        return rows, sources.read_test_rows(test, _request_like(rows, settings))
    like_training = _with_id_alone(request).like(rows.columns, rows.distinct_labels())
    own = sources.read_own_test_split(source, like_training)
    if settings.split == "80-20":
        return resplit_80_20(rows, own, by_hash=settings.test_by == "hash")
    return rows, own


def request_of(settings: SourceSettings) -> Request:
    label = settings.label_column
    columns = Columns(
        field=settings.field,
        text=settings.text_columns,
        label=label if isinstance(label, str) else None,
        multi_label=settings.multi_label,
        separator=settings.label_separator,
        empty_is_unlabelled=settings.empty_is_unlabelled,
        label_map=settings.label_map,
        label_columns=label if isinstance(label, tuple) else (),
    )
    extras = {
        "id": settings.id_column,
        "group": settings.group_column,
        "date": settings.date_column,
    }
    named = {role: name for role, name in extras.items() if name is not None}
    return Request(columns, settings.encoding, header=settings.header, extras=named)


def _request_like(rows: Rows, settings: SourceSettings) -> Request:
    """How to read another file: by the columns of `rows` if it has them, or else by detection."""
    unnamed = replace(request_of(settings), columns=Columns(settings.field))
    return _with_id_alone(unnamed).like(rows.columns, rows.distinct_labels())


def _with_id_alone(request: Request) -> Request:
    return replace(request, extras={role: x for role, x in request.extras.items() if role == "id"})


def _usable(rows: Rows, settings: SourceSettings) -> Integers:
    """Refuse rows that cannot be learned from, and return the numbers of those to use."""
    labels = rows.distinct_labels()
    if len(labels) < 2:
        raise ClueError(f"No row has any label but {listing(labels)}; training needs at least two.")
    given = rows.task.class_counts(rows.labels).total()
    if len(labels) > max(given / 2, 20) or len(labels) == given > 5:
        raise ClueError(
            f"{len(rows):,} rows have {len(labels):,} different labels ({listing(labels, 3)}), "
            "which look like ids or texts. Name the right column with --label-column."
        )
    if len(labels) > MOST_CLASSES:
        raise ClueError(f"There are {len(labels):,} labels, over the limit of {MOST_CLASSES:,}.")
    if max(map(len, chain(rows.texts, rows.unlabelled))) > LONGEST_TEXT:
        raise ClueError(f"A text is over the limit of {LONGEST_TEXT:,} characters.")
    warn_of_labels(rows)
    if not settings.max_rows or settings.max_rows >= len(rows):
        return np.arange(len(rows))
    if settings.max_rows <= len(labels):
        raise ClueError(f"max_rows must be above the number of classes, {len(labels)}.")
    return sample_rows(rows, settings.max_rows, settings.seed)


def _numbers(
    rows: Rows, settings: SourceSettings, start: Start | None
) -> tuple[Integers, Integers]:
    """Return the numbers of the training rows and of the holdout rows."""
    if len(used := _usable(rows, settings)) < len(rows):
        rows = rows.take(used)
    fraction = min(settings.holdout, (settings.max_holdout_rows or len(rows)) / len(rows))
    allowed = start.may_be_held_out(rows) if start else None
    if rows.extras.keys() & {"group", "date"}:
        train, holdout = split_groups(rows, fraction, settings.seed, allowed)
    else:
        by_hash = settings.holdout_by == "hash"
        train, holdout = split_rows(rows, fraction, settings.seed, by_hash=by_hash, allowed=allowed)
    return used[train], used[holdout]
