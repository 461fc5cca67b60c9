"""The values of JSON, Parquet, Excel and pandas, as the cells of a table."""

import json
import math
from collections.abc import Mapping
from typing import Any

from clue_tf.datasets.header import MISSING, Nested


def as_cell(value: Any) -> str:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can hold half a surrogate pair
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
