"""Where the word vectors and the centroids start."""

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from clue_tf.errors import ClueError
from clue_tf.text.vectors import WordVectors
from clue_tf.text.vocabulary import FIRST_WORD

_RANDOM_DEVIATION = 0.1
_WORDS_CLUSTERED = 20_000  # the most frequent; more take longer and hardly move the centres


def initial_words(vectors: WordVectors, width: int, seed: int) -> NDArray[np.float32]:
    """The word table: pretrained rows where there are any, else small random ones."""
    shape = (FIRST_WORD + len(vectors.matrix), width)
    table = np.random.default_rng(seed).standard_normal(shape, np.float32)
    table *= _RANDOM_DEVIATION
    np.copyto(table[FIRST_WORD:], vectors.matrix[:, :width], where=vectors.found[:, None])
    return table


def initial_centroids(
    table: NDArray[np.float32], clusters: int, method: str, seed: int
) -> NDArray[np.float32]:
    """The centres that k-means or a Gaussian mixture finds among the words."""
    words = table[FIRST_WORD:][:_WORDS_CLUSTERED]
    if len(words) < max(clusters, 2):
        raise ClueError(
            f"{len(words)} known words are too few for {clusters} clusters. "
            "Lower min_count or num_clusters."
        )
    # With several threads the sums, and so the model, would differ from run to run.
    with threadpool_limits(1):
        if method == "kmeans":
            return KMeans(clusters, random_state=seed).fit(words).cluster_centers_
        mixture = GaussianMixture(clusters, covariance_type="diag", random_state=seed)
        return mixture.fit(words.astype(np.float64)).means_.astype(np.float32)
