"""The settings that a search varies, and their values."""

import re
from typing import Any

from clue_tf.config import Config, DataSettings
from clue_tf.errors import ClueError

Space = dict[str, list[Any]]

_ONE_TO_EIGHT = list(range(1, 9))
_OF_CLUE = {"num_clusters": _ONE_TO_EIGHT, "num_layers": _ONE_TO_EIGHT}
_OF_NETWORK = {"max_words": [1000, 3000, 10_000], "num_clusters": [8, 32, 128], "width": [4, 8, 16]}
_OF_SUM = {"max_words": [3000, 10_000, 100_000], "num_clusters": [15, 63, 255], "width": [50, 300]}
# These decide the holdout or its score, so trials that differ in them cannot be compared.
_FIXED = (
    *("recipe", "field", "text_columns", "label_column", "encoding", "split", "max_rows"),
    *("holdout", "max_holdout_rows", "seed", "select_by", "model"),
)
_MOST_VALUES = 1000


def search_space(config: Config, settings: dict[str, Any], named: list[str]) -> Space:
    """The model's usual axes, less those that `settings` fix, and the `named` ones.

    Those that shape the data come first, so that a grid encodes it as seldom as it can.
    """
    usual = _OF_CLUE if config.model.startswith("clue-") else {}
    if config.model.startswith("compact-"):
        usual = dict(_OF_SUM if config.sums_ngrams else _OF_NETWORK)
        if config.embedding in ("se", "codes"):
            del usual["num_clusters"]
    space: Space = {key: values for key, values in usual.items() if key not in settings}
    for key, values in map(_axis, named):
        if key in settings:
            raise ClueError(f"{key} is both set and searched. Choose one.")
        checked = (getattr(config.changed(**{key: value}), key) for value in values)
        space[key] = list(dict.fromkeys(checked))
    if not space:
        raise ClueError(
            "There is nothing to search. Add an axis, such as --search dropout=0.2,0.5."
        )
    return dict(sorted(space.items(), key=lambda axis: axis[0] not in DataSettings.model_fields))


def _axis(assignment: str) -> tuple[str, list[Any]]:
    key, _, values = (part.strip() for part in assignment.partition("="))
    if key in _FIXED:
        raise ClueError(f"{key} cannot be searched, since every trial must be scored alike.")
    listed: Any = [value.strip() for value in values.split(",")] if values else []
    if ends := re.fullmatch(r"(\d{1,9})\.\.(\d{1,9})", values):
        listed = range(int(ends[1]), int(ends[2]) + 1)
    if not 0 < len(listed) <= _MOST_VALUES:
        raise ClueError(
            f"--search takes KEY=A,B,C or KEY=LOW..HIGH, with at most {_MOST_VALUES:,} values, "
            f"not {assignment!r}."
        )
    return key, list(listed)
