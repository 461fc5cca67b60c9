"""Reading text files, and writing any file so that it is never seen half done."""

import gzip
import json
import os
import re
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from clue_tf.errors import ClueError
from clue_tf.limits import LONGEST_TEXT

STANDARD_INPUT = Path("-")


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_lines(path: Path, encoding: str = "utf-8", *, advice: str = "") -> Iterator[str]:
    """Yield the lines of a text file, a gzipped one or standard input, with their line ends.

    `advice` is added to the message when the bytes are not in `encoding`.
    """
    name = display_name(path)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        if path == STANDARD_INPUT:
            file = open(sys.stdin.fileno(), encoding=encoding, newline="", closefd=False)  # noqa: SIM115
        else:
            file = opener(path, "rt", encoding=encoding, newline="")
        with file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_TEXT + 1), ""), 1):
                if len(line) > LONGEST_TEXT:
                    raise ClueError(
                        f"{name}, line {number}, is over the limit of {LONGEST_TEXT:,} characters."
                    )
                if line := line.removeprefix("\ufeff"):  # joined files repeat the mark
                    yield line
    except UnicodeError as error:
        raise ClueError(f"{name} is not {encoding} text. Save it as UTF-8{advice}.") from error
    except LookupError as error:
        raise ClueError(f"Unknown encoding {encoding!r}. Try cp1252 or utf-16.") from error
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise ClueError(f"Cannot read {name}: {reason}.") from error


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Report a full disk or a read-only folder as one message."""
    try:
        yield
    except BrokenPipeError:
        raise  # the reader of our output has gone, which says nothing about `path`
    except OSError as error:
        raise ClueError(f"Cannot write to {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        with writing_to(path):
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file)
            temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_json(path: Path, content: object) -> None:
    write_bytes(path, f"{json.dumps(content, indent=2)}\n".encode())


def read_json(path: Path, **required: type) -> dict[str, Any]:
    """Read a JSON object that has the `required` keys, with values of those types."""
    try:
        content = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise ClueError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error
    if wrong := [key for key, kind in required.items() if not isinstance(content.get(key), kind)]:
        raise ClueError(f"{path} is damaged: it has no valid {wrong[0]!r}.")
    return content


def json_line(record: object) -> str:
    """One line of JSON Lines, in readable UTF-8 that no reader will take for two lines."""
    line = json.dumps(record, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"
