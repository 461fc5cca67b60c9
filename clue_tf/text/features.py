"""The other columns of a text's row: how they travel with it, and what their cells mean."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Self
from unicodedata import category, normalize

from clue_tf.errors import ClueError, listing

_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "?", "-", "–", "—"}
BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), "yes")
BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), "no")
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
# A number, by its decimal mark. The other mark, a space or an apostrophe may part the thousands.
_IN_GROUPS = r"[1-9]\d{0,2}(?:MARK\d{2,3})*MARK\d{3}"
_NUMBER = {
    point: re.compile(
        rf"[-+]?({_IN_GROUPS.replace('MARK', others)}|\d*)([{point}]\d*)?(e[-+]?\d+)?"
    )
    for point, others in ((".", "[, '’]"), (",", "[. '’]"))
}


class TextWithFeatures(str):
    """A text that carries its row's feature columns, through all the code that needs only a text.

    Attributes:
        features: Each column's cell. A model leaves out a column that is not there.
        place: Where the row is, for messages.
    """

    features: Mapping[str, str]
    place: str

    @classmethod
    def of(cls, text: str, features: Mapping[str, str], place: str = "A text") -> Self:
        own = cls(text)
        own.features, own.place = features, place
        return own


def features_of(text: str) -> Mapping[str, str]:
    return text.features if isinstance(text, TextWithFeatures) else {}


def with_features_of(original: str, text: str) -> str:
    """`text`, in the row of `original`."""
    if not isinstance(original, TextWithFeatures):
        return text
    return TextWithFeatures.of(text, original.features, original.place)


def check_has_features(text: str, names: Iterable[str], place: str) -> None:
    if missing := [name for name in names if name not in features_of(text)]:
        raise ClueError(
            f"{place} lacks the columns {listing(missing)}, which the model reads beside the "
            "text. Give each of them, with an empty value if it is not known."
        )


def category_of(cell: str) -> str:
    """One form for cells that differ only in case, spacing or a final full stop.

    It is the empty string for a cell that stands for a missing value.
    """
    plain = " ".join(normalize("NFKC", cell).casefold().split()).rstrip(". ")
    if whole := _WHOLE_NUMBER.fullmatch(plain):  # as pandas writes integers beside a gap
        return whole[1]
    return "" if plain in _MISSING else plain


def number_in(cell: str, point: str = ".") -> float | None:
    """Read a number such as 1,250.5, $12, 40% or (3), or return None.

    The decimal mark `point` only settles a cell that can be read both ways, such as 1,250.
    """
    plain = normalize("NFKC", cell).lower().replace("−", "-")
    plain = "".join(x for x in plain if category(x) != "Sc").strip().removesuffix("%").strip()
    if plain.startswith("(") and plain.endswith(")"):  # an accountant's minus
        plain = "-" + plain[1:-1]
    for mark in (point, *".,"):
        if _NUMBER[mark].fullmatch(plain) and any(map(str.isdecimal, plain.partition("e")[0])):
            number = float(re.sub(rf"[^\d{mark}e+-]", "", plain).replace(mark, "."))
            return number if math.isfinite(number) else None
    return None
