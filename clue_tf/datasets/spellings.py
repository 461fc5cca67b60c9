"""Merging labels that differ only in how they were typed or saved."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from unicodedata import normalize

_GAP = re.compile(r"(?<=\w)[\s_-]+(?=\w)|\s+")
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def spelling(label: str) -> str:
    """The same for "To do.", "to_do" and "TO-DO", and for "1" and "1.0", but not "01"."""
    if number := _WHOLE_NUMBER.fullmatch(label):
        return number[1]
    return _GAP.sub(" ", normalize("NFKC", label).casefold().removesuffix("."))


def respellings(counts: Counter[str], kept: Collection[str]) -> dict[str, str]:
    """The new name of each label that has another spelling: a `kept` one, or else the commonest."""

    def preference(label: str) -> tuple[bool, int, int, str]:
        return label not in kept, -counts[label], len(label), label.swapcase()  # lower case first

    groups: dict[str, list[str]] = defaultdict(list)
    for label in sorted({*counts, *kept}, key=preference):
        groups[spelling(label)].append(label)
    names = {label: group[0] for group in groups.values() for label in group[1:]}
    return {old: new for old, new in names.items() if old not in kept}
