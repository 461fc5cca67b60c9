"""The rows of each part of a source, renamed, reported and joined."""

import logging
from dataclasses import replace
from itertools import chain, compress

from clue_tf.datasets.corpus import Request, Rows
from clue_tf.errors import listing
from clue_tf.tasks import MULTI_LABEL, Label

log = logging.getLogger(__name__)


def reported(name: str, rows: Rows) -> Rows:
    empty = rows.texts.count("")
    total, unlabelled = len(rows) + len(rows.unlabelled) + rows.skipped, len(rows.unlabelled)
    counts = f"{unlabelled:,} unlabelled, {empty:,} empty and {rows.skipped:,} skipped"
    note = f"Read {name} as {rows.layout}: {total:,} rows, of which {counts}. {rows.note}".rstrip()
    log.info("%s", note)
    if 0 < empty < len(rows):
        log.warning("%s: %s rows have a label but an empty text.", name, f"{empty:,}")
    return replace(rows, note=note)


def joined(parts: list[Rows], request: Request) -> Rows:
    """If any part has several labels to a text, all have."""
    asked, first = request.columns, parts[0]
    multi_label = any(part.task is MULTI_LABEL for part in parts) or asked.multi_label
    task, labels = MULTI_LABEL if multi_label else first.task, list[Label]()
    for part in parts:
        labels += part.labels if part.task is task else map(task.label_of, part.labels)
    notes = [part.note for part in parts]
    if all(part.task is not task for part in parts):
        notes.append("A text can have any number of labels, as asked.")
    rows = Rows(
        [*chain(*(part.texts for part in parts))],
        labels,
        replace(first.columns, multi_label=multi_label, label_map=asked.label_map),
        [*chain(*(part.classes for part in parts))] if all(p.classes for p in parts) else (),
        unlabelled=[*chain(*(part.unlabelled for part in parts))],
        task=task,
        note="\n".join(notes),
        extras={role: [*chain(*(part.extras[role] for part in parts))] for role in first.extras},
    )
    return (
        renamed(rows, asked.label_map, is_test=bool(request.trained_on))
        if asked.label_map
        else rows
    )


def renamed(rows: Rows, names: dict[str, str], *, is_test: bool = False) -> Rows:
    """A class that is renamed to "" is dropped, which may leave a row unlabelled."""
    if not is_test and (absent := names.keys() - rows.task.class_counts(rows.labels)):
        log.warning("No row has these labels of the label map: %s.", listing(sorted(absent)))
    labels = {label: rows.task.renamed(label, names) for label in set(rows.labels)}
    pairs = [(text, labels[label]) for text, label in zip(rows.texts, rows.labels, strict=True)]
    is_kept = [label is not None for _, label in pairs]
    return replace(
        rows,
        texts=[text for text, label in pairs if label is not None],
        labels=[label for _, label in pairs if label is not None],
        extras={role: [*compress(each, is_kept)] for role, each in rows.extras.items()},
        classes=[names.get(name, name) for name in rows.classes],
        unlabelled=[*rows.unlabelled, *(text for text, label in pairs if text and label is None)],
    )
