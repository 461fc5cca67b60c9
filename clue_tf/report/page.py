"""Putting the report together."""

import logging
import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes

from clue_tf import plots
from clue_tf.datasets.sources import short_name
from clue_tf.files import replacing
from clue_tf.metrics import MEASURES
from clue_tf.metrics.estimates import Estimate, cell_of_score
from clue_tf.report import findings
from clue_tf.report.cluster_names import named_clusters
from clue_tf.report.mistakes import as_json, mistakes
from clue_tf.runs import verdicts
from clue_tf.runs.finished import FinishedRun, scores_of
from clue_tf.runs.folder import replaceable
from clue_tf.tasks.abstention import never_given
from clue_tf.terminal import size

log = logging.getLogger(__name__)

_MOST_CLASSES_IN_MATRIX = 150


class Figure(NamedTuple):
    caption: str
    source: str
    wide: bool


def write_report(path: Path, seconds_for_words: float | None) -> Path:
    run = FinishedRun(path)
    replaceable(run.path, ["report.html"])
    listed, (naming, clusters) = mistakes(run, seconds_for_words), named_clusters(run)
    log.info("Drawing the plots")
    loader = PackageLoader("clue_tf.report", "assets")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"percent": "{:.1%}".format, "count": "{:,}".format, "size": size}
    templates.filters |= {"estimate": Estimate.of, "score": cell_of_score}
    templates.filters |= {"never_given": never_given}
    thresholds = findings.thresholds(run)
    suggested = findings.suggested_threshold(thresholds)
    page = templates.get_template("report.html").render(
        run=run,
        measure=MEASURES[run.task.measure],
        name=short_name(run.config["source"]),
        verdict=findings.verdict(run),
        holdout_scores=scores_of(run.metrics, "holdout"),
        chosen_by_search=verdicts.chosen_by_search(run),
        thresholds=thresholds,
        suggested=suggested,
        steps=findings.next_steps(run, suggested),
        confused_with=findings.confused_with(run),
        figures=_figures(run),
        naming=naming,
        clusters=clusters,
        wrong=int((~run.decisions["right"]).sum()),
        listed=len(listed),
        explained=sum("scores" in mistake for mistake in listed),
        data=as_json(
            {
                "mistakes": listed,
                "sure": findings.SURE,
                **(_matrix(run.confusion()) if run.task.is_exclusive else _by_label(run)),
            }
        ),
    )
    with replacing(run.path / "report.html") as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return run.path / "report.html"


def _matrix(confusion: pd.DataFrame) -> dict[str, Any]:
    """Of too many classes, those with the most mistakes."""
    counts = confusion.to_numpy()
    errors = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    kept = np.sort(np.argsort(-errors, kind="stable")[:_MOST_CLASSES_IN_MATRIX])
    return {"labels": confusion.index[kept].tolist(), "counts": counts[kept][:, kept].tolist()}


def _by_label(run: FinishedRun) -> dict[str, Any]:
    table = run.misses_and_false_alarms()
    return {"labels": table.index.tolist(), "counts": table.to_numpy().tolist()}


def _figures(run: FinishedRun) -> dict[str, list[Figure]]:
    """Those that the run's model has, by section."""
    saved, model = run.opened
    sections: dict[str, list[Figure]] = {"confidence": [], "inside": []}

    def add(section: str, caption: str, draw: Callable[[FinishedRun], Axes]) -> None:
        # The browser draws the text, so it has glyphs that Matplotlib's font lacks.
        with plt.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure: Any = draw(run).figure
            figure.savefig(image := BytesIO(), format="svg", metadata={"Date": None})
        plt.close(figure)
        source = f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
        sections[section].append(Figure(caption, source, figure.get_figwidth() > 7))

    caption = "On the dotted line, a probability means what it says. The bars are 95% intervals."
    add("confidence", caption, plots.reliability)
    add(
        "confidence",
        "A higher threshold answers fewer texts, more surely.",
        plots.precision_coverage,
    )
    add("inside", "Texts as the last layer sees them, by true label (t-SNE).", plots.text_vectors)
    if run.codes is not None:
        caption = "The numbered centroids among the texts' latent codes, by true label (t-SNE)."
        add("inside", caption, plots.centroids_among_codes)
    if "centroids" in saved.weights:
        caption = "The numbered centroids among the commonest words (t-SNE)."
        add("inside", caption, plots.centroids_among_words)
        by_length = sorted(run.answers["text"], key=len)
        example = model.explain(by_length[len(by_length) // 2])
        for layer in range(saved.architecture["num_layers"] if example.tokens else 0):
            caption = "How one text's words align to the centroids: not their importance or topic."
            add("inside", caption, partial(lambda n, _: plots.alignment(example, n), layer))
    if "classification_loss" in run.history:
        add("inside", "The losses in training, each before its weight is applied.", plots.losses)
    add("inside", "Where the file's bytes go.", plots.file_size)
    return sections
