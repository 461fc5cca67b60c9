"""The answers of an unfinished job, kept on disk so that it can go on after a kill.

The journal has a record for each chunk of rows: a digest of the job and the rows, and their output.
A job that starts again reads its input from the top, and keeps the records for as long as their
digests match. So a changed model, option or row can never leave an old answer in the output.
"""

import hashlib
import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO
from zlib import crc32

from filelock import FileLock, Timeout

from clue_tf.bulk.outputs import Output, Row
from clue_tf.errors import ClueError
from clue_tf.files import writing_to
from clue_tf.text.features import features_of

_HEADER = struct.Struct("<32sQI")  # the digest, and the length and the CRC-32 of the output
_RECORDS, _WHOLE, _LOCK = "records", "whole", "lock"


class Journal:
    def __init__(self, file: IO[bytes], job: str) -> None:
        self._file, self._job = file, job
        self.rows = 0  # the number of input rows whose output it holds

    def remaining(self, chunks: Iterator[list[Row]]) -> Iterator[list[Row]]:
        """Skip the chunks that are done, and drop any records after those."""
        records, end = self._records(), 0
        for rows in chunks:
            if next(records, (b"", b""))[0] != self._digest(rows):
                chunks = chain([rows], chunks)
                break
            self.rows, end = self.rows + len(rows), self._file.tell()
        self._file.truncate(end)
        return chunks

    def add(self, rows: list[Row], output: bytes) -> None:
        self._file.write(_HEADER.pack(self._digest(rows), len(output), crc32(output)) + output)
        self._file.flush()
        self.rows += len(rows)

    def outputs(self) -> Iterator[bytes]:
        return (output for _, output in self._records())

    def _records(self) -> Iterator[tuple[bytes, bytes]]:
        """They end before one that a kill or a power cut has left incomplete."""
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        while len(header := self._file.read(_HEADER.size)) == _HEADER.size:
            digest, length, checksum = _HEADER.unpack(header)
            output = self._file.read(min(length, size))
            if (len(output), crc32(output)) != (length, checksum):
                return
            yield digest, output

    def _digest(self, rows: list[Row]) -> bytes:
        features = [features_of(text) for _, text in rows]
        return hashlib.sha256(json.dumps([self._job, rows, features]).encode()).digest()


@contextmanager
def journal_for(out: Path, job: str, output: Output) -> Iterator[Journal]:
    """If the block succeeds, the journal becomes the file `out`, which appears only when whole."""
    folder = out.with_name(f".{out.name}.clue_tf-unfinished")
    with writing_to(out):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / _LOCK).acquire(timeout=0)
        except Timeout:
            raise ClueError(f"Another job is writing {out}. Choose another --out.") from None
        try:
            with lock, (folder / _RECORDS).open("a+b") as records:
                journal = Journal(records, job)
                yield journal
                with (folder / _WHOLE).open("wb") as whole:
                    output.write(journal.outputs(), whole)
                    whole.flush()
                    os.fsync(whole)
                check_is_new(out)
                (folder / _WHOLE).rename(out)
                records.truncate(0)
        finally:
            _remove_if_empty(folder)


def check_is_new(out: Path) -> None:
    if os.path.lexists(out):
        raise ClueError(f"{out} already exists. --out names a new file.")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        if not (folder / _RECORDS).stat().st_size:
            for name in (_RECORDS, _WHOLE, _LOCK):
                (folder / name).unlink(missing_ok=True)
            folder.rmdir()
