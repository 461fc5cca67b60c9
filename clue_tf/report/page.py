"""Putting the report together."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from clue_tf.datasets.sources import short_name
from clue_tf.files import replacing
from clue_tf.metrics import MEASURES
from clue_tf.metrics.estimates import Estimate, cell_of_score
from clue_tf.metrics.sentences import further_scores
from clue_tf.pages import template
from clue_tf.report import findings
from clue_tf.report.cluster_names import named_clusters
from clue_tf.report.deadline import Deadline
from clue_tf.report.figures import Figures
from clue_tf.report.mistakes import Speed, as_json, mistakes
from clue_tf.runs import verdicts
from clue_tf.runs.finished import FinishedRun, scores_of
from clue_tf.runs.folder import replaceable
from clue_tf.tasks.abstention import never_given
from clue_tf.terminal import size

log = logging.getLogger(__name__)

_MOST_CLASSES_IN_MATRIX = 150


def write_report(path: Path, deadline: Deadline) -> Path:
    """Write report.html into the run folder `path`, and return that file.

    The tables of scores and the list of mistakes are always there. The clusters' words, the plots
    and the scores of the mistakes' words follow in that order, for as long as there is time.
    """
    run = FinishedRun(path)
    replaceable(run.path, ["report.html"])
    thresholds = findings.thresholds(run)
    suggested = findings.suggested_threshold(thresholds)
    steps, confused_with = findings.next_steps(run, suggested), findings.confused_with(run)
    counts = _counts_of_mistakes(run)

    naming, clusters = named_clusters(run) if deadline.seconds_left() else ("", [])
    log.info("Drawing the plots")
    speed = Speed(run, deadline)
    figures = Figures(run, deadline, speed)
    listed = mistakes(run, deadline, speed)
    filters = {"size": size, "never_given": never_given, "estimate": Estimate.of}
    page = template("clue_tf.report", "report.html", score=cell_of_score, **filters).render(
        run=run,
        measure=MEASURES[run.task.measure],
        name=short_name(run.config["source"]),
        verdict=findings.verdict(run),
        further_scores=[*further_scores(run.scores)],
        holdout_scores=scores_of(run.metrics, "holdout"),
        chosen_by_search=verdicts.chosen_by_search(run),
        thresholds=thresholds,
        suggested=suggested,
        steps=steps,
        confused_with=confused_with,
        figures=figures,
        naming=naming,
        clusters=clusters,
        listed=len(listed),
        explained=sum("pieces" in mistake for mistake in listed),
        data=as_json({"mistakes": listed, "sure": findings.SURE, **counts}),
    )
    with replacing(run.path / "report.html") as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return run.path / "report.html"


def _counts_of_mistakes(run: FinishedRun) -> dict[str, Any]:
    """The confusion matrix or, with several labels to a text, their misses and false alarms."""
    if run.task.is_exclusive:
        table = run.confusion()
        counts = table.to_numpy()
        # Of too many classes, the matrix keeps those with the most mistakes.
        errors = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
        kept = np.sort(np.argsort(-errors, kind="stable")[:_MOST_CLASSES_IN_MATRIX])
        table = table.iloc[kept, kept]
    else:
        table = run.misses_and_false_alarms()
    return {"labels": table.index.tolist(), "counts": table.to_numpy().tolist()}
