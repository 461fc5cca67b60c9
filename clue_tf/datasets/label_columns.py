"""Finding the columns that hold a table's labels."""

from collections.abc import Sequence
from typing import NamedTuple

from clue_tf.datasets.columns import OR_ELSE, Header
from clue_tf.datasets.corpus import Guessing
from clue_tf.datasets.label_cells import is_flag, names_in
from clue_tf.datasets.spellings import spelling
from clue_tf.datasets.usual_names import BODIES, LABEL_LISTS, LABEL_SYNONYMS, LABELS, TITLES
from clue_tf.errors import ClueError, listing


class NoLabelColumnError(ClueError):
    """Beside other files that have labels, such a file's rows are unlabelled."""


class LabelColumns(NamedTuple):
    """One column of labels, several of one name, or a 0/1 column for each class."""

    places: list[int]
    are_flags: bool = False


def label_columns(header: Header, taken: Sequence[int]) -> LabelColumns:
    """Those that the user names, else the model, else a tool, else those that the table shows."""
    request, answers = header.request, header.sheet.answers
    if request.columns.label or request.columns.label_columns:
        return _asked_for(header, taken)
    if found := _as_in_training(header):
        return found
    if answers and len(answers.columns) > 1:
        raise ClueError(
            f"{header.sheet.name} may have labels under {listing(answers.columns)}. "
            "Name the one to learn with --label-column."
        )
    if answers and not answers.columns:  # its other columns, such as the annotator, are no labels
        advice = "Name it with --label-column."
        raise header.error("has no obvious label column", advice, NoLabelColumnError)
    if answers:
        return LabelColumns(header.matching(answers.columns[0]))
    return _unnamed(header, taken)


def _asked_for(header: Header, taken: Sequence[int]) -> LabelColumns:
    request = header.request
    names = request.columns.label_columns or [request.columns.label or ""]
    absent = [name for name in names if not header.matching(name)]
    if not absent and len(names) == 1:
        places = header.matching(names[0])
        is_one_name = len({header.names[index] for index in places}) == 1
        return LabelColumns(places if is_one_name else [header.named(names[0])])
    # One of several files, or a test file, may have no column for some of the classes.
    may_lack_some = request.guessing is not Guessing.ANY or request.trained_on
    if len(absent) < len(names) and (may_lack_some or not absent):
        places = [header.named(name) for name in names if name not in absent]
        return LabelColumns([*dict.fromkeys(places)], are_flags=True)
    problem = f"has no column named {absent[0]!r}"
    if request.guessing is Guessing.FAMILIAR:
        if header.sheet.answers and len(header.sheet.answers.columns) == 1:
            return LabelColumns(header.matching(header.sheet.answers.columns[0]))
        for index in header.among([*LABELS, *LABEL_SYNONYMS], but=taken):
            if _is_familiar(header, LabelColumns([index])):
                raise header.error(problem, f"Rename {header.names[index]!r}, or remove it.")
    raise header.error(problem, kind=NoLabelColumnError)


def _as_in_training(header: Header) -> LabelColumns | None:
    if not (trained := header.request.reference):
        return None
    answers = header.sheet.answers
    if trained.label and header.has(trained.label):
        places = header.matching(trained.label)
        # A tool's export also has the columns that were imported into it, such as old labels.
        if not (answers and answers.columns) or header.names[places[0]] in answers.columns:
            return LabelColumns(places)
    places = [header.named(name) for name in trained.label_columns if header.has(name)]
    return LabelColumns(places, are_flags=True) if places else None


def _unnamed(header: Header, taken: Sequence[int]) -> LabelColumns:
    request = header.request
    texts = [header.named(name) for name in request.columns.text] or header.among(BODIES)
    used = [*texts, *taken, *_known_to_be_no_labels(header)]
    others = header.others(used)
    usual = header.among(LABELS, but=used) or header.among(LABEL_SYNONYMS, but=used)
    if usual:
        # One of the 0/1 columns may happen to be called "sentiment" or "topic".
        flags = _flags(header, others, bool(texts)) if request.columns.multi_label else []
        if flags and {*usual} <= {*flags}:
            return LabelColumns(flags, are_flags=True)
        if found := _of_one_name(header, usual) or _list_column(header, others):
            return found
        raise header.error("has no obvious label column", f"Name it with --label-column{OR_ELSE}")
    found = None
    if request.guessing is not Guessing.NONE:
        found = _by_content(header, others, bool(texts)) or _list_column(header, others)
    if found and (request.guessing is Guessing.ANY or _is_familiar(header, found)):
        return found
    advice = f"Name it with --label-column{OR_ELSE}"
    if request.guessing is Guessing.FAMILIAR:
        # A file is left unlabelled only if none of its columns could hold labels.
        if any(_is_familiar(header, LabelColumns([index])) for index in others):
            raise header.error("has no obvious label column", advice)
        if found and header.repeats(found.places[0]):
            raise header.error(
                f"may have labels in {header.names[found.places[0]]!r}, but none of the other "
                "files' classes",
                "If they are labels, call that column 'label'. If not, name the other files' "
                "with --label-column.",
            )
    raise header.error("has no obvious label column", advice, NoLabelColumnError)


def _known_to_be_no_labels(header: Header) -> list[int]:
    """Those that another file has beside its labels, unless name and content say otherwise."""
    usual = header.among([*LABELS, *LABEL_SYNONYMS])
    return [
        index
        for index in header.among([*header.request.not_labels])
        if not (index in usual and _is_familiar(header, LabelColumns([index])))
    ]


def _by_content(header: Header, others: list[int], has_text: bool) -> LabelColumns | None:
    header.sample_further(others)
    if flags := _flags(header, others, has_text):
        return LabelColumns(flags, are_flags=True)
    classes = {*map(spelling, header.request.kept_labels())}
    of_classes = [index for index in others if spelling(header.names[index]) in classes]
    if of_classes and all(all(map(is_flag, header.values(index))) for index in of_classes):
        return LabelColumns(of_classes, are_flags=True)
    if len(others) > 1 or not has_text or header.among(TITLES):
        others = [index for index in others if header.repeats(index)]
    return _of_one_name(header, others)


def _of_one_name(header: Header, places: list[int]) -> LabelColumns | None:
    return LabelColumns(places) if len({header.names[index] for index in places}) == 1 else None


def _list_column(header: Header, others: list[int]) -> LabelColumns | None:
    places = [index for index in header.among(LABEL_LISTS) if index in others]
    return LabelColumns(places) if len(places) == 1 else None


def _flags(header: Header, others: list[int], has_text: bool) -> list[int]:
    """The 0/1 columns, if there are several and no other column could be the label."""
    if len(others) < 2:
        return []
    flags = [index for index in others if all(map(is_flag, {*header.values(index)}))]
    rivals = [index for index in others if index not in flags and header.repeats(index)]
    rivals = [index for index in rivals if has_text or not header.is_prose(index)]
    filled = sum(any(header.values(index)) for index in flags)
    return flags if filled > 1 and not rivals else []


def _is_familiar(header: Header, found: LabelColumns) -> bool:
    """Whether these columns have any of the classes that are known from elsewhere."""
    if found.are_flags:
        names = [header.names[index] for index in found.places]
    else:
        cells = {cell for index in found.places for cell in header.values(index)}
        names = [name for cell in cells for name in names_in(cell, header.request)]
    return not {*map(spelling, names)}.isdisjoint(map(spelling, header.request.kept_labels()))
