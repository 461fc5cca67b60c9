"""What the user can do to a project. Each function checks one action, and gives its `Change`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from clue_tf.datasets.label_cells import spelling
from clue_tf.datasets.project import Change, Class, Decision, Origin, State
from clue_tf.errors import ClueError, listing
from clue_tf.limits import MOST_CLASSES

NO_CLASS = "no class"  # how the exported table marks such a text


class ConflictError(ClueError):
    """The project has changed since the page last saw it, as when another tab is open."""


def decide(
    state: State,
    texts: Sequence[int],
    classes: Sequence[int],
    origin: Origin,
    status: Literal["answered", "skipped"] = "answered",
) -> Change:
    """Give texts their classes. Only a search or the list of doubts may replace an answer."""
    names = _names(state, classes)
    for earlier in filter(None, map(state.decisions.get, texts)):
        if earlier.status != "answered":
            continue
        if origin in ("suggested", "random"):
            raise ConflictError("That text was labelled in another tab, and keeps that label.")
        if earlier.origin == "random":
            raise ClueError("A text of the estimate keeps the label that it got without a hint.")
    decision = Decision(
        status, tuple(sorted({*classes})), origin, state.newest_class, state.version
    )
    which = "a text" if len(texts) == 1 else f"{len(texts):,} texts"
    summary = f"Labelled {which} as {names or NO_CLASS}"
    return Change(
        f"Skipped {which}" if status == "skipped" else summary,
        decisions=dict.fromkeys(texts, decision),
    )


def add_classes(state: State, classes: Iterable[Class]) -> Change:
    added = dict(enumerate(map(_tidy, classes), state.newest_class + 1))
    _check_names(state.classes | added)
    return Change(f"Added {listing((each.name for each in added.values()), 3)}", added)


def describe(state: State, number: int, name: str, description: str) -> Change:
    old = _names(state, [number])
    changed = {number: _tidy(state.classes[number]._replace(name=name, description=description))}
    _check_names(state.classes | changed)
    return Change(f"Changed {old}", changed)


def merge(state: State, numbers: Sequence[int], name: str) -> Change:
    """The oldest of the classes takes over the others' texts and descriptions."""
    names, (kept, *gone) = _names(state, numbers), sorted({*numbers})
    parts = [state.classes[number] for number in (kept, *gone)]
    description = " ".join(part.description or part.name for part in parts)
    merged = _tidy(Class(name, description, sum((part.in_file for part in parts), ())))
    _check_names({key: x for key, x in state.classes.items() if key not in gone} | {kept: merged})

    def moved(decision: Decision) -> Decision:
        return decision._replace(classes=tuple(sorted({kept, *decision.classes} - {*gone})))

    classes = {kept: merged} | dict.fromkeys(gone)
    return Change(f"Merged {names}", classes, _changed(state, gone, moved))


def split(state: State, number: int, parts: Sequence[Class]) -> Change:
    """Which part a labelled text belongs to is the user's decision, so those are asked again."""
    name = _names(state, [number])
    first, *others = map(_tidy, parts)
    classes = {number: first} | dict(enumerate(others, state.newest_class + 1))
    _check_names(state.classes | classes)
    return Change(f"Split {name}", classes, _changed(state, [number], _reopened))


def remove(state: State, numbers: Sequence[int]) -> Change:
    """A text that is left without a class is asked again."""

    def without(decision: Decision) -> Decision:
        left = tuple(each for each in decision.classes if each not in numbers)
        return decision._replace(classes=left) if left else _reopened(decision)

    summary = f"Removed {_names(state, numbers)}"
    return Change(summary, dict.fromkeys(numbers), _changed(state, numbers, without))


def _reopened(decision: Decision) -> Decision:
    return decision._replace(status="reopened", classes=())


def _changed(
    state: State, classes: Sequence[int], change: Callable[[Decision], Decision]
) -> dict[int, Decision]:
    """The new form of each decision that has any of the classes."""
    wanted, decisions = set(classes), state.decisions.items()
    return {text: change(each) for text, each in decisions if not wanted.isdisjoint(each.classes)}


def _names(state: State, numbers: Sequence[int]) -> str:
    if not state.classes.keys() >= {*numbers}:
        raise ConflictError("That class no longer exists. It was changed in another tab.")
    return listing((state.classes[number].name for number in numbers), 3)


def _tidy(each: Class) -> Class:
    return Class(" ".join(each.name.split()), " ".join(each.description.split()), each.in_file)


def _check_names(classes: dict[int, Class]) -> None:
    if len(classes) > MOST_CLASSES:
        raise ClueError(f"There can be at most {MOST_CLASSES:,} classes.")
    seen = set[str]()
    for each in classes.values():
        if not each.name:
            raise ClueError("A class needs a name.")
        if spelling(each.name) in seen:
            raise ClueError(f"There is a class {listing([each.name])} already. You can merge them.")
        seen.add(spelling(each.name))
