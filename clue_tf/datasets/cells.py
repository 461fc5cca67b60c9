"""The values of JSON, Parquet, Excel and pandas as the cells of a table, and back."""

import ast
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from clue_tf.text.features import with_features_of

_ITEM = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|-?\d++(?:\.\d*+)?"""
# A list, tuple or set as Python or NumPy prints it. NumPy leaves out the commas, so Python's own
# parser would join the strings into one.
_PRINTED = re.compile(rf"(?:\[|[({{](?=['\"]))\s*+(?:(?:{_ITEM})\s*+,?\s*+)*+[\])}}]|\(\)|set\(\)")
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Missing(str):
    pass


MISSING = _Missing()  # the empty cell that stands for a null, in the formats that have one


class Nested(str):
    """A cell that held an object, as JSON."""


def as_cell(value: Any) -> str:
    """Any value as a string. A list or an object becomes JSON."""
    if isinstance(value, str):
        return value if type(value) is str or value is MISSING else str(value)
    if value is None:
        return MISSING
    if isinstance(value, float):
        return MISSING if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Mapping):
        return Nested(json.dumps({str(key): each for key, each in value.items()}, default=_plain))
    if isinstance(value, list | tuple | set | frozenset):
        cell = json.dumps([*value], default=_plain)
        return Nested(cell) if any(isinstance(each, Mapping) for each in value) else cell
    if hasattr(value, "tolist") and type(plain := value.tolist()) is not type(value):
        return as_cell(plain)
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def collection_in(cell: str) -> Any:
    """The list or the object that a cell holds, as JSON, Python or NumPy prints it, or None."""
    if not cell.startswith(("[", "(", "{", "set()")):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell, parse_int=str, parse_float=str)  # numbers as written
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if _PRINTED.fullmatch(cell):
            items = re.findall(_ITEM, cell)
            return [ast.literal_eval(item) if item[0] in "'\"" else item for item in items]
        if cell.startswith(("{'", "[{'", "[['", "[None")):
            return ast.literal_eval(cell)
    return None


def classes_in(answer: Any) -> list[str]:
    """An answer that is one class or a list of them, as a list."""
    return [*map(as_cell, answer)] if isinstance(answer, list | tuple) else [as_cell(answer)]


def well_formed(text: str) -> str:
    """Put U+FFFD in place of half a surrogate pair, which JSON can hold and UTF-8 cannot."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return with_features_of(text, _SURROGATE.sub("\ufffd", text))
