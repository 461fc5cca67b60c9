"""What Hugging Face's `datasets` writes: class numbers with names, and `save_to_disk`'s folder."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from clue_tf.datasets.adapters.adapter import Adapter
from clue_tf.datasets.adapters.parts import Parts
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Sheet
from clue_tf.errors import ClueError, listing
from clue_tf.files import read_json

_STATE, _SPLITS = "state.json", "dataset_dict.json"


class SavedToDisk(Adapter[Path]):
    def __init__(self, read_parts: Callable[[Parts, Request], Sheet]) -> None:
        self._read_parts = read_parts

    def is_mine(self, source: Path, request: Request) -> bool:
        is_split = (source / _STATE).is_file() and (source / "dataset_info.json").is_file()
        return is_split or (source / _SPLITS).is_file()

    def read(self, source: Path, request: Request) -> Sheet:
        if not (source / _STATE).is_file():
            splits = sorted(path.parent.name for path in source.glob(f"*/{_STATE}"))
            raise ClueError(f"{source} has the splits {listing(splits)}. Name the folder of one.")
        # Only the files that it lists, since `map` and `filter` leave their caches beside them.
        listed = read_json(source / _STATE, _data_files=list)["_data_files"]
        names = [each.get("filename") if isinstance(each, dict) else None for each in listed]
        if not all(isinstance(name, str) and Path(name).name == name for name in names):
            raise ClueError(f"{source / _STATE} is damaged: it does not list its folder's files.")
        return self._read_parts(Parts(source, [source / str(name) for name in names]), request)


def with_class_names(values: list[Any], schema: Any, index: int) -> list[Any]:
    """A class is stored as its number, and the names in the metadata of the Arrow schema."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        feature = features[schema.names[index]]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        classes = [*feature["names"]]
        return [_named(value, classes) for value in values]
    return values


def _named(value: Any, classes: list[str]) -> Any:
    """-1 stands for a label that was withheld."""
    if isinstance(value, list):
        return None if -1 in value else [_named(each, classes) for each in value]
    if not isinstance(value, int) or value >= len(classes):
        return value
    return classes[value] if value >= 0 else None
