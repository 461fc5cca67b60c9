"""`clue-tf predict`"""

import logging
import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Annotated, TypeVar

from typer import Argument, Option

from clue_tf.cli import options
from clue_tf.cli.answers import Answer, CsvWriter, JsonLinesWriter
from clue_tf.files import STANDARD_INPUT

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_BATCH = 1024


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"


def predict(
    model: options.Model,
    file: Annotated[
        Path,
        Argument(
            metavar="[FILE]",
            help="A table, a folder of files, or a text a line. - is standard input.",
        ),
    ] = STANDARD_INPUT,
    top_k: Annotated[int, Option(min=1, metavar="N", help="Labels to give for each text.")] = 1,
    id_column: Annotated[
        str | None, Option(metavar="NAME", help="A column to copy into the output as `id`.")
    ] = None,
    output_format: Annotated[Format, Option("--format", help="The output's format.")] = Format.csv,
    threshold: options.Threshold = None,
    min_precision: options.MinPrecision = None,
    field: options.Field = None,
    text_columns: options.TextColumns = None,
    encoding: options.Encoding = None,
) -> None:
    """Label texts, in order and as they arrive."""
    from clue_tf.datasets.sources import read_unlabelled
    from clue_tf.runtime.classifier import open_model

    saved, classifier = open_model(model)
    threshold = options.chosen_threshold(saved.confidence, threshold, min_precision)
    if file == STANDARD_INPUT and sys.stdin.isatty():
        log.info("Type a text on each line; Ctrl-D ends.")
    request = options.request_like_training(saved.columns, field, text_columns, None, encoding)
    rows = read_unlabelled(file, request, id_column)
    top_k = min(top_k, len(saved.labels))
    writer = (
        CsvWriter(top_k, with_ids=bool(id_column) or file.is_dir())
        if output_format is Format.csv
        else JsonLinesWriter()
    )
    for batch in _as_they_arrive(rows):
        texts = [text for _, text in batch]
        probabilities = classifier.predict_proba(texts)
        ranked = (-probabilities).argsort(axis=1, kind="stable")[:, :top_k].tolist()
        rankings = (
            [(saved.labels[index], row[index]) for index in best]
            for best, row in zip(ranked, probabilities.tolist(), strict=True)
        )
        unsure = (probabilities.max(axis=1) < (threshold or 0)).tolist()
        parts = zip(batch, rankings, unsure, classifier.has_known_word(texts), strict=True)
        writer.write(Answer(*row, ranking, low, known) for row, ranking, low, known in parts)
        sys.stdout.flush()


def _as_they_arrive(items: Iterator[Item]) -> Iterator[list[Item]]:
    """Batch whatever has been read, so that a slow pipe is answered without waiting for more."""
    queue: Queue[Item | Exception] = Queue(_BATCH)

    def read() -> None:
        try:
            for item in items:
                queue.put(item)
            queue.put(StopIteration())
        except Exception as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    batch: list[Item] = []
    while not isinstance(item := queue.get(), Exception):
        batch.append(item)
        if queue.empty() or len(batch) == _BATCH:
            yield batch
            batch = []
    if batch:
        yield batch
    if not isinstance(item, StopIteration):
        raise item
