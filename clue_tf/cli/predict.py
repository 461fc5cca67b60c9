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
from clue_tf.files import STANDARD_INPUT, json_line

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_BATCH = 1024


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"


@options.with_reading(options.TEXT_FLAGS)
def predict(
    model: options.Model,
    file: Annotated[
        Path,
        Argument(
            metavar="[FILE]",
            help="Tables, a folder of files, or a text a line. - is standard input.",
        ),
    ] = STANDARD_INPUT,
    top_k: Annotated[int, Option(min=1, metavar="N", help="The likeliest labels to list.")] = 1,
    id_columns: Annotated[
        list[str] | None,
        Option("--id-column", metavar="NAME", help="A column to copy into the output. Repeatable."),
    ] = None,
    output_format: Annotated[Format, Option("--format", help="The output's format.")] = Format.csv,
    threshold: options.Threshold = None,
    min_precision: options.MinPrecision = None,
    *,
    reading: options.Settings,
) -> None:
    """Label texts, in order and as they arrive."""
    from clue_tf.cli.writers import check_output_is_no_input, print_csv_rows
    from clue_tf.datasets.cells import well_formed
    from clue_tf.datasets.texts import has_path_ids, read_texts
    from clue_tf.runtime.answers import answers, layout_of, predicted
    from clue_tf.runtime.classifier import open_model

    check_output_is_no_input(file)
    saved, classifier = open_model(model)
    threshold = options.chosen_threshold(saved.confidence, threshold, min_precision)
    if file == STANDARD_INPUT and sys.stdin.isatty():
        log.info("Type a text on each line; Ctrl-D ends.")
    request = options.request_like_training(saved.columns, reading)
    id_columns = [*dict.fromkeys(id_columns or ())]
    rows = read_texts(file, request, id_columns)
    # Several id columns keep their names. A prefix sets them apart from the answer's columns.
    if len(id_columns) > 1:
        ids = [f"id_{name}" for name in id_columns]
    else:
        ids = ["id"] if id_columns or has_path_ids(file, request) else []
    top_k = min(top_k, len(saved.labels))
    layout = layout_of(classifier)
    if output_format is Format.csv:
        print_csv_rows([[*ids, "text", *layout.header(top_k), "note"]])
    for batch in _as_they_arrive(rows):
        texts = [well_formed(text) for _, text in batch]
        found = answers(saved, predicted(classifier, texts), top_k, threshold)
        pairs = zip(batch, found, strict=True)
        if output_format is Format.csv:
            print_csv_rows([*own, text, *layout.cells(x), x.note] for (own, text), x in pairs)
        else:
            for (own_ids, text), answer in pairs:
                record = dict(zip(ids, own_ids, strict=False)) | layout.record(answer)
                sys.stdout.write(json_line(record | {"text": text}))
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
