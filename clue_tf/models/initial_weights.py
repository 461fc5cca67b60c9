"""Where the word vectors and their clusters start."""

import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from clue_tf.errors import ClueError
from clue_tf.preparation.corpus import Corpus
from clue_tf.settings import NetworkSettings
from clue_tf.text.ngrams import word_hashes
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


def starting_words(settings: NetworkSettings, corpus: Corpus) -> NDArray[np.float32]:
    """The word table from which both a network and its autoencoder start."""
    table = initial_words(corpus.vectors(settings), settings.width, settings.seed)
    shuffle_rare_words(table, settings, corpus)
    return table


def shuffle_rare_words(table: np.ndarray, settings: NetworkSettings, corpus: Corpus) -> None:
    """Deal the rare words' random rows out again, in place and in the order of the words' hashes.

    Training hardly moves those rows, and anyone can draw them again from the seed. Dealt by id,
    they would show in which order the words first appear in the training texts.
    """
    vocabulary = corpus.vocabulary
    is_rare_and_random = np.r_[[False] * FIRST_WORD, ~corpus.vectors(settings).found]
    is_rare_and_random[vocabulary.ids_of(corpus.common_words)] = False
    ids = np.flatnonzero(is_rare_and_random[: len(table)])  # a table may lack the later words
    hashes = word_hashes(vocabulary.words[id_ - FIRST_WORD] for id_ in ids.tolist())
    table[ids[np.argsort(hashes)]] = table[ids]


def initial_centroids(
    table: NDArray[np.float32], clusters: int, method: str, seed: int
) -> NDArray[np.float32]:
    """The centres that k-means or a Gaussian mixture finds among the words."""
    words = table[FIRST_WORD:][:_WORDS_CLUSTERED]
    if len(words) < max(clusters, 2):
        raise ClueError(
            f"{len(words)} known words are too few for {clusters} clusters. "
            "Lower min_count, or ask for fewer clusters."
        )
    # With several threads the sums, and so the model, would differ from run to run.
    with threadpool_limits(1):
        if method != "gmm":
            return KMeans(clusters, random_state=seed).fit(words).cluster_centers_
        mixture = GaussianMixture(clusters, covariance_type="diag", random_state=seed)
        return mixture.fit(words.astype(np.float64)).means_.astype(np.float32)


def centres_of_codes(codes: NDArray[np.float32], clusters: int, seed: int) -> NDArray[np.float32]:
    """The centres that k-means finds among texts' codes, going by their directions."""
    means = KMeans(clusters, n_init=5, random_state=seed)
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return means.fit(normalize(codes)).cluster_centers_ * np.linalg.norm(codes, axis=1).mean()


def initial_clusters(
    table: NDArray[np.float32], clusters: int, seed: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The k-means centres of the words, and logits that give each word its nearest one."""
    centres = initial_centroids(table, clusters, "kmeans", seed)
    logits = np.zeros((len(table), clusters), np.float32)
    # Four times the odds of all the other clusters together, so that a word can still move.
    logits[np.arange(len(table)), pairwise_distances_argmin(table, centres)] = np.log(4 * clusters)
    return centres, logits
