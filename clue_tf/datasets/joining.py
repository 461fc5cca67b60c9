"""The rows of each part of a source, settled on one task, renamed, reported and joined."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import chain

from clue_tf.datasets.corpus import Request, Rows
from clue_tf.datasets.sheet import Empty
from clue_tf.datasets.spellings import respellings
from clue_tf.datasets.unknown_labels import (
    as_yes_and_no,
    known_of,
    merged_opinions,
    with_unknown_classes,
)
from clue_tf.errors import ClueError, listing
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL, Label, Task
from clue_tf.tasks.partial_label import PartialLabel

log = logging.getLogger(__name__)


def joined(names: list[str], parts: list[Rows], request: Request) -> Rows:
    """`names` are those of the parts. If any part has several labels to a text, all have."""
    asked = request.columns
    parts = as_yes_and_no(merged_opinions(_in_one_spelling(parts, request)), request)
    task: Task = MULTI_LABEL if _is_multi_label(names, parts, request) else SINGLE_LABEL
    parts = [_as_several(x, parts) if task is MULTI_LABEL else _as_single(x) for x in parts]
    notes = [_reported(name, part) for name, part in zip(names, parts, strict=True)]
    labelled = [part for part in parts if part] or parts
    rows = Rows(
        [*chain(*(part.texts for part in parts))],
        [*chain(*(part.labels for part in parts))],
        replace(
            labelled[0].columns,
            multi_label=task is MULTI_LABEL or asked.multi_label,
            label_map=asked.label_map,
        ),
        [*chain(*(p.classes for p in labelled))] if all(p.classes for p in labelled) else (),
        unlabelled=[*chain(*(part.unlabelled for part in parts))],
        task=task,
        note="\n".join(notes),
        extras={role: [*chain(*(p.extras[role] for p in parts))] for role in parts[0].extras},
    )
    if asked.label_map:
        rows = _renamed(rows, asked.label_map, request)
    return with_unknown_classes(rows, request) if task is MULTI_LABEL else rows


def _reported(name: str, rows: Rows) -> str:
    empty = rows.texts.count("")
    total, unlabelled = len(rows) + len(rows.unlabelled) + rows.skipped, len(rows.unlabelled)
    counts = f"{unlabelled:,} unlabelled, {empty:,} empty and {rows.skipped:,} skipped"
    note = f"Read {name} as {rows.layout}: {total:,} rows, of which {counts}. {rows.note}".rstrip()
    log.info("%s", note)
    if 0 < empty < len(rows):
        log.warning("%s: %s rows have a label but an empty text.", name, f"{empty:,}")
    return note


def _with_each(rows: Rows, change: Callable[[Label], Label | None]) -> Rows:
    return rows.relabelled([*map(cache(change), rows.labels)])


def _in_one_spelling(parts: list[Rows], request: Request) -> list[Rows]:
    counts = Counter[str]()
    for part in parts:
        counts.update(part.task.class_counts(part.labels))
        counts.update(dict.fromkeys(chain(*set(map(known_of, part.labels))), 0))
    if not (names := respellings(counts, request.kept_labels())):
        return parts
    log.info(
        "Merged the spellings of a label: %s. To keep two apart, name both, as in "
        "--label-map a=a --label-map A=A.",
        listing(f"{old} into {new}" for old, new in sorted(names.items())),
    )

    @cache
    def known(classes: frozenset[str]) -> frozenset[str]:
        return frozenset(names.get(name, name) for name in classes)

    def respelled(label: Label) -> Label:
        if isinstance(label, str):
            return names.get(label, label)
        own = {names.get(name, name) for name in label}
        is_partial = isinstance(label, PartialLabel)
        return PartialLabel(own, known(label.known)) if is_partial else tuple(sorted(own))

    return [
        replace(_with_each(part, respelled), classes=[names.get(x, x) for x in part.classes])
        for part in parts
    ]


def _is_multi_label(names: list[str], parts: list[Rows], request: Request) -> bool:
    asked, ambiguous = request.columns, []
    if asked.multi_label or (asked.separator and not request.reference):
        return True
    is_fixed = bool(request.reference) or asked.multi_label is False
    for name, part in zip(names, parts, strict=True):
        if part.task is SINGLE_LABEL:
            continue
        sizes = {len(label) for label in part.labels}
        if max(sizes, default=0) > 1 or (0 in sizes and _shows_that_none_applies(part)):
            if not is_fixed:
                return True
            _check_fits_one_label(name, part, request)
        elif 0 in sizes and part.empty is Empty.AMBIGUOUS:
            ambiguous.append(name)
    if ambiguous and not (is_fixed or asked.empty_is_unlabelled):
        raise ClueError(
            f"Some rows of {ambiguous[0]} have no label, and none has two. If those are not "
            "labelled yet, add --empty-is-unlabelled. If no label applies, add --multi-label."
        )
    return False


def _shows_that_none_applies(rows: Rows) -> bool:
    """A blank in a table that otherwise has a single 1 in each row is no sign of several labels."""
    if rows.empty is not Empty.NONE_APPLIES:
        return False
    counts = Counter(rows.labels)
    classes = frozenset(chain(*counts))
    with_one = undecided = 0
    for label, count in counts.items():
        is_complete = not isinstance(label, PartialLabel) or label.known >= classes
        if is_complete and not label:
            return True
        if is_complete:
            with_one += count
        elif not label:
            undecided += count
    return undecided > with_one


def _check_fits_one_label(name: str, rows: Rows, request: Request) -> None:
    """A row that denies only some of a model's classes may have another, so it is unlabelled."""
    for label in set(rows.labels):
        is_open = isinstance(label, PartialLabel) and not label.known.issuperset(request.classes)
        if len(label) > 1 or not (label or is_open):
            raise ClueError(
                f"A row of {name} has {len(label)} labels, but the model gives exactly one to "
                "each text. Train with --multi-label."
            )


def _as_single(rows: Rows) -> Rows:
    if rows.task is SINGLE_LABEL:
        return rows
    note = ""
    if count := sum(not label for label in rows.labels):
        note = f"No text has two labels, so the rows that have none are unlabelled: {count:,}."
        note += " With --multi-label they would teach which labels do not apply."
    rows = rows.relabelled([label[0] if label else None for label in rows.labels])
    return replace(rows, task=SINGLE_LABEL, note=note)


def _as_several(rows: Rows, parts: list[Rows]) -> Rows:
    if rows.task is MULTI_LABEL:
        return rows
    is_only_asked = all(part.task is SINGLE_LABEL for part in parts)
    note = "A text can have any number of labels, as asked." if is_only_asked else ""
    return replace(_with_each(rows, MULTI_LABEL.label_of), task=MULTI_LABEL, note=note)


def _renamed(rows: Rows, names: dict[str, str], request: Request) -> Rows:
    """A class that is renamed to "" is dropped, which may leave a row unlabelled."""
    inherited = (request.earlier and request.earlier.label_map) or {}
    absent = names.keys() - inherited.keys() - rows.task.class_counts(rows.labels).keys()
    if absent and not request.trained_on:
        log.warning("No row has these labels of the label map: %s.", listing(sorted(absent)))
    rows = _with_each(rows, rows.task.renaming(rows.labels, names).__getitem__)
    return replace(rows, classes=[names.get(name, name) for name in rows.classes])
