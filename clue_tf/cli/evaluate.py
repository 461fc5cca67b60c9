"""`clue-tf evaluate`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from clue_tf.cli import options
from clue_tf.cli.tables import print_scores, print_table
from clue_tf.errors import ClueError, listing
from clue_tf.metrics.estimates import Estimate, cell_of_score
from clue_tf.terminal import printable

if TYPE_CHECKING:
    from clue_tf.tasks.abstention import AtThreshold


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

    from clue_tf.review.labelled_rows import rows_for, warn_if_trained_on
    from clue_tf.runtime.answers import predicted
    from clue_tf.runtime.classifier import open_model
    from clue_tf.tasks.abstention import Abstention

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
        place = {name: place for place, name in enumerate(saved.labels)}
        candidates = [
            {name: float(row[place[name]]) for name in task.names(answer)}
            for row, answer in zip(probabilities, task.answers(*deciding), strict=True)
        ]
        truth, in_scope = [*map(task.names, rows.labels)], [row.in_scope for row in found]
        kept = Abstention(truth, candidates, in_scope, least=threshold).at(threshold)
    if as_json:
        print(json.dumps({**scores, **(kept or {})}, indent=2))
        return
    print_scores(task.measure, scores)
    if kept:
        _print_at_threshold(kept, len(rows))


def _print_at_threshold(scores: "AtThreshold", rows: int) -> None:
    from clue_tf.tasks.abstention import never_given

    table = [
        [
            name,
            *(f"{of['rows']:,}", f"{of['answered']:,}", f"{of['given']:,}"),
            *(cell_of_score(of, "precision"), cell_of_score(of, "recall")),
        ]
        for name, of in scores["classes_at_threshold"].items()
    ]
    print()
    print_table(["class", "rows", "answered", "given", "precision", "recall"], table, range(1, 6))
    line = (
        f"At the threshold {scores['threshold']:.4g}: coverage {Estimate.of(scores, 'coverage')}, "
        f"or {scores['answered']:,} of {rows:,} rows"
    )
    if scores["precision"] is not None:
        line += f", and {Estimate.of(scores, 'precision')} of the labels given are right"
    print(f"\n{line}")
    if missing := never_given(scores):
        print(printable(f"Never given at this threshold: {listing(missing)}"))
