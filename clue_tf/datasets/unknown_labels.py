"""Rows that decide only some of the classes, across all the parts of a source."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from clue_tf.datasets.corpus import Request, Rows
from clue_tf.datasets.label_cells import Decisions
from clue_tf.tasks import SINGLE_LABEL, Label
from clue_tf.tasks.partial_label import PartialLabel, with_implied_negatives

_NONE = frozenset[str]()


def known_of(label: Label) -> frozenset[str]:
    return label.known if isinstance(label, PartialLabel) else _NONE


def merged_opinions(parts: list[Rows]) -> list[Rows]:
    """Where a tool writes a row for each question or annotator, keep one row for each text."""
    opinions: dict[str, list[Label]] = defaultdict(list)
    for part in parts:
        if part.are_opinions:
            for text, label in zip(part.texts, part.labels, strict=True):
                opinions[text].append(label)
    decisions, merged = Decisions(), []
    for part in parts:
        if part.are_opinions:
            firsts, labels = [], []
            for row, text in enumerate(part.texts):
                if own := opinions.pop(text, None):
                    firsts.append(row)
                    labels.append(_agreed(own, decisions))
            skipped = part.skipped + len(part) - len(firsts)
            part = replace(part.take(firsts), skipped=skipped).relabelled(labels)
        merged.append(part)
    return merged


def _agreed(labels: Sequence[Label], decisions: Decisions) -> Label | None:
    """A class that one row gives and another denies is unknown."""
    if len(set(labels)) == 1:
        return labels[0]
    given = set(chain(*labels))
    denied: set[str] = set()
    for label in labels:
        decided = label.known if isinstance(label, PartialLabel) else given
        denied.update(decided.difference(label))
    return decisions.label({name: name in given for name in given ^ denied})


def as_yes_and_no(parts: list[Rows], request: Request) -> list[Rows]:
    """If every row says yes or no to one and the same class, "not" that class is the other."""
    if request.columns.multi_label or any(part.task is SINGLE_LABEL for part in parts if part):
        return parts
    asked = {known_of(label) for part in parts for label in part.labels}
    if len(asked) != 1 or len(known := asked.pop()) != 1:
        return parts
    [name] = known
    other = f"not {name}"
    if request.reference and other not in request.kept_labels():
        return parts
    return [
        replace(
            part,
            labels=[name if label else other for label in part.labels],
            classes=(),
            task=SINGLE_LABEL,
            note=f"The rows that deny {name!r} have the label {other!r}.",
        )
        for part in parts
    ]


def with_unknown_classes(rows: Rows, request: Request) -> Rows:
    """Keep a `PartialLabel` only where it leaves one of the classes undecided."""
    if not any(isinstance(label, PartialLabel) for label in rows.labels):
        return rows
    classes, notes = frozenset(chain(*set(rows.labels))), [rows.note]
    if request.trained_on:
        labels, classes = rows.labels, classes.union(request.classes)
    else:
        labels = with_implied_negatives(rows.labels)

    @cache
    def settled(label: Label) -> Label | None:
        if not isinstance(label, PartialLabel):
            return label
        if label.known >= classes:
            return tuple(label)
        return None if label.known.isdisjoint(classes) else label

    rows = rows.relabelled([*map(settled, labels)])
    if count := sum(isinstance(label, PartialLabel) for label in rows.labels):
        notes.append(
            f"Rows that leave some labels undecided: {count:,}. Each trains and scores only the "
            "labels that it decides."
        )
    return replace(rows, note="\n".join(notes))
