"""A source's rows, divided into those that train, those that choose, and those that test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from clue_tf.datasets import sources
from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.sources import Source
from clue_tf.datasets.splits import resplit_80_20, sample_rows, split_rows
from clue_tf.errors import ClueError, listing
from clue_tf.limits import LONGEST_TEXT, MOST_CLASSES
from clue_tf.preparation.checks import warn_of_labels
from clue_tf.settings import SourceSettings
from clue_tf.text.sequences import Integers


@dataclass(frozen=True)
class Split:
    train: Rows
    holdout: Rows
    train_numbers: Integers  # places among the source's labelled training rows
    holdout_numbers: Integers
    test: Rows | None = None
    source: str = ""
    test_source: str | None = None
    paths: Sequence[str] = ()  # of both sources, which a run must not replace

    @classmethod
    def of(cls, rows: Rows, config: SourceSettings) -> Self:
        train, holdout = _numbers(rows, config)
        return cls(rows.take(train), replace(rows.take(holdout), unlabelled=()), train, holdout)

    @classmethod
    def read(cls, source: Source, test_source: Source | None, config: SourceSettings) -> Self:
        rows, test = _read(source, test_source, config)
        return replace(
            cls.of(rows, config),
            test=test,
            source=sources.name_of(source),
            test_source=None if test_source is None else sources.name_of(test_source),
            paths=sources.paths_of(source, test_source),
        )


def _read(source: Source, test: Source | None, config: SourceSettings) -> tuple[Rows, Rows | None]:
    if test is not None and config.split == "80-20":
        raise ClueError("split=80-20 makes its own test rows. Leave out either it or --test.")
    request = request_of(config)
    rows = sources.read_training_rows(source, request)
    if test is not None:
        unnamed = replace(request, columns=Columns(config.field))
        return rows, sources.read_test_rows(test, unnamed.like(rows.columns))
    own = sources.read_own_test_split(source, request.like(rows.columns))
    if config.split == "80-20":
        return resplit_80_20(rows, own, by_hash=config.test_by == "hash")
    return rows, own


def request_of(config: SourceSettings) -> Request:
    labelling = config.multi_label, config.label_separator, config.empty_is_unlabelled
    columns = Columns(
        config.field, config.text_columns, config.label_column, *labelling, config.label_map
    )
    return Request(columns, config.encoding, header=config.header)


def _numbers(rows: Rows, config: SourceSettings) -> tuple[Integers, Integers]:
    """Return the numbers of the training rows and of the holdout rows."""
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
    used: Integers = np.arange(len(rows))
    if config.max_rows and config.max_rows < len(rows):
        if config.max_rows <= len(labels):
            raise ClueError(f"max_rows must be above the number of classes, {len(labels)}.")
        used = sample_rows(rows, config.max_rows, config.seed)
        rows = rows.take(used)
    fraction = min(config.holdout, (config.max_holdout_rows or len(rows)) / len(rows))
    train, holdout = split_rows(rows, fraction, config.seed, by_hash=config.holdout_by == "hash")
    return used[train], used[holdout]
