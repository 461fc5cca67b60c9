"""`clue-tf calibrate`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from clue_tf.cli import options
from clue_tf.terminal import printable


@options.with_reading(options.TEXT_FLAGS | options.LABEL_FLAGS)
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
    from clue_tf.datasets.corpus import Columns, Request
    from clue_tf.datasets.texts import read_texts
    from clue_tf.model_file.saved_model import SavedModel, model_path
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
