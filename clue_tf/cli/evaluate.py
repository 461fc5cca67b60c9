"""`clue-tf evaluate`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from clue_tf.cli import options
from clue_tf.cli.tables import print_scores
from clue_tf.errors import ClueError


def evaluate(
    context: Context,
    model: options.Model,
    source: options.Source,
    against: Annotated[
        Path | None, Option(metavar="MODEL", help="Another model to compare it with, row by row.")
    ] = None,
    id_column: options.IdColumn = None,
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
    import numpy as np

    from clue_tf.metrics import abstention
    from clue_tf.review.labelled_rows import rows_for, warn_if_trained_on
    from clue_tf.runtime.answers import predicted
    from clue_tf.runtime.classifier import open_model

    reading = options.reading(context.params)
    if against:
        from clue_tf.cli.comparison import print_comparison
        from clue_tf.review.comparing import compare

        if threshold is not None or min_precision is not None:
            raise ClueError("--against compares every answer, so it takes no threshold.")
        print_comparison(compare(model, against, source, **reading), as_json=as_json)
        return
    saved, classifier = open_model(model)
    threshold = options.chosen_threshold(saved.confidence, threshold, min_precision)
    rows = rows_for(saved, source, reading)
    warn_if_trained_on(model, rows)
    task, found = saved.task, predicted(classifier, rows.texts)
    probabilities = np.array([row.probabilities for row in found])
    deciding = probabilities, saved.labels, saved.confidence.at(threshold)
    scores, kept = task.evaluate(rows.labels, *deciding), None
    if threshold is not None:
        truth, answers = (map(task.names, each) for each in (rows.labels, task.answers(*deciding)))
        surest = np.where([row.in_scope for row in found], probabilities.max(axis=1), -1)
        kept = abstention(truth, answers, surest, threshold)
    if as_json:
        print(json.dumps({**scores, **(kept or {})}, indent=2))
        return
    print_scores("", task.measure, scores)
    if kept:
        given = "of the labels given" if classifier.multi_label else "of those"
        right = "" if kept["precision"] is None else f", and {kept['precision']:.2%} {given} right"
        print(f"At the threshold {threshold:.4g}: coverage {kept['coverage']:.2%}{right}")
