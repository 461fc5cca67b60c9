"""The vectors of the texts that an encoder has read, kept on disk so that it reads each once.

They are in one SQLite file, whose transactions survive a kill and let several programs write. It
holds digests and no texts, but a vector tells much about its text, so only the user can read it.
"""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from pydantic import ByteSize, TypeAdapter, ValidationError

from clue_tf.downloads import cache_folder
from clue_tf.errors import ClueError
from clue_tf.text.sequences import Floats, Integers, Sequences

log = logging.getLogger(__name__)

USUAL_SIZE = "1GiB"
_SECONDS_TO_WAIT = 60  # for another program's transaction
_PAGE_BYTES = 16_384  # a smaller page would leave much room unused beside its few vectors
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class VectorCache:
    """The vectors of one encoder. Without a usable file, it keeps nothing and says so once."""

    def __init__(self, encoder: bytes) -> None:
        """`encoder` is a digest of all that decides the vector of some pieces."""
        self._encoder = encoder
        self._path = cache_folder() / "vectors" / "vectors.sqlite"
        self._most_bytes = _most_bytes()

    def get(self, windows: Sequences) -> dict[int, Floats]:
        """The vectors that it has, by the numbers of their windows."""
        found: dict[int, Floats] = {}

        def read(database: sqlite3.Connection) -> None:
            database.execute("BEGIN")
            for number, key in enumerate(self._keys(windows)):
                row = database.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
                if row:
                    found[number] = np.frombuffer(row[0], "<f4")

        self._transaction(read)
        return found

    def put(self, windows: Sequences, vectors: Floats) -> None:
        """Keep these, and drop the oldest ones if the file would pass its size."""
        rows = zip(self._keys(windows), map(bytes, vectors.astype("<f4")), strict=True)

        def write(database: sqlite3.Connection) -> None:
            database.execute("BEGIN IMMEDIATE")
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
            _shrink(database, self._most_bytes)

        self._transaction(write)

    def _keys(self, windows: Sequences) -> Iterator[bytes]:
        ids: Integers = windows.ids.astype("<i4", copy=False)
        for start, length in zip(windows.starts.tolist(), windows.lengths.tolist(), strict=True):
            yield hashlib.sha256(self._encoder + bytes(ids[start : start + length])).digest()[:16]

    def _transaction(self, work: Callable[[sqlite3.Connection], None]) -> None:
        if not self._most_bytes:
            return
        try:
            with _opened(self._path) as database:
                work(database)
        except (OSError, sqlite3.Error) as error:
            self._most_bytes = 0
            log.warning("Going on without the cache of vectors in %s: %s.", self._path, error)
            if getattr(error, "sqlite_errorname", "") in _DAMAGED:
                self._path.unlink(missing_ok=True)  # so that the next run starts a new one


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)  # SQLite gives its journal the same permissions
    with closing(sqlite3.connect(path, _SECONDS_TO_WAIT, isolation_level=None)) as database:
        # The first two count only for a new file. The second makes it shrink as rows are dropped.
        database.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        database.execute("PRAGMA auto_vacuum = FULL")
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        with database:
            yield database


def _shrink(database: sqlite3.Connection, most_bytes: int) -> None:
    def number(query: str) -> int:
        return database.execute(query).fetchone()[0]

    while rows := number("SELECT max(rowid) - min(rowid) + 1 FROM vectors"):
        size = _PAGE_BYTES * (number("PRAGMA page_count") - number("PRAGMA freelist_count"))
        if size <= most_bytes:
            return
        dropped = 1 + rows * (size - most_bytes) // size
        oldest = "SELECT min(rowid) FROM vectors"
        database.execute(f"DELETE FROM vectors WHERE rowid < ({oldest}) + ?", [dropped])


def _most_bytes() -> int:
    size = os.environ.get("CLUE_VECTOR_CACHE_SIZE") or USUAL_SIZE
    try:
        return TypeAdapter(ByteSize).validate_python(size)
    except ValidationError:
        raise ClueError(
            f"CLUE_VECTOR_CACHE_SIZE cannot be {size!r}. Write a size such as 500MiB, or 0."
        ) from None
