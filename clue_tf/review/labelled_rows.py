"""Reading labelled rows for a model that is already trained."""

import logging
import os
from pathlib import Path
from typing import Any

from clue_tf.config import Config
from clue_tf.datasets import sources
from clue_tf.datasets.corpus import Rows
from clue_tf.datasets.splits import resplit_80_20
from clue_tf.errors import ClueError, listing
from clue_tf.metrics import warn_of_unseen
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.preparation.split import request_of
from clue_tf.runs.overlap import rows_trained_on
from clue_tf.settings import TEXT_SETTINGS

log = logging.getLogger(__name__)

ModelPath = str | os.PathLike[str]

_LABEL_SETTINGS = {
    "label_column",
    "label_separator",
    "label_map",
    "empty_is_unlabelled",
    "level_columns",
    "out_of_scope_label",
}


def rows_for(saved: SavedModel, source: sources.Source, reading: dict[str, Any]) -> Rows:
    """Read tables or a test split, by the model's own columns unless `reading` names others."""
    if unknown := reading.keys() - TEXT_SETTINGS - _LABEL_SETTINGS:
        raise ClueError(f"These settings are not about reading rows: {listing(sorted(unknown))}.")
    columns = saved.columns.of_labels(saved.labels)
    config = Config().changed(**{"field": columns.field} | reading)
    request = request_of(config).like(columns, saved.labels)
    if saved.resplit == sources.short_name(sources.name_of(source)):
        log.info("The model was trained on 80% of this data, so only the other 20% is scored.")
        rows = resplit_80_20(
            sources.read_training_rows(source, request),
            sources.read_own_test_split(source, request),
            by_hash=saved.resplit_by_hash,
        )[1]
    else:
        rows = sources.read_test_rows(source, request)
    warn_of_unseen(rows.with_out_of_scope_apart().distinct_labels(), saved.labels)
    return rows


def warn_if_trained_on(model: ModelPath, rows: Rows, name: str = "The model") -> None:
    if seen := rows_trained_on(Path(model), rows.texts):
        share = f"{seen:,} of these {len(rows):,} rows"
        log.warning("%s trained on the texts of %s, which flatters it.", name, share)
