"""`clue-tf evaluate`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from clue_tf.cli import options
from clue_tf.cli.tables import headline, print_classes, print_table
from clue_tf.comparison import is_beyond_chance
from clue_tf.errors import ClueError, listing
from clue_tf.metrics import MEASURES
from clue_tf.metrics.estimates import Estimate, cell_of_score
from clue_tf.metrics.sentences import further_scores
from clue_tf.terminal import printable

if TYPE_CHECKING:
    from clue_tf.review.comparing import Comparison
    from clue_tf.tasks.abstention import AtThreshold

_OTHER_SCORES = {
    "macro_f1": "Macro F1",
    "precision_at_1": "precision at 1",
    "precision_at_5": "precision at 5",
    "calibration_error": "calibration error",
}
_FLIPS_SHOWN = 20
_CHARACTERS_SHOWN = 70


@options.with_reading(
    options.TEXT_FLAGS | options.MODEL_LABEL_FLAGS | {"id_column": options.IdColumn}
)
def evaluate(
    model: options.Model,
    source: options.Source,
    against: Annotated[
        Path | None, Option(metavar="MODEL", help="Another model to compare it with, row by row.")
    ] = None,
    threshold: options.Threshold = None,
    min_precision: options.MinPrecision = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    *,
    reading: options.Settings,
) -> None:
    """Score a model on a labelled file, or on a data set's test split."""
    import numpy as np

    from clue_tf.review.labelled_rows import rows_for, warn_if_trained_on
    from clue_tf.runtime.answers import predicted
    from clue_tf.runtime.classifier import open_model
    from clue_tf.tasks.out_of_scope import evaluated

    if against:
        from clue_tf.review.comparing import compare

        if threshold is not None or min_precision is not None:
            raise ClueError("--against compares every answer, so it takes no threshold.")
        comparison = compare(model, against, source, **reading)
        if as_json:
            print(json.dumps(_as_record(comparison), indent=2))
        else:
            _print_comparison(comparison)
        return
    saved, classifier = open_model(model)
    threshold = options.chosen_threshold(saved.confidence, threshold, min_precision)
    rows = rows_for(saved, source, reading)
    warn_if_trained_on(model, rows)
    task, found = saved.task, predicted(classifier, rows.texts)
    probabilities = np.array([row.probabilities for row in found])
    deciding = probabilities, saved.labels, saved.confidence.at(threshold)
    in_scope, kept = [row.in_scope for row in found], None
    # With a threshold, the model has also flagged a row if it abstains on it.
    is_flagged = ~np.array(in_scope)
    if threshold is not None:
        candidates = task.candidates(*deciding)
        kept = task.abstention(rows.labels, candidates, in_scope, threshold).at(threshold)
        is_flagged |= [not task.given(own, threshold) for own in candidates]
    scores, _ = evaluated(task, rows.labels, deciding, rows.columns.out_of_scope_label, is_flagged)
    if as_json:
        print(json.dumps({**scores, **(kept or {})}, indent=2))
        return
    print_classes(scores["classes"])
    print(f"\n{headline('', task.measure, scores)}")
    others = [key for key in _OTHER_SCORES if key in scores]
    print(", ".join(f"{_OTHER_SCORES[key]} {Estimate.of(scores, key)}" for key in others))
    for sentence in further_scores(scores):
        print(sentence)
    if kept:
        _print_at_threshold(kept, len(rows))


def _print_at_threshold(scores: "AtThreshold", rows: int) -> None:
    from clue_tf.tasks.abstention import never_given

    table = []
    for name, each in scores["classes_at_threshold"].items():
        counts = f"{each['rows']:,}", f"{each['answered']:,}", f"{each['given']:,}"
        shares = cell_of_score(each, "precision"), cell_of_score(each, "recall")
        table.append([name, *counts, *shares])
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


def _print_comparison(found: "Comparison") -> None:
    by_class: Any = found.classes.to_dict("records")
    classes = []
    for each in by_class:
        ours, theirs = Estimate.of(each, "f1"), Estimate.of(each, "other_f1")
        change = ours.less(theirs).points("+")
        classes.append([each["label"], f"{each['rows']:,}", str(ours), str(theirs), change])
    print_table(["class", "rows", "F1", "the other's", "change"], classes, range(1, 5))
    _print_flipped(found.flipped)

    ours = Estimate(found.score, *found.score_interval)
    theirs = Estimate(found.other_score, *found.other_score_interval)
    lead = Estimate(found.score - found.other_score, *found.interval)
    verdict = "That may be chance"
    if is_beyond_chance(lead.low, lead.high):
        verdict = "It is better" if lead.low > 0 else "It is worse"
    print(
        f"On {found.rows:,} rows, its {MEASURES[found.measure]} is {ours} and the other's "
        f"{theirs}: {lead.points('+')} points ({lead.interval('+')}). {verdict}."
    )


def _print_flipped(flipped: Any) -> None:
    """Show some of the rows on which two models' answers differ, and count them all."""
    from clue_tf.spreadsheets import cell_of

    if len(flipped):
        print()
        shown = flipped.groupby("outcome", sort=False).head(_FLIPS_SHOWN // 2)[:_FLIPS_SHOWN]
        shown = shown.assign(text=[" ".join(x.split())[:_CHARACTERS_SHOWN] for x in shown["text"]])
        rows = ([*map(cell_of, row)] for row in shown.itertuples(index=False))
        print_table(["id", "text", "label", "answer", "the other's", "outcome"], rows, range(0))
    counts = flipped["outcome"].value_counts()
    print(
        f"\n{len(flipped):,} answers differ: {counts.get('better', 0):,} are better and "
        f"{counts.get('worse', 0):,} worse. --json lists them all."
    )


def _as_record(found: "Comparison") -> dict[str, Any]:
    tables = {name: getattr(found, name).to_dict("records") for name in ("classes", "flipped")}
    return found._asdict() | {"difference": found.score - found.other_score} | tables
