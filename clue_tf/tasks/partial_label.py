"""The label of a row that says nothing about some classes."""

from collections.abc import Iterable, Sequence
from typing import Self


class PartialLabel(tuple[str, ...]):
    """The sorted classes that a row has, where only the classes in `known` were decided.

    The row lacks the other classes in `known`. Whether it has any class outside `known` is unknown,
    as with a blank among 0/1 columns. A plain tuple, by contrast, decides every class.
    """

    known: frozenset[str]

    def __new__(cls, names: Iterable[str], known: frozenset[str]) -> Self:
        """`known` includes `names`. Rows may share one set, which saves memory."""
        label = super().__new__(cls, sorted(names))
        label.known = known
        return label

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[str, ...], frozenset[str]]]:
        return type(self), (tuple(self), self.known)

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and getattr(other, "known", None) == self.known

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((tuple(self), self.known))

    def __repr__(self) -> str:
        return f"PartialLabel({[*self]}, known={sorted(self.known)})"


def known_among(names: Iterable[str], truth: Sequence[str]) -> set[str]:
    """Those of `names` that a row decides. `truth` are its classes, as `Task.names` gives them."""
    return set(names) & truth.known if isinstance(truth, PartialLabel) else set(names)


def with_implied_negatives(labels: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    """The training labels, in which a class that no row rules out is absent unless it is given.

    Such a class was marked only where it applies. With no row that lacks it to learn from, a model
    would give it to every text.
    """
    distinct = set(labels)
    given = {name for label in distinct for name in label}
    never_ruled_out = set(given)
    for label in distinct:
        never_ruled_out -= known_among(never_ruled_out, label).difference(label)
    if not never_ruled_out:
        return list(labels)
    completed: dict[Sequence[str], Sequence[str]] = {}
    for label in distinct:
        if isinstance(label, PartialLabel):
            known = label.known | never_ruled_out
            completed[label] = tuple(label) if known >= given else PartialLabel(label, known)
    return [completed.get(label, label) for label in labels]
