"""Reading text files, and writing any file so that it is never seen half done."""

import gzip
import json
import logging
import os
import re
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from clue_tf.errors import ClueError
from clue_tf.limits import LONGEST_TEXT

log = logging.getLogger(__name__)

STANDARD_INPUT = Path("-")

ENCODING_ADVICE = ", or name its encoding with --encoding, such as cp1252 or utf-16"

_LINES_TO_TELL = 50
# Characters that some readers take for a line's end or a file's start, or that UTF-8 cannot hold.
_NEEDS_ESCAPE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]")


class LongLineError(ClueError):
    """A line of a file is over the limit."""


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def content_suffix(path: Path) -> str:
    """The suffix of a file in lower case or, for gzip and zip, that of the file inside."""
    if path.suffix.lower() == ".zip":
        with _reading(path), ZipFile(path) as archive:
            return Path(_only_member(path, archive)).suffix.lower()
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """Open a file, a gzipped one, the one file in a zip archive, or standard input."""
    with _reading(path), ExitStack() as stack:
        if path == STANDARD_INPUT:
            yield stack.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
        elif path.suffix.lower() == ".zip":
            archive = stack.enter_context(ZipFile(path))
            yield stack.enter_context(archive.open(_only_member(path, archive)))
        else:
            opener = gzip.open if path.suffix.lower() == ".gz" else open
            yield stack.enter_context(opener(path, "rb"))


def is_larger(path: Path, limit: int) -> bool:
    """Whether a file has more bytes than `limit` once it is unpacked. False for a pipe."""
    if not path.is_file():
        return False
    with open_bytes(path) as stream:
        if path.suffix.lower() not in (".gz", ".zip"):
            return os.fstat(stream.fileno()).st_size > limit
        size = 0
        while size <= limit and (block := stream.read(2**20)):
            size += len(block)
        return size > limit


def _only_member(path: Path, archive: ZipFile) -> str:
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if len(names) != 1:
        raise ClueError(f"{path} holds {len(names)} files, not one. Unzip it, and name the files.")
    if archive.getinfo(names[0]).flag_bits & 1:
        raise ClueError(f"{path} has a password. Unzip it first.")
    return names[0]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, BadZipFile, NotImplementedError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ClueError(f"Cannot read {display_name(path)}: {reason}.") from error


def read_lines(
    path: Path, encoding: str | None = None, *, advice: str = "", longest: int | None = None
) -> Iterator[str]:
    """Yield the lines of whatever `open_bytes` opens, with their line ends.

    Args:
        path: The file to read.
        encoding: The value of --encoding. Leave it out for a file that must be UTF-8.
        advice: What to add to the message when such a file is not UTF-8.
        longest: The most characters in a line, if that is not the limit for a text.
    """
    name, longest = display_name(path), longest or LONGEST_TEXT
    advice = ENCODING_ADVICE if encoding else advice
    encoding = encoding or "utf-8"
    try:
        with open_bytes(path) as stream, TextIOWrapper(stream, encoding, newline="") as file:
            pieces = iter(partial(file.readline, longest + 1), "")
            for number, line in enumerate(_whole_lines(pieces, longest), 1):
                if len(line) > longest:
                    raise LongLineError(
                        f"{name}, line {number}, is over the limit of {longest:,} characters."
                    )
                if line := line.removeprefix("\ufeff"):  # joined files repeat the mark
                    yield line
    except UnicodeError as error:
        raise ClueError(f"{name} is not {encoding} text. Save it as UTF-8{advice}.") from error
    except LookupError as error:
        raise ClueError(f"Unknown encoding {encoding!r}. Try cp1252 or utf-16.") from error


def first_line(path: Path, encoding: str, comment: str) -> str:
    """The first line that is neither blank nor a comment. It is empty for a pipe, which a look
    ahead would use up.
    """
    lines = map(str.strip, read_lines(path, encoding)) if path.is_file() else ()
    return next((line for line in lines if line and not line.startswith(comment)), "")


def _whole_lines(pieces: Iterator[str], longest: int) -> Iterator[str]:
    """A lone carriage return is part of a text, unless the file ends its lines that way."""
    top = [*islice(pieces, 1)]
    if top and top[0].endswith("\r"):
        top += islice(pieces, _LINES_TO_TELL)
        ends_in_line_feed = len(top) <= _LINES_TO_TELL and top[-1].endswith("\n")
        if 2 * sum(piece.endswith("\r") for piece in top) >= len(top) and not ends_in_line_feed:
            yield from chain(top, pieces)
            return
    begun, size = list[str](), 0
    for piece in chain(top, pieces):
        if piece.endswith("\r") and size + len(piece) <= longest:
            begun.append(piece)
            size += len(piece)
        elif begun:
            yield "".join(begun) + piece
            begun, size = [], 0
        else:
            yield piece
    if begun:
        yield "".join(begun)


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


def write_table(path: Path, table: Any, **options: Any) -> None:
    """Write a DataFrame that a run keeps adding to, as CSV.

    Windows cannot replace a file that a spreadsheet has open. That only gets a warning, since the
    next write will have these rows too.
    """
    try:
        with replacing(path) as temporary:
            table.to_csv(temporary, index=False, **options)
    except ClueError as error:
        if not (isinstance(error.__cause__, PermissionError) and path.exists()):
            raise
        log.warning("%s is open in another program, so it lacks the latest rows.", path)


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
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"
