"""The settings that a search varies, and their values."""

import re
from typing import Any

import numpy as np

from clue_tf.config import Config
from clue_tf.errors import ClueError
from clue_tf.settings import DATA_SETTINGS

Space = dict[str, list[Any]]

# These decide the holdout or its score, so trials that differ in them cannot be compared.
_FIXED = (
    *("recipe", "field", "text_columns", "label_column", "encoding", "split", "max_rows"),
    *("holdout", "holdout_by", "max_holdout_rows", "select_by", "model", "effort"),
    *("multi_label", "label_separator", "empty_is_unlabelled", "label_map", "header", "test_by"),
    *("teacher", "id_column", "group_column", "date_column"),
)
_MOST_VALUES = 1000


def search_space(config: Config, settings: dict[str, Any], named: list[str]) -> Space:
    """The model's usual axes, less those that `settings` fix, and the `named` ones.

    Those that shape the data come first, so that a grid encodes it as seldom as it can.
    """
    space = {key: values for key, values in config.kind.axes.items() if key not in settings}
    for key, values in map(_axis, named):
        if key in settings:
            raise ClueError(f"{key} is both set and searched. Choose one.")
        checked = (getattr(config.changed(**{key: value}), key) for value in values)
        space[key] = list(dict.fromkeys(checked))
    if not space:
        raise ClueError(
            "There is nothing to search. Add an axis, such as --search dropout=0.2,0.5."
        )
    return dict(sorted(space.items(), key=lambda axis: axis[0] not in DATA_SETTINGS))


def _axis(assignment: str) -> tuple[str, list[Any]]:
    key, _, values = (part.strip() for part in assignment.partition("="))
    if key in _FIXED:
        raise ClueError(f"{key} cannot be searched, since every trial must be scored alike.")
    listed: Any = [value.strip() for value in values.split(",")] if values else []
    if ends := re.fullmatch(r"(\d{1,9})\.\.(\d{1,9})", values):
        listed = range(int(ends[1]), int(ends[2]) + 1)
    elif ends := re.fullmatch(r"({0})\.\.({0})".format(r"\d*\.?\d+(?:e-?\d)?"), values):
        low, high = float(ends[1]), float(ends[2])
        spaced = np.geomspace if 0 < 10 * low <= high else np.linspace
        listed = [f"{value:.3g}" for value in spaced(low, high, 5)] * (low <= high)
    if not 0 < len(listed) <= _MOST_VALUES:
        raise ClueError(
            f"--search takes KEY=A,B,C or KEY=LOW..HIGH, with at most {_MOST_VALUES:,} values, "
            f"not {assignment!r}."
        )
    return key, list(listed)
