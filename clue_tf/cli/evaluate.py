"""`clue-tf evaluate`"""

import json
import logging
from dataclasses import replace
from typing import Annotated

from typer import Option

from clue_tf.cli import options
from clue_tf.cli.tables import print_scores

log = logging.getLogger(__name__)


def evaluate(
    model: options.Model,
    source: options.Source,
    field: options.Field = None,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    label_separator: options.LabelSeparator = None,
    empty_is_unlabelled: options.EmptyIsUnlabelled = False,
    label_map: options.LabelMap = None,
    no_header: options.NoHeader = False,
    encoding: options.Encoding = None,
    threshold: options.Threshold = None,
    min_precision: options.MinPrecision = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score a model on a labelled file, or on a data set's test split."""
    from clue_tf.config import Config
    from clue_tf.datasets import sources
    from clue_tf.datasets.splits import resplit_80_20
    from clue_tf.metrics import abstention, warn_of_unseen
    from clue_tf.runs.overlap import rows_trained_on
    from clue_tf.runtime.classifier import open_model

    saved, classifier = open_model(model)
    threshold = options.chosen_threshold(saved.confidence, threshold, min_precision)
    columns = saved.columns
    if not columns.multi_label and any(label.startswith(("[", "{")) for label in saved.labels):
        columns = replace(columns, multi_label=False)  # it took each cell as it was written
    request = options.request_like_training(
        columns,
        field,
        text_columns,
        label_column,
        encoding,
        no_header,
        separator=label_separator,
        empty_is_unlabelled=empty_is_unlabelled,
        label_map=Config().changed(label_map=label_map).label_map,
    )
    if saved.resplit == sources.short_name(sources.name_of(source)):
        log.info("The model was trained on 80% of this data, so only the other 20% is scored.")
        rows = resplit_80_20(
            sources.read_training_rows(source, request),
            sources.read_own_test_split(source, request),
            by_hash=saved.resplit_by_hash,
        )[1]
    else:
        rows = sources.read_test_rows(source, request)
    warn_of_unseen(rows.distinct_labels(), saved.labels)
    if seen := rows_trained_on(model, rows.texts):
        log.warning(
            "The model trained on the texts of %s of these %s rows, which flatters it.",
            f"{seen:,}",
            f"{len(rows):,}",
        )
    task, probabilities = saved.task, classifier.predict_proba(rows.texts)
    deciding = probabilities, saved.labels, saved.confidence.at(threshold)
    scores, kept = task.evaluate(rows.labels, *deciding), None
    if threshold is not None:
        truth, answers = (map(task.names, each) for each in (rows.labels, task.answers(*deciding)))
        kept = abstention(truth, answers, probabilities.max(axis=1), threshold)
    if as_json:
        print(json.dumps({**scores, **(kept or {})}, indent=2))
        return
    print_scores("", task.measure, scores)
    if kept:
        given = "of the labels given" if classifier.multi_label else "of those"
        right = "" if kept["precision"] is None else f", and {kept['precision']:.2%} {given} right"
        print(f"At the threshold {threshold:.4g}: coverage {kept['coverage']:.2%}{right}")
