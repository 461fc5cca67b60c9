"""Naming a run's clusters by their characteristic words."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

from clue_tf.clustering.naming import characteristic_terms, telling_words, without_overlaps
from clue_tf.runs.finished import FinishedRun
from clue_tf.runtime.classifier import frequent_words
from clue_tf.text.sequences import Floats
from clue_tf.text.tokenizer import is_word

_WORDS = 10  # in a cluster's name
_TEXTS_COUNTED = 2000


class Cluster(NamedTuple):
    """A cluster of words, or one of texts, which also has a `share` of them and their `labels`."""

    number: int
    words: list[str]
    share: float | None = None
    labels: list[tuple[str, float]] | None = None  # The commonest, each with its share.


def named_clusters(run: FinishedRun) -> tuple[str, list[Cluster]]:
    """A sentence on how the words were chosen, and the clusters."""
    saved, model = run.opened
    if run.codes is not None and run.centroids is not None:
        clusters = _clusters_of_texts(*run.codes, run.centroids)
        return "The words that most set each cluster's texts apart.", clusters
    texts = run.answers["text"][:_TEXTS_COUNTED].tolist()
    usable = set(telling_words(filter(is_word, saved.vocabulary.spelled), texts))

    def telling(words: Iterable[str]) -> list[str]:
        return [*islice(filter(usable.__contains__, words), _WORDS)]

    if run.centroids is not None:
        words, vectors = frequent_words(model, 5000)
        nearest = pairwise_distances(run.centroids, vectors, "cosine").argsort(axis=1)
        clusters = [Cluster(n, telling(words[i] for i in row)) for n, row in enumerate(nearest)]
        return "The common words that lie nearest to each centroid.", clusters
    clusters = [Cluster(n, telling(words)) for n, words in model.word_clusters().items()]
    named = [cluster for cluster in clusters if cluster.words]
    return "The most frequent of the words that share each vector.", named


def _clusters_of_texts(rows: Any, codes: Floats, centroids: Floats) -> list[Cluster]:
    nearest = pairwise_distances_argmin(codes, centroids)
    terms = characteristic_terms(rows["text"].tolist(), nearest, len(centroids))
    clusters = []
    for number, own in enumerate(terms):
        labels = rows["class"][nearest == number].value_counts(normalize=True).head(3)
        commonest = [(str(label), share) for label, share in labels.items() if share >= 0.05]
        words = without_overlaps(own, _WORDS)
        clusters.append(Cluster(number, words, float(np.mean(nearest == number)), commonest))
    return clusters
