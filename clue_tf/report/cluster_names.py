"""Naming a run's clusters by their characteristic words."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

from clue_tf.runs.finished import FinishedRun
from clue_tf.runtime.classifier import frequent_words
from clue_tf.text.tokenizer import is_word

_WORDS = 10


class Cluster(NamedTuple):
    number: int
    words: list[str]
    share: float | None = None  # of the texts
    labels: list[tuple[str, float]] | None = None  # the commonest among its texts, and their shares


def named_clusters(run: FinishedRun) -> tuple[str, list[Cluster]]:
    """How the words were chosen, and the clusters."""
    saved, model = run.opened
    if run.codes is not None:
        return "The words that most set each cluster's texts apart.", _clusters_of_texts(run)
    if "centroids" in saved.weights:
        words, vectors = frequent_words(model, 5000)
        nearest = pairwise_distances(saved.weights["centroids"], vectors, "cosine").argsort(axis=1)
        clusters = [Cluster(n, [words[i] for i in row[:_WORDS]]) for n, row in enumerate(nearest)]
        return "The common words that lie nearest to each centroid.", clusters
    clusters = [Cluster(n, words[:_WORDS]) for n, words in model.word_clusters().items()]
    return "The most frequent of the words that share each vector.", clusters


def _clusters_of_texts(run: FinishedRun) -> list[Cluster]:
    assert run.codes is not None
    (rows, codes), saved = run.codes, run.opened[0]
    nearest = pairwise_distances_argmin(codes, saved.weights["centroids"])
    holding: list[Counter[str]] = [Counter() for _ in saved.weights["centroids"]]
    for text, cluster in zip(rows["text"], nearest, strict=True):
        words = sorted({*saved.tokenizer(text)})
        holding[cluster].update(word for word in words if word[0].isalpha() and is_word(word))
    overall: Counter[str] = sum(holding, Counter())
    clusters = []
    for number, counts in enumerate(holding):
        labels = rows["class"][nearest == number].value_counts(normalize=True).head(3)
        commonest = [(str(label), share) for label, share in labels.items() if share >= 0.05]
        words = characteristic_words(counts, overall)
        clusters.append(Cluster(number, words, float(np.mean(nearest == number)), commonest))
    return clusters


def characteristic_words(own: Counter[str], overall: Counter[str]) -> list[str]:
    """Those that occur most often beyond what the cluster's size predicts, in standard errors."""
    share = own.total() / max(overall.total(), 1)

    def surprise(word: str) -> float:
        return (own[word] - share * overall[word]) / (share * overall[word] + 1) ** 0.5

    return sorted(own, key=surprise, reverse=True)[:_WORDS]
