"""Naming a run's clusters by their characteristic words."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

from clue_tf.clustering.naming import characteristic_terms, without_overlaps
from clue_tf.runs.finished import FinishedRun
from clue_tf.runtime.classifier import frequent_words
from clue_tf.text.sequences import Floats
from clue_tf.text.tokenizer import is_word

_WORDS = 10  # in a cluster's name
_TEXTS_COUNTED = 2000
# There is a list of stop words only for English. In any language, a word counts as one if it is in
# more than this share of the texts.
_STOP_WORD_SHARE = 0.25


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
    texts = run.answers["text"][:_TEXTS_COUNTED]
    texts_with = Counter(word for text in texts for word in {*saved.tokenizer(text)})
    most_texts = max(_STOP_WORD_SHARE * len(texts), 9)

    def telling(words: Iterable[str]) -> list[str]:
        kept = (word for word in words if _is_telling(word) and texts_with[word] <= most_texts)
        return [*islice(kept, _WORDS)]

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


def _is_telling(word: str) -> bool:
    is_letter = len(word) == 1 and word.isascii()  # Such as the end of "it's" or "don't".
    return word[0].isalpha() and is_word(word) and not (is_letter or word in ENGLISH_STOP_WORDS)
