"""One run of `clue-tf predict`: what it reads, and where its answers go."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any

from clue_tf.bulk.outputs import OUTPUTS, Output, Row
from clue_tf.bulk.workers import Labeller, labelled
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import paths_of
from clue_tf.datasets.texts import arrow_types, has_path_ids, read_texts, rows_expected
from clue_tf.errors import ClueError, counted, listing
from clue_tf.model_file.saved_model import SavedModel, digest_of
from clue_tf.progress import progress
from clue_tf.runtime.answers import layout_of
from clue_tf.terminal import printable

log = logging.getLogger(__name__)

# A chunk ends at either of these. That depends on the rows alone, so a job that starts again, or
# has another number of workers, makes the same chunks.
_ROWS_A_CHUNK = 1024
_CHARACTERS_A_CHUNK = 200_000


@dataclass(frozen=True)
class Job:
    model: Path
    saved: SavedModel
    source: Path
    request: Request
    id_columns: Sequence[str]
    kept_columns: Sequence[str]
    top_k: int
    threshold: float | None
    workers: int

    def print(self, format_name: str) -> None:
        """Write the answers to standard output."""
        if not OUTPUTS[format_name].is_text:
            raise ClueError(f"--format {format_name} needs a file. Name one with --out.")
        rows, labeller = self._rows(), self._labeller(format_name)
        chunks = _as_they_arrive(rows) if self.workers == 1 else _in_chunks(rows)

        def show(content: bytes) -> None:
            text = content.decode()
            sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
            sys.stdout.flush()

        if self.workers == 1:
            labeller.classifier  # noqa: B018 (so that a damaged model is refused before any output)
        show(labeller.output.opening())
        with closing(labelled(labeller, chunks, self.workers)) as results:
            for _, content in results:
                show(content)

    def write(self, out: Path, format_name: str | None) -> None:
        """Write the answers to a new file, and go on from any earlier try that was stopped."""
        from clue_tf.bulk.journal import check_is_new, journal_for  # a light install may lack this

        check_is_new(out)
        for part in map(Path, paths_of(self.source)):
            if part.is_dir() and out.resolve().is_relative_to(part.resolve()):
                raise ClueError(f"{out} would be inside its source, {part}. Choose another --out.")
        labeller = self._labeller(_format_of(out, format_name))
        chunks, output = _in_chunks(self._rows()), labeller.output
        job = repr([version("clue_tf"), digest_of(self.model), self.threshold, output])
        with journal_for(out, job, output) as journal:
            chunks = journal.remaining(chunks)
            if journal.rows:
                log.info("Going on after the %s rows that are done", f"{journal.rows:,}")
            expected = rows_expected(self.source)
            with (
                progress("Labelling", expected and max(expected - journal.rows, 1)) as advance,
                closing(labelled(labeller, chunks, self.workers)) as results,
            ):
                for rows, content in results:
                    journal.add(rows, content)
                    advance(len(rows))
        log.info("Wrote the answers for %s to %s.", counted(journal.rows, "row"), out)

    def _rows(self) -> Iterator[Row]:
        return read_texts(self.source, self.request, self.id_columns, self.kept_columns)

    def _labeller(self, format_name: str) -> Labeller:
        layout, top_k = layout_of(self.saved), min(self.top_k, len(self.saved.labels))
        # Several id columns keep their names. A prefix sets them apart from the answer's columns.
        if len(self.id_columns) > 1:
            names = [f"id_{name}" for name in self.id_columns]
        else:
            names = ["id"] if self.id_columns or has_path_ids(self.source, self.request) else []
        for name in self.kept_columns:
            taken = {*map(str.casefold, (*names, "text", "note", "top", *layout.header(top_k)))}
            while name.casefold() in taken:
                name = f"input_{name}"
            names.append(name)
        types: dict[str, Any] = {}
        if not OUTPUTS[format_name].is_text:
            found = arrow_types(self.source)
            pairs = zip(names, (*self.id_columns, *self.kept_columns), strict=False)
            types = {new: found[old.casefold()] for new, old in pairs if old.casefold() in found}
        output: Output = OUTPUTS[format_name](layout, top_k, names, types)
        return Labeller(self.model, self.threshold, output)


def _format_of(out: Path, asked: str | None) -> str:
    by_suffix = {suffix: name for name, each in OUTPUTS.items() for suffix in each.suffixes}
    found = by_suffix.get(out.suffix.lower())
    if asked and found and asked != found:
        raise ClueError(f"{out} is named as {found}, but --format is {asked}.")
    if not (chosen := asked or found):
        raise ClueError(f"End the name of {out} in one of {listing(by_suffix)}, or give --format.")
    return chosen


def _in_chunks(rows: Iterator[Row]) -> Iterator[list[Row]]:
    chunk, characters = list[Row](), 0
    for row in rows:
        chunk.append(row)
        characters += len(row[1]) + sum(map(len, row[0]))
        if len(chunk) == _ROWS_A_CHUNK or characters >= _CHARACTERS_A_CHUNK:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _as_they_arrive(rows: Iterator[Row]) -> Iterator[list[Row]]:
    """Whatever has been read, so that a slow pipe is answered without waiting for more."""
    queue: Queue[Row | Exception] = Queue(_ROWS_A_CHUNK)

    def read() -> None:
        try:
            for row in rows:
                queue.put(row)
            queue.put(StopIteration())
        except Exception as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    chunk: list[Row] = []
    while not isinstance(item := queue.get(), Exception):
        chunk.append(item)
        if queue.empty() or len(chunk) == _ROWS_A_CHUNK:
            yield chunk
            chunk = []
    if chunk:
        yield chunk
    if not isinstance(item, StopIteration):
        raise item
