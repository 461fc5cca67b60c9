"""t-SNE maps."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances

from clue_tf.errors import ClueError
from clue_tf.plots.style import COLOURS, MARKERS, Names, axes_or_new
from clue_tf.runs.finished import FinishedRun, RunPath
from clue_tf.runtime.classifier import frequent_words, vectors_of_texts
from clue_tf.text.sequences import Floats

_MOST_POINTS = 1500
_WORDS_NAMED = 200
_FEW_CLASSES = 16


def text_vectors(run: RunPath, ax: Axes | None = None) -> Axes:
    """Up to 1,500 texts as the last layer sees them, by true label: the CluE paper's figure 4."""
    run = FinishedRun.of(run)
    rows = run.answers.sample(min(len(run.answers), _MOST_POINTS), random_state=0)
    points = _mapped(vectors_of_texts(run.opened[1], rows["text"]))
    ax = _new_map(ax, large=rows["class"].nunique() > _FEW_CLASSES)
    _draw_classes(ax, points, rows["class"].tolist(), None)
    return ax


def centroids_among_codes(run: RunPath, ax: Axes | None = None) -> Axes:
    """The centroids among texts' latent codes, by true label: the CluE paper's figure 3d."""
    run = FinishedRun.of(run)
    if run.codes is None:
        raise ClueError("Only clue-cvae and clue-cae have latent codes.")
    rows, codes = run.codes[0].head(_MOST_POINTS), run.codes[1][:_MOST_POINTS]
    points = _mapped(np.vstack([codes, _centroids(run)]))
    ax = _new_map(ax, large=rows["class"].nunique() > _FEW_CLASSES)
    _draw_classes(ax, points[: len(rows)], rows["class"].tolist(), points[len(rows) :])
    return ax


def centroids_among_words(run: RunPath, ax: Axes | None = None) -> Axes:
    """The centroids among the commonest words: the CluE paper's figure 3c.

    It names as many as fit of the 200 words that point most nearly the way of a centroid.
    """
    run = FinishedRun.of(run)
    centroids, (words, vectors) = _centroids(run), frequent_words(run.opened[1], _MOST_POINTS)
    points, ax = _mapped(np.vstack([vectors, centroids])), _new_map(ax, large=True)
    ax.scatter(
        points[: len(words), 0], points[: len(words), 1], s=7, color=COLOURS[5], linewidths=0
    )
    names = _draw_centroids(ax, points[len(words) :])
    nearest_first = pairwise_distances(vectors, centroids, "cosine").argsort(axis=0)
    named = list(dict.fromkeys(nearest_first.ravel().tolist()))[:_WORDS_NAMED]
    names.add([words[index] for index in named], points[named], size=8.5, tries=3)
    return ax


def _centroids(run: FinishedRun) -> Floats:
    if (centroids := run.opened[0].weights.get("centroids")) is None:
        raise ClueError("Only a CluE model has centroids.")
    return centroids


def _mapped(vectors: Floats) -> Floats:
    """By angle, since a centroid is an average and so is shorter than its members."""
    if len(vectors) < 2:
        return np.zeros((len(vectors), 2), np.float32)
    options = {"metric": "cosine", "init": "random", "max_iter": 500, "random_state": 0}
    return drawn_in(TSNE(perplexity=min(30, len(vectors) / 3), **options).fit_transform(vectors))


def drawn_in(points: Floats) -> Floats:
    """A point far from all others goes to the map's edge, or it would squeeze the rest together."""
    low, high = np.quantile(points, [0.02, 0.98], axis=0)
    return points.clip(low - 0.15 * (high - low), high + 0.15 * (high - low))


def _new_map(ax: Axes | None, *, large: bool) -> Axes:
    ax = axes_or_new(ax, *((12, 9) if large else (6, 5)))
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color("#cccccc")
    return ax


def _draw_centroids(ax: Axes, points: Floats) -> Names:
    ax.scatter(points[:, 0], points[:, 1], s=260, color="black", edgecolors="white", zorder=3)
    names = Names(ax)
    for number, point in enumerate(points):
        ax.text(
            point[0], point[1], str(number), color="white", ha="center", va="center", weight="bold"
        )
        names.keep_clear(point, 18)
    return names


def _draw_classes(
    ax: Axes, points: Floats, labels: Sequence[str], centroids: Floats | None
) -> None:
    """Each class is named where it is densest, which serves any number of classes as no key can."""
    classes, centres = sorted(set(labels)), []
    for number, label in enumerate(classes):
        own = points[[each == label for each in labels]]
        colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
        ax.scatter(own[:, 0], own[:, 1], 13, colour, marker=marker, alpha=0.7, linewidths=0)
        centres.append(own[np.median(pairwise_distances(own), axis=1).argmin()])
    names = Names(ax) if centroids is None else _draw_centroids(ax, centroids)
    names.add(classes, np.array(centres), 8 if len(classes) > _FEW_CLASSES else 11)
