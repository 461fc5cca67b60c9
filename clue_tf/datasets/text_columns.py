"""Finding the columns that hold a table's text."""

import re
from collections.abc import Sequence
from statistics import median

from clue_tf.datasets.columns import OR_ELSE, Header
from clue_tf.datasets.sheet import Nested
from clue_tf.datasets.usual_names import BODIES, LABEL_LISTS, LABEL_SYNONYMS, LABELS, TITLES
from clue_tf.errors import ClueError, listing


def text_columns(header: Header, taken: Sequence[int], *, is_labelled: bool) -> list[int]:
    """Return the text columns, title first."""
    request, trained = header.request, header.request.reference
    if request.columns.text:
        chosen = [header.named(name) for name in request.columns.text]
        if {*taken} & {*chosen}:
            raise header.error("cannot have one column as both the text and the label")
        return chosen
    wanted = trained.text if trained and trained.field == request.columns.field else ()
    if wanted and all(map(header.has, wanted)):
        chosen = [header.named(name) for name in wanted]
    else:
        chosen = _usual_texts(header, taken, is_labelled)
        if wanted and request.trained_on:
            _check_stand_in(header, wanted, chosen, taken)
        if is_labelled and not (request.trained_on or header.sheet.has_whole_text):
            _check_is_fullest(header, chosen, taken)
    if header.sheet.is_typed:
        _check_is_flat(header, chosen)
    return chosen


def _usual_texts(header: Header, taken: Sequence[int], is_labelled: bool) -> list[int]:
    field, trained = header.request.columns.field, header.request.reference
    titles, bodies = header.among(TITLES, but=taken), header.among(BODIES, but=taken)
    if not titles and [header.keys[index] for index in bodies] == ["description"]:
        titles = header.among(["summary"], but=taken)
    if field == "title" and len(titles) == 1:
        return titles
    if not bodies:
        bodies = header.others([*taken, *titles])
        has_names = header.keys[0] != "1"  # without a header, the columns are numbered
        if not is_labelled and len(header.names) > 1 and has_names:
            bodies = [index for index in bodies if index not in _likely_labels(header)]
        if titles or len(bodies) > 1:
            bodies = [index for index in bodies if header.is_prose(index)]
    chosen = bodies if field == "body" else titles + bodies
    if not chosen or len(titles) > 1 or len(bodies) > 1:
        raise header.error("has no obvious text column", f"Name it with --text-column{OR_ELSE}")
    if field == "title" and not (trained and trained.field == "title"):
        raise header.error("has no title column", "Name it with --text-column.")
    return chosen


def _likely_labels(header: Header) -> list[int]:
    trained = header.request.reference
    own = [trained.label.casefold()] if trained and trained.label else []
    return header.among([*LABELS, *LABEL_SYNONYMS, *LABEL_LISTS, *own])


def _check_stand_in(
    header: Header, wanted: Sequence[str], chosen: list[int], taken: Sequence[int]
) -> None:
    """A model must not be given only a part of the text that it was trained on, or another text.

    Columns of other names may stand in for its own, if they are as many and there is no choice.
    """
    if header.sheet.has_whole_text:
        return
    missing = [name for name in wanted if not header.has(name)]
    stand_ins = [index for index in chosen if header.keys[index] not in map(str.casefold, wanted)]
    is_title = [name.casefold() in TITLES for name in missing]
    are_alike = is_title == [header.keys[index] in TITLES for index in stand_ins]
    if len(chosen) == len(wanted) and are_alike and not header.sheet.has_exact_names:
        rivals = header.others([*chosen, *taken, *_likely_labels(header)])
        if not any(header.is_prose(index) and not header.repeats(index) for index in rivals):
            return
    advice = "Add that, or name the columns to read with --text-column."
    if header.sheet.has_exact_names:
        advice = "Add that, or rename a column."
    raise header.error(f"lacks {listing(missing)}, which the model was trained on", advice)


def _check_is_fullest(header: Header, chosen: list[int], taken: Sequence[int]) -> None:
    """A column with a usual name may hold only notes, beside the real text."""
    if not (others := header.others([*chosen, *taken])):
        return
    rows = [*zip(*map(header.values, chosen), strict=True)]
    filled = sum(map(any, rows))
    if 3 * filled > 2 * len(rows):
        return
    for index in filter(header.is_prose, others):
        if sum(map(bool, header.values(index))) > filled:
            problem = (
                f"has more text in {header.names[index]!r} than in {header.names[chosen[-1]]!r}"
            )
            raise header.error(problem, "Name the columns to read with --text-column.")


def _check_is_flat(header: Header, texts: Sequence[int]) -> None:
    for index in texts:
        if any(isinstance(row[index], Nested) for row in header.sample):
            problem = f"has objects, not texts, under {header.names[index]!r}"
            raise header.error(problem, "Save the text under a key of its own.")


def check_is_header(header: Header, texts: Sequence[int]) -> None:
    """Refuse a first row that may be a text, which would otherwise get no answer."""
    if header.has_known_name():
        return
    for index in texts:
        name, values = header.names[index], header.values(index)
        is_name = re.fullmatch(r"[\w-]+", name, re.ASCII) and header.is_prose(index)
        usual = median(map(len, values or [""]))
        if len(name.split()) > 3 or (len(name) > 0.6 * usual and not is_name):
            raise ClueError(
                f"{header.sheet.name} starts with {listing([name])}, which may be a text or a "
                "column's name. Add --no-header, or name that column with --text-column."
            )
