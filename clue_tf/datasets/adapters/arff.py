"""Weka's ARFF format. SciPy's reader cannot be used, since it refuses string attributes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from clue_tf.datasets.cells import MISSING
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Answers, Row, Sheet
from clue_tf.errors import ClueError
from clue_tf.files import first_line, read_lines

# A value in quotes, a brace, a comment, a bare value, or a quote that is not closed.
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[{}]|%.*|[^\s,{}%'"]++|['"]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class _Attribute(NamedTuple):
    name: str
    is_nominal: bool
    omitted: str  # its value where a sparse row leaves it out


def is_mine(path: Path, request: Request) -> bool:
    line = first_line(path, request.encoding, comment="%")
    return bool(re.fullmatch(r"""(?i)@relation\s+(\S+|'.*'|".*")""", line))


def read(path: Path, request: Request) -> Sheet:
    """If only one attribute is nominal, it holds the labels."""
    lines = _tokenized(path, request.encoding)
    attributes = _attributes(path, lines)
    rows = (_row(path, number, tokens, attributes) for number, tokens in lines)
    nominal = [each.name for each in attributes if each.is_nominal]
    answers = Answers(nominal, are_json=False) if len(nominal) == 1 else None
    return Sheet(str(path), "ARFF", [each.name for each in attributes], rows, answers=answers)


def _tokenized(path: Path, encoding: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        tokens = [token for token in _TOKEN.findall(line) if not token.startswith("%")]
        if "'" in tokens or '"' in tokens:
            raise ClueError(f"{path}, line {number}: a quote is not closed.")
        if tokens:
            yield number, tokens


def _attributes(path: Path, lines: Iterator[tuple[int, list[str]]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, (keyword, *rest) in lines:
        if keyword.lower() == "@data" and attributes:
            return attributes
        if keyword.lower() == "@relation":
            continue
        if keyword.lower() != "@attribute" or len(rest) < 2 or rest[1].lower() == "relational":
            raise ClueError(f"{path}, line {number}: expected an @attribute of a flat table.")
        name, kind, *values = rest
        if kind == "{" and values:
            attributes.append(_Attribute(_value(name), True, _value(values[0])))
        else:
            omitted = "" if kind.lower() == "string" else "0"
            attributes.append(_Attribute(_value(name), False, omitted))
    raise ClueError(f"{path} has no @data, as an ARFF file must.")


def _row(path: Path, number: int, tokens: list[str], attributes: list[_Attribute]) -> Row:
    if len(tokens) > 3 and tokens[-3] == "{":  # the row's weight
        tokens = tokens[:-3]
    if tokens[0] != "{" and len(tokens) == len(attributes):
        return [*map(_value, tokens)]
    places, values = tokens[1:-1:2], tokens[2:-1:2]
    is_sparse = (tokens[0], tokens[-1]) == ("{", "}") and len(places) == len(values)
    if not (is_sparse and all(x.isdecimal() and int(x[:9]) < len(attributes) for x in places)):
        raise ClueError(
            f"{path}, line {number}: expected {len(attributes)} values. One that holds a space "
            "or a comma must be in quotes."
        )
    row = [each.omitted for each in attributes]
    for place, value in zip(places, values, strict=True):
        row[int(place[:9])] = _value(value)
    return row


def _value(token: str) -> str:
    if token[0] not in "'\"":
        return MISSING if token == "?" else token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
