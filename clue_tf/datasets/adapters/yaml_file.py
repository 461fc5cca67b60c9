"""Loading YAML within our limits, and with every value as it was written."""

from pathlib import Path
from typing import Any

from clue_tf.errors import ClueError
from clue_tf.files import is_larger, read_lines
from clue_tf.limits import DEEPEST_YAML, LARGEST_YAML

SUFFIXES = (".yml", ".yaml")


def load(path: Path, encoding: str) -> Any:
    import yaml

    if is_larger(path, LARGEST_YAML):
        raise _too_large(path)
    # The base loader builds only strings, lists and dictionaries, and so `no` stays a word.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    text = "".join(read_lines(path, encoding))
    try:
        _check_size(path, yaml.parse(text, loader))
        return yaml.load(text, loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}," if mark else str(path)
        raise ClueError(f"{place} is not YAML: {getattr(error, 'problem', error)}.") from error


def _check_size(path: Path, events: Any) -> None:
    """A few aliases of aliases can stand for gigabytes, so count before anything is built."""
    import yaml

    size, sizes, opened = 0, dict[str, int](), list[tuple[str, int]]()
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor or "", 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor or ""] = len(event.value) + 1
            size += len(event.value) + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor or "", size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        if size > LARGEST_YAML:
            raise _too_large(path)
        if len(opened) > DEEPEST_YAML:
            raise ClueError(f"{path} is nested over the limit of {DEEPEST_YAML} levels.")


def _too_large(path: Path) -> ClueError:
    return ClueError(
        f"{path} is over the limit of {LARGEST_YAML:,} bytes of YAML, counting its aliases."
    )
