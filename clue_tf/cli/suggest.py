"""`clue-tf suggest`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clue_tf.cli import options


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
    from clue_tf.datasets.cells import well_formed
    from clue_tf.datasets.texts import read_texts
    from clue_tf.model_file.saved_model import SavedModel, model_path
    from clue_tf.review import suggesting

    check_output_is_no_input(file)
    columns = SavedModel.read(model_path(model)).columns
    request = options.request_like_training(columns, reading)
    rows = list(read_texts(file, request, [id_column] if id_column else []))
    table = suggesting.suggest(model, [text for _, text in rows], count)
    ids = [well_formed(own[0]) if own else str(row) for row, (own, _) in enumerate(rows, 1)]
    table.insert(0, "id", [ids[place] for place in table.index])
    print_csv(table.assign(label=""))
