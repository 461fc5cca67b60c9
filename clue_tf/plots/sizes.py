"""Where a model's bytes go."""

from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from clue_tf.model_file.saved_model import bytes_by_part, model_path
from clue_tf.plots.style import COLOURS, as_text, axes_or_new
from clue_tf.runs.finished import RunPath


def file_size(model: RunPath, ax: Axes | None = None) -> Axes:
    """The bytes of each part of a `.clue` file, or of the one in a run folder."""
    parts = bytes_by_part(model_path(model))
    ax = axes_or_new(ax, 6, 0.3 * len(parts) + 1)
    bars = ax.barh([as_text(part) for part in parts], list(parts.values()), color=COLOURS[0])
    ax.bar_label(bars, fmt="{:,.0f}", padding=3)
    ax.invert_yaxis()
    ax.margins(x=0.2)
    ax.locator_params("x", nbins=4)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set(xlabel=f"Bytes, {sum(parts.values()):,} in all")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
