"""The classes that a user names, each with an optional description."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.label_cells import spelling
from clue_tf.datasets.project import Project, is_project
from clue_tf.errors import ClueError, listing
from clue_tf.files import read_lines
from clue_tf.limits import MOST_CLASSES

Classes = dict[str, str]  # each name, with its description or ""

_LONGEST_LINE = 10_000  # characters


def read_classes(given: Any) -> Classes:
    """Read a file that has a line for each class, a list of names, or a dictionary of them."""
    if isinstance(given, str | os.PathLike):
        return _checked(_in_file(Path(given).expanduser()), os.fspath(given))
    if not isinstance(given, Iterable):
        raise ClueError(f"classes is a file, a list of names or a dictionary, not {given!r:.60}.")
    pairs = given.items() if isinstance(given, Mapping) else ((name, "") for name in given)
    numbered = ((f"Class {n}", str(name), str(x or "")) for n, (name, x) in enumerate(pairs, 1))
    return _checked(numbered, "classes")


def classes_of_projects(paths: Iterable[str]) -> Classes:
    """Those of any labelling projects among the paths."""
    folders = filter(is_project, (Path(path).expanduser() for path in paths))
    each = (Project(folder).state.classes.values() for folder in folders)
    return {one.name: one.description for classes in each for one in classes}


def classes_file(classes: Classes) -> str:
    """The content of a file that `read_classes` reads."""
    lines = (f"{name}\t{_on_one_line(about)}".rstrip() for name, about in classes.items())
    return "".join(f"{line}\n" for line in lines)


def in_words(name: str) -> str:
    """Both card_arrival and CardArrival become two words."""
    return " ".join(re.sub(r"[_\-/.|:,>]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().split())


def says_something(name: str) -> bool:
    """Whether an encoder can make anything of this name, which it cannot of a number."""
    return any(map(str.isalpha, name))


def _in_file(path: Path) -> Iterator[tuple[str, str, str]]:
    """Where each class stands, its name and its description."""
    for number, line in enumerate(read_lines(path, longest=_LONGEST_LINE), 1):
        place, (name, _, description) = f"Line {number} of {path}", line.partition("\t")
        # A name may have a comma, but in such a file that is far likelier to part two columns.
        if path.suffix.lower() == ".csv" and _unquoted(name) == name and {*",;"} & {*name}:
            raise ClueError(f"{place} has several columns. Save the file as tab-separated text.")
        is_header = number == 1 and description.strip().casefold() == "description"
        if line.strip() and not is_header:
            yield place, _unquoted(name), _unquoted(description)


def _checked(found: Iterable[tuple[str, str, str]], source: str) -> Classes:
    classes: Classes = {}
    seen: dict[str, str] = {}
    for place, name, description in found:
        name = _on_one_line(well_formed(name))
        if not name:
            raise ClueError(f"{place} has no name. Write the name first, and then any tab.")
        if (key := spelling(name)) in seen:
            raise ClueError(
                f"{place} repeats the class {listing([seen[key]])}. To merge two classes, keep one "
                "of them, and join their descriptions."
            )
        if len(classes) == MOST_CLASSES:
            raise ClueError(f"{source} names more than the limit of {MOST_CLASSES:,} classes.")
        seen[key], classes[name] = name, _on_one_line(well_formed(description))
    if not classes:
        raise ClueError(f"{source} names no class.")
    return classes


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _unquoted(cell: str) -> str:
    """A spreadsheet saves a cell that has a comma or a quote in quotes."""
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell
