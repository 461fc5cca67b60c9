"""A source's rows, divided into those that train, those that choose, and those that test."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from clue_tf.config import Config
from clue_tf.datasets import sources
from clue_tf.datasets.classes import Classes
from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.digests import digests
from clue_tf.datasets.labelled_table import NoLabelsError
from clue_tf.datasets.sources import Source
from clue_tf.datasets.splits import resplit_80_20, sample_rows, split_groups, split_rows
from clue_tf.datasets.structure import structured
from clue_tf.errors import ClueError, listing
from clue_tf.limits import LONGEST_TEXT, MOST_CLASSES
from clue_tf.plan import thresholds
from clue_tf.preparation.checks import warn_of_labels
from clue_tf.preparation.named_classes import with_names, wordy_names
from clue_tf.preparation.start import Start
from clue_tf.settings import TEXT_SETTINGS, SourceSettings
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL
from clue_tf.tasks.label_tree import USUAL_SEPARATOR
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
    # Those that the user named. Their rows end `train`, and have no `train_numbers`.
    classes: Classes = field(default_factory=dict)
    # If false, `holdout` only stands in for one: it guides the fits, and no score on it is shown.
    has_holdout: bool = True
    guessed: Rows | None = None  # unlabelled rows with their pseudo-labels, once they have those

    @property
    def real_holdout(self) -> Rows:
        """The holdout, or no rows if it is a stand-in."""
        return self.holdout if self.has_holdout else self.holdout.take([])

    @classmethod
    def of(cls, rows: Rows, settings: SourceSettings, start: Start | None = None) -> Self:
        used, classes = _usable(rows, settings), settings.classes or {}
        if len(used) < len(rows):
            rows = rows.take(used)
        if (classes or rows.train_only) and rows.is_fair.sum() < thresholds.FEWEST_FAIR_ROWS:
            train = with_names(rows, classes)
            stand_in = replace(rows, unlabelled=(), extras={}) + wordy_names(train)
            return cls(train, stand_in or train, used, used[:0], classes=classes, has_holdout=False)
        kept, aside = _numbers(rows, settings, start)
        named = with_names(rows, classes)
        train = named.take(np.r_[kept, len(rows) : len(named)])
        holdout = replace(named.take(aside), unlabelled=())
        return cls(train, holdout, used[kept], used[aside], classes=classes)

    @classmethod
    def given(
        cls, rows: Rows, validation: Source, settings: SourceSettings, start: Start | None
    ) -> Self:
        """The split in which the rows of `validation` are the holdout."""
        holdout = sources.read_test_rows(validation, _request_like(rows, settings))
        holdout = holdout.with_out_of_scope_apart()
        rows = replace(rows, out_of_scope=[*rows.out_of_scope, *holdout.out_of_scope])
        holdout = start.without_trained(holdout) if start else holdout
        used = _usable(rows, settings)
        train = with_names(rows.take(used), settings.classes or {})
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
        split = cls(train, holdout, used, np.empty(0, int), classes=settings.classes or {})
        return replace(split, validation=as_given, validation_source=sources.name_of(validation))

    @classmethod
    def read(
        cls,
        source: Source,
        test_source: Source | None,
        settings: SourceSettings,
        validation: Source | None = None,
        start: Start | None = None,
        *,
        needs_holdout: bool = True,
    ) -> Self:
        """Unless it `needs_holdout`, too few fair rows leave it with a stand-in for one."""
        rows, test = _read(source, test_source, settings, start)
        if needs_holdout and validation is None:
            rows = _fit_for_a_holdout(rows, settings)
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


def _fit_for_a_holdout(rows: Rows, settings: SourceSettings) -> Rows:
    if rows.is_fair.sum() >= thresholds.FEWEST_FAIR_ROWS:
        return rows
    if settings.classes:
        raise ClueError(
            f"Only `train` takes classes with under {thresholds.FEWEST_FAIR_ROWS} labelled rows."
        )
    if rows.train_only:
        log.warning("A model chose these rows, so scores on them will not hold for other texts.")
    return replace(rows, train_only=frozenset())


def _read(
    source: Source, test: Source | None, settings: SourceSettings, start: Start | None
) -> tuple[Rows, Rows | None]:
    if test is not None and settings.split == "80-20":
        raise ClueError("split=80-20 makes its own test rows. Leave out either it or --test.")
    if settings.split == "80-20" and (settings.group_column or settings.date_column):
        raise ClueError("split=80-20 ignores groups and dates. Give --test rows of your own.")
    request = _numbered(request_of(settings))
    first = request.after(start.columns, start.labels) if start else request
    rows = _training_rows(source, first, settings.classes)
    if test is not None:
        return rows, sources.read_test_rows(test, _request_like(rows, settings))
    if source is None:
        return rows, None
    like_training = _with_id_alone(request).like(rows.columns, _classes_of(rows, settings))
    own = sources.read_own_test_split(source, like_training)
    if settings.split == "80-20":
        return resplit_80_20(rows, own, by_hash=settings.test_by == "hash")
    return rows, own


def _training_rows(source: Source, request: Request, classes: Classes | None) -> Rows:
    if source is None and not classes:
        raise ClueError("Give a source of rows, or name the classes with --classes.")
    if source is None:
        task = MULTI_LABEL if request.columns.multi_label else SINGLE_LABEL
        return structured(Rows([], [], request.columns, task=task), request.naming(classes or ()))
    try:
        return sources.read_training_rows(source, request.naming(classes) if classes else request)
    except NoLabelsError as error:
        raise ClueError(
            f"{error} If you have no labels yet, `clue-tf discover` finds the classes, "
            "`train --classes` learns from their names, and `clue-tf label` helps you to label."
        ) from error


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
        level_columns=settings.level_columns,
        level_separator=settings.level_separator
        or (USUAL_SEPARATOR if settings.level_columns else None),
        ordered=settings.ordered,
        out_of_scope_label=settings.out_of_scope_label,
        features=tuple(dict.fromkeys(settings.feature_columns)),
    )
    extras = {
        "id": settings.id_column,
        "group": settings.group_column,
        "date": settings.date_column,
    }
    named = {role: name for role, name in extras.items() if name is not None}
    return Request(columns, settings.encoding, header=settings.header, extras=named)


def request_for_texts(reading: dict[str, Any]) -> Request:
    """How to read a source whose labels do not matter."""
    if unknown := reading.keys() - TEXT_SETTINGS:
        raise ClueError(f"These settings are not about reading texts: {listing(sorted(unknown))}.")
    return request_of(Config().changed(**reading))


def _request_like(rows: Rows, settings: SourceSettings) -> Request:
    """How to read another file: by the columns of `rows` if it has them, or else by detection."""
    unnamed = replace(_numbered(request_of(settings)), columns=Columns(settings.field))
    return _with_id_alone(unnamed).like(rows.columns, _classes_of(rows, settings))


def _classes_of(rows: Rows, settings: SourceSettings) -> list[str]:
    return [*dict.fromkeys([*(settings.classes or ()), *rows.distinct_labels()])]


def _numbered(request: Request) -> Request:
    """Rows that have no id keep their numbers in the file, by which a report names them."""
    return (
        request if "id" in request.extras else replace(request, extras=request.extras | {"row": ""})
    )


def _with_id_alone(request: Request) -> Request:
    kept = {role: name for role, name in request.extras.items() if role in ("id", "row")}
    return replace(request, extras=kept)


def _usable(rows: Rows, settings: SourceSettings) -> Integers:
    """Refuse rows that cannot be learned from, and return the numbers of those to use."""
    labels = _classes_of(rows, settings)
    if len(labels) < 2:
        raise ClueError(f"No row has any label but {listing(labels)}; training needs at least two.")
    given = rows.task.class_counts(rows.labels).total()
    # Rows that were chosen to be unlike each other may well have a class each.
    expects_repeats = not (settings.classes or rows.train_only)
    if expects_repeats and (len(labels) > max(given / 2, 20) or len(labels) == given > 5):
        raise ClueError(
            f"{len(rows):,} rows have {len(labels):,} different labels ({listing(labels, 3)}), "
            "which look like ids or texts. Name the right column with --label-column."
        )
    if len(labels) > MOST_CLASSES:
        raise ClueError(f"There are {len(labels):,} labels, over the limit of {MOST_CLASSES:,}.")
    if max(map(len, chain(rows.texts, rows.unlabelled)), default=0) > LONGEST_TEXT:
        raise ClueError(f"A text is over the limit of {LONGEST_TEXT:,} characters.")
    warn_of_labels(rows, expects_repeats=expects_repeats)
    if not settings.max_rows or settings.max_rows >= len(rows):
        return np.arange(len(rows))
    if settings.max_rows <= len(labels):
        raise ClueError(f"max_rows must be above the number of classes, {len(labels)}.")
    return sample_rows(rows, settings.max_rows, settings.seed)


def _most_fair_rows(rows: Rows, settings: SourceSettings) -> Integers:
    """The holdout, if other rows can do the teaching and a share of the fair ones would be too few.

    The refit on all rows learns from these later.
    """
    fair, fewest = np.flatnonzero(rows.is_fair), thresholds.FEWEST_FAIR_ROWS
    if rows.extras.keys() & {"group", "date"}:
        return fair[:0]
    if len(fair) > len(rows) / 2:
        if not (settings.classes and rows.unlabelled and settings.holdout * len(rows) < fewest):
            return fair[:0]
        hashes = digests(rows.take(fair).texts, settings.seed + 1)
        fair = fair[np.isin(hashes, np.unique(hashes)[:fewest])]
    taught = {*_classes_of(rows.take(np.setdiff1d(np.arange(len(rows)), fair)), settings)}
    return fair[[taught.issuperset(rows.task.names(rows.labels[row])) for row in fair]]


def _numbers(
    rows: Rows, settings: SourceSettings, start: Start | None
) -> tuple[Integers, Integers]:
    """Return the numbers of the training rows and of the holdout rows."""
    is_fair = rows.is_fair
    if not start and len(aside := _most_fair_rows(rows, settings)):
        return np.setdiff1d(np.arange(len(rows)), aside), aside
    fraction = min(settings.holdout, (settings.max_holdout_rows or len(rows)) / len(rows))
    allowed = is_fair if rows.train_only else None
    if start:
        allowed = start.may_be_held_out(rows)
    if rows.extras.keys() & {"group", "date"}:
        return split_groups(rows, fraction, settings.seed, allowed)
    by_hash = settings.holdout_by == "hash"
    return split_rows(rows, fraction, settings.seed, by_hash=by_hash, allowed=allowed)
