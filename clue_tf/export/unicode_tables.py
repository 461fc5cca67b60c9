"""The tables that the exported tokenizers need, from the data that Python's tokenizer uses."""

import html
import sys
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from html.entities import html5
from itertools import accumulate

import numpy as np
import regex

from clue_tf.text import tokenizer

Tables = dict[str, Sequence[int] | np.ndarray]

# In the order of their bits in unicode.h.
_PROPERTIES = (
    r"[\p{L}\p{N}]",
    r"\p{M}",
    r"[\p{P}\p{S}]",
    r"\d",
    tokenizer.UNSPACED,
    tokenizer.INVISIBLE,
    tokenizer.OPTIONAL_MARK,
    tokenizer.MARK_IN_RUN,
)


@cache
def properties() -> np.ndarray:
    """The bits of `_PROPERTIES` for every code point, and for one more that marks a text's end."""
    found = np.zeros(sys.maxunicode + 2, np.uint8)
    for bit, pattern in enumerate(_PROPERTIES):
        for match in regex.finditer(f"{pattern}+", _every_character(), regex.V1):
            found[slice(*match.span())] |= 1 << bit
    return found


@cache
def unicode_tables() -> Tables:
    classes = np.fromiter(map(unicodedata.combining, _every_character()), np.uint8)
    tables: Tables = {}
    tables["range_starts"], tables["range_properties"] = _ranges(properties())
    tables["class_starts"], tables["class_values"] = _ranges(classes)
    decomposing = [*filter(unicodedata.decomposition, _every_character())]
    tables |= _mapping("decomposition", decomposing, lambda c: unicodedata.normalize("NFKD", c))
    tables |= _mapping("fold", [c for c in _every_character() if c.casefold() != c], str.casefold)
    return tables | _compositions(decomposing) | _entities()


@cache
def _every_character() -> str:
    return "".join(map(chr, range(sys.maxunicode + 1)))


def _ranges(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.r_[0, 1 + np.flatnonzero(np.diff(values))]
    return starts, values[starts]


def _mapping(name: str, characters: list[str], mapped: Callable[[str], str]) -> Tables:
    targets = [*map(mapped, characters)]
    return {
        f"{name}_sources": [*map(ord, characters)],
        f"{name}_starts": [0, *accumulate(map(len, targets))],
        f"{name}_targets": [*map(ord, "".join(targets))],
    }


def _compositions(decomposing: list[str]) -> Tables:
    """The canonical pairs, less those that normalisation never puts together again."""
    pairs = ((unicodedata.decomposition(c).split(), c) for c in decomposing)
    firsts, seconds, results = zip(
        *sorted(
            (int(parts[0], 16), int(parts[1], 16), ord(c))
            for parts, c in pairs
            if not parts[0].startswith("<") and unicodedata.normalize("NFC", c) == c
        ),
        strict=True,
    )
    return {
        "composition_firsts": firsts,
        "composition_seconds": seconds,
        "composition_results": results,
    }


def renumbered() -> dict[int, str]:
    """HTML's numeric entities that stand for another character, or for nothing."""
    noncharacters = [
        *range(0xFDD0, 0xFDF0),
        *(n << 16 | last for n in range(17) for last in (0xFFFE, 0xFFFF)),
    ]
    decoded = {code: html.unescape(f"&#{code};") for code in [*range(0xA0), *noncharacters]}
    return {code: text for code, text in decoded.items() if text != chr(code)}


def _entities() -> Tables:
    names, others = sorted(html5), dict(sorted(renumbered().items()))
    return {
        "entity_names": [*"".join(names).encode()],
        "entity_starts": [0, *accumulate(map(len, names))],
        "entity_firsts": [ord(html5[name][0]) for name in names],
        "entity_seconds": [ord(html5[name][1:] or "\0") for name in names],
        "renumbered_sources": [*others],
        "renumbered_targets": [ord(text or "\0") for text in others.values()],
    }
