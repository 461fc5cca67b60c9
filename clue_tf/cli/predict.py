"""`clue-tf predict`"""

import logging
import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option

from clue_tf.cli import options
from clue_tf.cli.answers import Answer, CsvWriter, JsonLinesWriter, OneLabel, SeveralLabels
from clue_tf.files import STANDARD_INPUT

if TYPE_CHECKING:
    from clue_tf.model_file.saved_model import SavedModel
    from clue_tf.runtime.classifier import Classifier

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
    top_k: Annotated[int, Option(min=1, metavar="N", help="The likeliest labels to list.")] = 1,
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
    layout = SeveralLabels() if classifier.multi_label else OneLabel()
    writer = (
        CsvWriter(layout, top_k, with_ids=bool(id_column) or file.is_dir())
        if output_format is Format.csv
        else JsonLinesWriter(layout)
    )
    for batch in _as_they_arrive(rows):
        writer.write(_answers(saved, classifier, batch, top_k, threshold))
        sys.stdout.flush()


def _answers(
    saved: "SavedModel",
    classifier: "Classifier",
    rows: list[tuple[str | None, str]],
    top_k: int,
    threshold: float | None,
) -> Iterator[Answer]:
    texts, task = [text for _, text in rows], saved.task
    probabilities = classifier.predict_proba(texts)
    places = {label: place for place, label in enumerate(saved.labels)}
    labels = task.answers(probabilities, saved.labels, saved.confidence.at(threshold))
    known = classifier.has_known_word(texts)
    for row, label, each, is_known in zip(rows, labels, probabilities, known, strict=True):
        given = [(name, float(each[places[name]])) for name in task.names(label)]
        top = [(saved.labels[at], float(each[at])) for at in (-each).argsort(kind="stable")[:top_k]]
        yield Answer(*row, given, top, bool(each.max() < (threshold or 0)), is_known)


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
