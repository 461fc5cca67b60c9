"""Joining the rows of every part of a source, and what can be settled only with all of them.

That is each label's spelling, whether a text has one label or several, and which classes a row
leaves undecided.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from clue_tf.datasets.corpus import Empty, Request, Rows
from clue_tf.datasets.label_cells import decided_label, known_of, spelling
from clue_tf.datasets.structure import structured
from clue_tf.errors import ClueError, counted, listing
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL, Label, Task
from clue_tf.tasks.partial_label import PartialLabel, with_implied_negatives

log = logging.getLogger(__name__)


def joined(names: list[str], parts: list[Rows], request: Request) -> Rows:
    """Join the parts, which `names` name in messages. If one is multi-label, they all become so."""
    asked = request.columns
    parts = _as_yes_and_no(_merged_opinions(_in_one_spelling(parts, request)), request)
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
            level_separator=asked.level_separator,
            ordered=asked.ordered,
            out_of_scope_label=asked.out_of_scope_label,
            features=asked.features,
        ),
        [*chain(*(p.classes for p in labelled))] if all(p.classes for p in labelled) else (),
        unlabelled=[*chain(*(part.unlabelled for part in parts))],
        task=task,
        note="\n".join(notes),
        extras={role: [*chain(*(p.extras[role] for p in parts))] for role in parts[0].extras},
        train_only=frozenset(chain(*(part.train_only for part in parts))),
    )
    if asked.label_map:
        rows = _renamed(rows, asked.label_map, request)
    if task is MULTI_LABEL:
        rows = _with_unknown_classes(rows, request)
    return structured(rows, request)


def _reported(name: str, rows: Rows) -> str:
    """Tell the user how one part was read, and return that note."""
    empty = rows.texts.count("")
    total, unlabelled = len(rows) + len(rows.unlabelled) + rows.skipped, len(rows.unlabelled)
    counts = f"{unlabelled:,} unlabelled, {empty:,} empty and {rows.skipped:,} skipped"
    note = f"Read {name} as {rows.layout}: {counted(total, 'row')}, of which {counts}."
    note = f"{note} {rows.note}".rstrip()
    log.info("%s", note)
    if 0 < empty < len(rows):
        log.warning("%s has %s with a label but an empty text.", name, counted(empty, "row"))
    return note


def _with_each(rows: Rows, change: Callable[[Label], Label | None]) -> Rows:
    return rows.relabelled([*map(cache(change), rows.labels)])


def _in_one_spelling(parts: list[Rows], request: Request) -> list[Rows]:
    """Merge the labels that differ only in how they were typed or saved."""
    counts = Counter[str]()
    for part in parts:
        counts.update(part.task.class_counts(part.labels))
        # A class that is only ever denied has a spelling too.
        counts.update(dict.fromkeys(chain(*set(map(known_of, set(part.labels)))), 0))
    if not (names := _respellings(counts, request.kept_labels())):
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


def _respellings(counts: Counter[str], kept: Collection[str]) -> dict[str, str]:
    """The new name of each label that has another spelling: a `kept` one, or else the commonest."""

    def preference(label: str) -> tuple[bool, int, int, str]:
        return label not in kept, -counts[label], len(label), label.swapcase()  # lower case first

    groups: dict[str, list[str]] = defaultdict(list)
    for label in sorted({*counts, *kept}, key=preference):
        groups[spelling(label)].append(label)
    names = {label: group[0] for group in groups.values() for label in group[1:]}
    return {old: new for old, new in names.items() if old not in kept}


def _merged_opinions(parts: list[Rows]) -> list[Rows]:
    """Where a tool writes a row for each question or annotator, keep one row for each text."""
    opinions: dict[str, list[Label]] = defaultdict(list)
    for part in parts:
        if part.are_opinions:
            for text, label in zip(part.texts, part.labels, strict=True):
                opinions[text].append(label)
    merged = []
    for part in parts:
        if part.are_opinions:
            firsts, labels = [], []
            for row, text in enumerate(part.texts):
                if own := opinions.pop(text, None):
                    firsts.append(row)
                    labels.append(_agreed(own))
            skipped = part.skipped + len(part) - len(firsts)
            part = replace(part.take(firsts), skipped=skipped).relabelled(labels)
        merged.append(part)
    return merged


def _agreed(labels: Sequence[Label]) -> Label | None:
    """One label for several rows about a text. A class that they disagree on is unknown."""
    if len(set(labels)) == 1:
        return labels[0]
    given = set(chain(*labels))
    denied: set[str] = set()
    for label in labels:
        decided = label.known if isinstance(label, PartialLabel) else given
        denied.update(decided.difference(label))
    return decided_label({name: name in given for name in given ^ denied})


def _as_yes_and_no(parts: list[Rows], request: Request) -> list[Rows]:
    """If every row only says yes or no to one class, such as "spam", add the class "not spam"."""
    if request.columns.multi_label or any(part.task is SINGLE_LABEL for part in parts if part):
        return parts
    asked = {known_of(label) for part in parts for label in part.labels}
    if [*map(len, asked)] != [1]:
        return parts
    [name] = asked.pop()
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


def _is_multi_label(names: list[str], parts: list[Rows], request: Request) -> bool:
    asked, ambiguous = request.columns, []
    if asked.multi_label or (asked.separator and not request.reference):
        return True
    is_fixed = bool(request.reference) or asked.multi_label is False
    is_fixed |= bool(asked.level_separator or asked.ordered)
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
    """Whether the rows without a class mean that none applies, which makes the task multi-label.

    A row that denies every class shows that. Rows that deny only some show it if they outnumber
    the complete rows: a few blanks in a table with one 1 in each row are just unlabelled.
    """
    if rows.empty is not Empty.NONE_APPLIES:
        return False
    counts = Counter(rows.labels)
    classes = frozenset(chain(*counts))
    complete = [x for x in counts if not isinstance(x, PartialLabel) or x.known >= classes]
    without_class = sum(count for label, count in counts.items() if not label)
    return not all(complete) or without_class > sum(counts[label] for label in complete)


def _check_fits_one_label(name: str, rows: Rows, request: Request) -> None:
    """Refuse rows that a single-label model cannot answer.

    A row that denies only some of the model's classes may have another, so it is just unlabelled.
    """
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
    """Apply the label map. A class that is renamed to "" is dropped, which may unlabel a row."""
    inherited = (request.earlier and request.earlier.label_map) or {}
    absent = names.keys() - inherited.keys() - rows.task.class_counts(rows.labels).keys()
    if absent and not request.trained_on:
        log.warning("No row has these labels of the label map: %s.", listing(sorted(absent)))
    rows = _with_each(rows, rows.task.renaming(rows.labels, names).__getitem__)
    return replace(rows, classes=[names.get(name, name) for name in rows.classes])


def _with_unknown_classes(rows: Rows, request: Request) -> Rows:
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
