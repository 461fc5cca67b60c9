"""The report's plots, of which it draws as many as its time limit allows."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from clue_tf import plots
from clue_tf.plots.maps import MOST_POINTS, tsne
from clue_tf.report.deadline import Deadline
from clue_tf.report.mistakes import Speed
from clue_tf.runs.finished import FinishedRun

# t-SNE is timed on this many points. On 1,500, it takes about twice as long for each point.
_POINTS_TIMED = 100
_SLOWDOWN_OF_A_LARGE_MAP = 2
# One map may take this share of the time that is left, so that the mistakes' words get some too.
_SHARE_OF_A_MAP = 1 / 3
_FEWEST_POINTS = 100  # A map that had to be cut below this would show little.


class Figure(NamedTuple):
    caption: str
    source: str  # The image, as a data URL.
    wide: bool


class Figures:
    """Draws the plots that apply to a run's model.

    Attributes:
        sections: The figures for each section of the page.
        left_out: The names of the plots for which there was no time.
    """

    def __init__(self, run: FinishedRun, deadline: Deadline, speed: Speed) -> None:
        self.sections: dict[str, list[Figure]] = {"confidence": [], "inside": []}
        self.left_out: list[str] = []
        self._run, self._deadline, self._speed = run, deadline, speed
        self._add_charts()
        self._add_maps()
        self._add_alignments()

    def _add_charts(self) -> None:
        def add(section: str, name: str, plot: Callable[..., Axes], remark: str) -> None:
            self._add(section, name, partial(plot, self._run), remark)

        remark = "On the dotted line, a probability means what it says. The bars are 95% intervals."
        add("confidence", "Reliability", plots.reliability, remark)
        remark = "A higher threshold answers fewer texts, more surely."
        add("confidence", "Precision and coverage", plots.precision_coverage, remark)
        add("inside", "File size", plots.file_size, "This is where the file's bytes go.")
        if "classification_loss" in self._run.history:
            add("inside", "Losses", plots.losses, "Each is shown before its weight is applied.")

    def _add_maps(self) -> None:
        run = self._run
        timed = self._deadline.seconds_for(lambda: tsne(np.eye(_POINTS_TIMED, dtype=np.float32)))
        seconds_a_point = _SLOWDOWN_OF_A_LARGE_MAP * timed / _POINTS_TIMED

        def add(name: str, plot: Any, remark: str, points: int, seconds_each: float) -> None:
            points = min(points, MOST_POINTS)
            seconds = _SHARE_OF_A_MAP * self._deadline.seconds_left()
            if points * seconds_each > seconds:
                points = int(seconds / seconds_each)
                if points < _FEWEST_POINTS:
                    self.left_out.append(name)
                    return
                remark += f" There was time for only {points:,} points."
            self._add("inside", name, partial(plot, run, most_points=points), remark)

        remark = "The texts as the last layer sees them, by true label (t-SNE)."
        seconds_a_text = seconds_a_point + self._speed.seconds_a_text
        add("Map of texts", plots.text_vectors, remark, len(run.answers), seconds_a_text)
        if run.codes is not None:
            remark = "The numbered centroids among the texts' latent codes, by true label (t-SNE)."
            points = len(run.codes[0])
            add("Map of codes", plots.centroids_among_codes, remark, points, seconds_a_point)
        if run.centroids is not None:
            remark = "The numbered centroids among the commonest words (t-SNE)."
            points = len(run.opened[0].vocabulary)
            add("Map of words", plots.centroids_among_words, remark, points, seconds_a_point)

    def _add_alignments(self) -> None:
        if self._run.centroids is None:
            return
        by_length = sorted(self._run.texts, key=len)
        text = by_length[len(by_length) // 2]
        if self._speed.seconds_to_explain(text) >= self._deadline.seconds_left():
            self.left_out.append("Alignment")
            return
        example = self._run.opened[1].explain(text)
        if example.tokens and example.alignments is not None:
            remark = "How one text's words align to the clusters, which is not their importance."
            for layer in range(len(example.alignments)):
                draw = partial(plots.alignment, example, layer)
                self._add("inside", f"Alignment in layer {layer}", draw, remark)

    def _add(self, section: str, name: str, draw: Callable[[], Axes], remark: str) -> None:
        if not self._deadline.seconds_left():
            self.left_out.append(name)
            return
        # The browser draws the text, so it has glyphs that Matplotlib's font lacks.
        with plt.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure: Any = draw().figure
            image = BytesIO()
            figure.savefig(image, format="svg", metadata={"Date": None})
        plt.close(figure)
        source = f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
        self.sections[section].append(
            Figure(f"{name}. {remark}", source, figure.get_figwidth() > 7)
        )
