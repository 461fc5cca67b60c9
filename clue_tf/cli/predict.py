"""`clue-tf predict`"""

import logging
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from clue_tf.cli import options
from clue_tf.files import STANDARD_INPUT

log = logging.getLogger(__name__)


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    parquet = "parquet"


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
        Option("--id-column", metavar="NAME", help="A column to copy as the id. Repeatable."),
    ] = None,
    kept_columns: Annotated[
        list[str] | None,
        Option("--keep-column", metavar="NAME", help="A column to copy as it is. Repeatable."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A new file for the answers. A stopped job goes on."),
    ] = None,
    output_format: Annotated[
        Format | None, Option("--format", help="By default that of --out's name, or else csv.")
    ] = None,
    workers: Annotated[int, Option(min=1, max=256, metavar="N", help="Processes to use.")] = 1,
    threshold: options.Threshold = None,
    min_precision: options.MinPrecision = None,
    *,
    reading: options.Settings,
) -> None:
    """Label texts, in order and as they arrive."""
    from clue_tf.bulk.job import Job
    from clue_tf.cli.writers import check_output_is_no_input
    from clue_tf.model_file.saved_model import SavedModel, model_path

    check_output_is_no_input(file)
    saved = SavedModel.read(model_path(model))
    job = Job(
        model=model,
        saved=saved,
        source=file,
        request=options.request_like_training(saved.columns, reading),
        id_columns=[*dict.fromkeys(id_columns or ())],
        kept_columns=[*dict.fromkeys(kept_columns or ())],
        top_k=top_k,
        threshold=options.chosen_threshold(saved.confidence, threshold, min_precision),
        workers=workers,
    )
    if file == STANDARD_INPUT and sys.stdin.isatty():
        log.info("Type a text on each line; Ctrl-D ends.")
    if out is None or out == STANDARD_INPUT:
        job.print(output_format or Format.csv)
        return
    try:
        job.write(out.expanduser(), output_format)
    except KeyboardInterrupt:
        log.info("Stopped. Repeat the command to go on.")
        raise Exit(130) from None
