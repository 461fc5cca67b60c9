"""Figures. Each function draws on the Matplotlib axes `ax`, or on new ones, and returns them.

A plot of a run shows its test rows or, if it has none, its holdout.
"""

from clue_tf.plots.charts import file_size, losses, precision_coverage, reliability
from clue_tf.plots.maps import centroids_among_codes, centroids_among_words, text_vectors
from clue_tf.plots.matrices import alignment, confusion

__all__ = [
    "alignment",
    "centroids_among_codes",
    "centroids_among_words",
    "confusion",
    "file_size",
    "losses",
    "precision_coverage",
    "reliability",
    "text_vectors",
]
