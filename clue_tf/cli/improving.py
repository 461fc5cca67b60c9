"""The verbs that improve a model or its labels: `audit`, `suggest` and `calibrate`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clue_tf.cli import options, training_options
from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.errors import listing
from clue_tf.model_file.saved_model import SavedModel, model_path
from clue_tf.terminal import printable

log = logging.getLogger(__name__)


@options.with_reading(
    options.TEXT_FLAGS | options.MODEL_LABEL_FLAGS | {"id_column": options.IdColumn}
)
def audit(
    source: options.Source,
    multi_label: training_options.MultiLabel = False,
    encoder: training_options.Encoder = None,
    seed: training_options.Seed = None,
    assignments: training_options.Assignments = None,
    *,
    reading: options.Settings,
) -> None:
    """List the rows as CSV, those first whose labels are likeliest to be wrong."""
    from clue_tf.cli.writers import check_output_is_no_input, print_csv
    from clue_tf.review import auditing
    from clue_tf.spreadsheets import cell_of

    flags = {"multi_label": multi_label or None, "encoder": encoder, "seed": seed}
    settings = training_options.settings(assignments, **reading, **flags)
    check_output_is_no_input(source)
    found = auditing.audit(source, **settings)
    print_csv(found.rows)
    for text, ids, labels in found.conflicts.itertuples(index=False):
        each = (f"{cell_of(label)} ({id_})" for id_, label in zip(ids, labels, strict=True))
        log.info("Duplicates disagree: %s is %s", listing([text]), ", ".join(each))
    for label, other, rows, share in found.overlaps.itertuples(index=False):
        confused = f"{rows:,} rows, or {share:.0%} of theirs, seem to be of the other"
        log.info("Classes overlap: in %s and %s, %s", label, other, confused)


@options.with_reading(options.TEXT_FLAGS)
def suggest(
    model: options.Model,
    file: Annotated[Path, Argument(metavar="FILE", help="Texts, in any form that predict takes.")],
    count: Annotated[int, Option(min=1, metavar="N", help="How many to choose.")] = 100,
    id_column: options.IdColumn = None,
    *,
    reading: options.Settings,
) -> None:
    """List the texts that are most worth labelling, as CSV with an empty column for the labels."""
    from clue_tf.cli.writers import check_output_is_no_input, print_csv
    from clue_tf.datasets.texts import read_texts
    from clue_tf.review import suggesting

    check_output_is_no_input(file)
    columns = SavedModel.read(model_path(model)).columns
    request = options.request_like_training(columns, reading)
    rows = list(read_texts(file, request, [id_column] if id_column else []))
    table = suggesting.suggest(model, [text for _, text in rows], count)
    ids = [well_formed(own[0]) if own else str(row) for row, (own, _) in enumerate(rows, 1)]
    table.insert(0, "id", [ids[place] for place in table.index])
    print_csv(table.assign(label=""))


@options.with_reading(options.TEXT_FLAGS | options.MODEL_LABEL_FLAGS)
def calibrate(
    model: options.Model,
    source: options.Source,
    out: Annotated[Path, Option(metavar="FILE", help="The new model file.")],
    out_of_scope: Annotated[
        Path | None, Option(metavar="FILE", help="Texts that are of none of the classes.")
    ] = None,
    *,
    reading: options.Settings,
) -> None:
    """Fit a model's probabilities and thresholds to labelled rows that it has not seen."""
    from clue_tf.datasets.texts import read_texts
    from clue_tf.review import calibration

    outside = None
    if out_of_scope:
        columns = SavedModel.read(model_path(model)).columns
        # These texts come from elsewhere, so they need not have all of the model's columns.
        asked = Columns(str(reading.get("field", columns.field)))
        request = Request(asked, reading.get("encoding", "utf-8"), earlier=columns)
        outside = [text for _, text in read_texts(out_of_scope, request, [])]
    written = calibration.calibrate(model, source, out=out, out_of_scope=outside, **reading)
    print(printable(f"Saved {written}"))
