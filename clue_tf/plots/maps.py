"""t-SNE maps."""

import numpy as np
from matplotlib.axes import Axes
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances

from clue_tf.errors import ClueError
from clue_tf.plots.style import COLOURS, MARKERS, Names, axes_or_new
from clue_tf.runs.finished import Run, RunLike, run_of
from clue_tf.runtime.classifier import frequent_words, vectors_of_texts
from clue_tf.text.sequences import Floats

MOST_POINTS = 1500
_WORDS_NAMED = 200
_FEW_CLASSES = 16


def text_vectors(run: RunLike, ax: Axes | None = None, *, most_points: int = MOST_POINTS) -> Axes:
    """Map the texts as the last layer sees them, by true label, with t-SNE.

    This is the CluE paper's figure 4.

    Args:
        run: A run folder, or a model from `clue_tf.from_keras`.
        ax: The axes to draw on. By default, those of a new figure.
        most_points: The most texts to draw. Fewer are quicker.

    Returns:
        The axes.
    """
    run = run_of(run)
    rows = run.answers.sample(min(len(run.answers), most_points), random_state=0)
    points = tsne(vectors_of_texts(run.opened[1], [run.texts[row] for row in rows.index]))
    return _draw_classes(ax, points, rows["class"].tolist(), None)


def centroids_among_codes(
    run: RunLike, ax: Axes | None = None, *, most_points: int = MOST_POINTS
) -> Axes:
    """Map CluE's centroids among the texts' latent codes, by true label, with t-SNE.

    This is the CluE paper's figure 3d.

    Args:
        run: A run folder, or a model from `clue_tf.from_keras`.
        ax: The axes to draw on. By default, those of a new figure.
        most_points: The most texts to draw. Fewer are quicker.

    Returns:
        The axes.

    Raises:
        ClueError: The model has no autoencoder.
    """
    run = run_of(run)
    if run.codes is None:
        raise ClueError("Only clue-cvae and clue-cae have latent codes.")
    rows, codes = run.codes[0].head(most_points), run.codes[1][:most_points]
    points = tsne(np.vstack([codes, _centroids(run)]))
    return _draw_classes(ax, points[: len(rows)], rows["class"].tolist(), points[len(rows) :])


def centroids_among_words(
    run: RunLike, ax: Axes | None = None, *, most_points: int = MOST_POINTS
) -> Axes:
    """Map CluE's centroids among the commonest words, with t-SNE.

    Of the 200 words that are nearest to a centroid by angle, it names as many as fit. This is the
    CluE paper's figure 3c.

    Args:
        run: A run folder, or a model from `clue_tf.from_keras`.
        ax: The axes to draw on. By default, those of a new figure.
        most_points: The most words to draw. Fewer are quicker.

    Returns:
        The axes.

    Raises:
        ClueError: The model is not a CluE model.
    """
    run = run_of(run)
    centroids = _centroids(run)
    words, vectors = frequent_words(run.opened[1], most_points)
    points = tsne(np.vstack([vectors, centroids]))
    ax = _new_map(ax, large=True)
    x, y = points[: len(words)].T
    ax.scatter(x, y, s=7, color=COLOURS[5], linewidths=0)
    names = _draw_centroids(ax, points[len(words) :])
    nearest_first = pairwise_distances(vectors, centroids, "cosine").argsort(axis=0)
    named = list(dict.fromkeys(nearest_first.ravel().tolist()))[:_WORDS_NAMED]
    names.add([words[index] for index in named], points[named], size=8.5, tries=3)
    return ax


def _centroids(run: Run) -> Floats:
    if run.centroids is None:
        raise ClueError("Only a CluE model has centroids.")
    return run.centroids


def tsne(vectors: Floats) -> Floats:
    """Place the vectors in a plane.

    It compares them by angle, since a centroid is an average and so is shorter than its members.
    """
    if len(vectors) < 2:
        return np.zeros((len(vectors), 2), np.float32)
    options = {"metric": "cosine", "init": "random", "max_iter": 500, "random_state": 0}
    return drawn_in(TSNE(perplexity=min(30, len(vectors) / 3), **options).fit_transform(vectors))


def drawn_in(points: Floats) -> Floats:
    """Move far outliers to the map's edge, or they would squeeze the other points together."""
    low, high = np.quantile(points, [0.02, 0.98], axis=0)
    return points.clip(low - 0.15 * (high - low), high + 0.15 * (high - low))


def _new_map(ax: Axes | None, *, large: bool) -> Axes:
    ax = axes_or_new(ax, 12, 9) if large else axes_or_new(ax, 6, 5)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color("#cccccc")
    return ax


def _draw_centroids(ax: Axes, points: Floats) -> Names:
    ax.scatter(points[:, 0], points[:, 1], s=260, color="black", edgecolors="white", zorder=3)
    names = Names(ax)
    for number, (x, y) in enumerate(points):
        ax.text(x, y, str(number), color="white", ha="center", va="center", weight="bold")
        names.keep_clear(points[number], 18)
    return names


def _draw_classes(
    ax: Axes | None, points: Floats, labels: list[str], centroids: Floats | None
) -> Axes:
    """Name each class where its points are densest, since a legend cannot hold many classes."""
    classes, centres = sorted(set(labels)), []
    ax = _new_map(ax, large=len(classes) > _FEW_CLASSES)
    for number, label in enumerate(classes):
        own = points[[each == label for each in labels]]
        colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
        ax.scatter(own[:, 0], own[:, 1], 13, colour, marker=marker, alpha=0.7, linewidths=0)
        centres.append(own[np.median(pairwise_distances(own), axis=1).argmin()])
    names = Names(ax) if centroids is None else _draw_centroids(ax, centroids)
    names.add(classes, np.array(centres), 8 if len(classes) > _FEW_CLASSES else 11)
    return ax
