"""Labels that are more than a list of classes: paths in a tree, and classes that have an order."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.label_cells import spelling
from clue_tf.errors import ClueError, listing
from clue_tf.tasks import ORDERED
from clue_tf.tasks.label_tree import LabelTree
from clue_tf.tasks.ordered import ranks_of

log = logging.getLogger(__name__)

# In paths, a child is taken for misplaced if it has at most this many rows under one parent, and
# this many times as many under another.
_STRAY_ROWS = 2
_TIMES_AS_MANY = 3


def structured(rows: Rows, request: Request) -> Rows:
    """The rows with the task that the request's columns ask for."""
    asked = request.columns
    if asked.out_of_scope_label and not rows.task.is_exclusive:
        raise ClueError(
            "With several labels to a text, a row of no class is one that has no label. Use "
            f"--label-map {asked.out_of_scope_label}= in place of --out-of-scope-label."
        )
    if asked.level_separator:
        rows = _as_tree(rows, LabelTree(asked.level_separator), request)
    if asked.ordered:
        rows = _in_order(rows, request)
    return rows if request.trained_on else rows.with_out_of_scope_apart()


def path_of(cells: Sequence[str], columns: Columns, place: str) -> str:
    """Join a row's cells of the level columns. The last ones may be empty."""
    separator = columns.level_separator or ""
    names = [cell for cell in cells if cell]
    if names != [*cells[: len(names)]]:
        raise ClueError(f"{place} has {listing(names[-1:])}, but no label at a level above it.")
    if within := [name for name in names if (separator.strip() or separator) in name]:
        raise ClueError(
            f"{place} has {listing(within[:1])}, but {separator!r} parts the levels of a path. "
            "Choose another with --level-separator."
        )
    return separator.join(names)


def _place(rows: Rows, label: str) -> str:
    """The first row that has this label, for a message."""
    row = rows.labels.index(label)
    if "id" in rows.extras:
        return f"The row with the id {rows.extras['id'][row]}"
    return f"Row {rows.extras['row'][row] if 'row' in rows.extras else row + 1}"


def _as_tree(rows: Rows, tree: LabelTree, request: Request) -> Rows:
    """Tidy each path, and spell each node as the model or else its commonest rows do."""
    separator, counts = tree.separator, Counter(rows.labels)
    spelled: dict[tuple[str, ...], str] = {}

    @cache
    def tidied(path: str) -> str:
        names = [name.strip() for name in path.split(separator.strip() or separator)]
        names = [*filter(None, names)] or [path]
        keys = (tuple(map(spelling, names[:depth])) for depth in range(1, len(names) + 1))
        return separator.join(map(spelled.setdefault, keys, names))

    for path in (*request.classes, *(path for path, _ in counts.most_common())):
        tidied(path)
    no_class = request.columns.out_of_scope_label
    labels = [label if label == no_class else tidied(label) for label in rows.labels]
    rows = replace(rows, labels=labels, classes=[*map(tidied, rows.classes)], task=tree)
    if not request.trained_on:
        _check_parents(rows, tree, request)
    return rows


def _check_parents(rows: Rows, tree: LabelTree, request: Request) -> None:
    """A column for each level names a child by itself, so that must have one parent.

    A path names its child in full, and both alarm>query and calendar>query may be meant.
    """
    counts, example = Counter[str](), dict[str, str]()
    for label, count in Counter(rows.labels).items():
        for node in tree.ancestry(label)[1:]:
            counts[node] += count
            example.setdefault(node, label)
    namesakes = defaultdict(list)
    for node, _ in counts.most_common():
        names = node.split(tree.separator)
        namesakes[len(names), spelling(names[-1])].append(node)

    problems = []
    for usual, *_, rarest in (nodes for nodes in namesakes.values() if len(nodes) > 1):
        problem = (
            f"{_place(rows, example[rarest])} has {rarest!r}, but other rows have {usual!r}, so "
            "that child has two parents."
        )
        if rows.columns.level_columns:
            advice = "Mend the row, or give the two children different names."
            raise ClueError(f"{problem} {advice}")
        is_stray = counts[rarest] <= min(_STRAY_ROWS, counts[usual] / _TIMES_AS_MANY)
        if is_stray and example[rarest] not in request.kept_labels():
            keeping = f"--label-map '{example[rarest]}={example[rarest]}'"
            raise ClueError(f"{problem} Mend the row or, if it is right, add {keeping}.")
        problems.append(problem)
    if problems:
        log.warning("%s Each path is taken for a class of its own.", problems[0])


def _in_order(rows: Rows, request: Request) -> Rows:
    """That of the classes that were named, or else that of the labels' numbers or words."""
    rows = replace(rows, task=ORDERED)
    if request.trained_on:
        return rows
    labels = [x for x in dict.fromkeys(rows.labels) if x != request.columns.out_of_scope_label]
    ranks = ranks_of(labels)
    if request.names_classes:
        ranks = {x: request.classes.index(x) if x in request.classes else None for x in labels}
    advice = "List all the classes in their order in a file, and name that with --classes."
    by_rank: dict[float, str] = {}
    for label, rank in ranks.items():
        if rank is None:
            raise ClueError(
                f"{_place(rows, label)} has the label {label!r}, whose place in the order is "
                f"not known. {advice}"
            )
        if by_rank.setdefault(rank, label) != label:
            raise ClueError(
                f"{_place(rows, label)} has the label {label!r}, which has no order with "
                f"{by_rank[rank]!r}. Merge the two with --label-map. Or else: {advice}"
            )
    return replace(rows, classes=[by_rank[rank] for rank in sorted(by_rank)])
