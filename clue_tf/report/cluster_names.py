"""Naming a run's clusters by their characteristic words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

from clue_tf.runs.finished import FinishedRun
from clue_tf.runtime.classifier import frequent_words
from clue_tf.text.sequences import Floats
from clue_tf.text.tokenizer import UNSPACED, is_word

_WORDS = 10  # in a cluster's name
_TEXTS_COUNTED = 2000
# There is a list of stop words only for English. In any language, a word counts as one if it is in
# more than this share of the texts.
_STOP_WORD_SHARE = 0.25
_UNSPACED = regex.compile(UNSPACED)
_RUN_LENGTHS = (2, 3, 4)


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
        clusters = _clusters_of_texts(run, *run.codes, run.centroids)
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


def _clusters_of_texts(
    run: FinishedRun, rows: Any, codes: Floats, centroids: Floats
) -> list[Cluster]:
    nearest = pairwise_distances_argmin(codes, centroids)
    holding: list[Counter[str]] = [Counter() for _ in centroids]
    for text, cluster in zip(rows["text"], nearest, strict=True):
        holding[cluster].update(sorted(set(words_of(run.opened[0].tokenizer(text)))))
    overall: Counter[str] = sum(holding, Counter())
    clusters = []
    for number, counts in enumerate(holding):
        labels = rows["class"][nearest == number].value_counts(normalize=True).head(3)
        commonest = [(str(label), share) for label, share in labels.items() if share >= 0.05]
        words = characteristic_words(counts, overall)
        clusters.append(Cluster(number, words, float(np.mean(nearest == number)), commonest))
    return clusters


def characteristic_words(own: Counter[str], overall: Counter[str]) -> list[str]:
    """The words whose counts most exceed what the cluster's size predicts, in standard errors."""
    share = own.total() / max(overall.total(), 1)

    def surprise(word: str) -> float:
        return (own[word] - share * overall[word]) / (share * overall[word] + 1) ** 0.5

    chosen: list[str] = []
    for word in sorted(own, key=lambda word: (surprise(word), len(word)), reverse=True):
        # Runs of characters overlap, and would fill the name with pieces of one word.
        if not (_UNSPACED.match(word) and any(word in other or other in word for other in chosen)):
            chosen.append(word)
        if len(chosen) == _WORDS:
            break
    return chosen


def words_of(tokens: list[str]) -> Iterator[str]:
    """A script without spaces has a token for each character, so short runs stand for its words."""
    for is_unspaced, group in groupby(tokens, lambda token: bool(_UNSPACED.match(token))):
        run = list(group)
        if is_unspaced:
            for length in _RUN_LENGTHS:
                yield from ("".join(run[at : at + length]) for at in range(len(run) - length + 1))
        else:
            yield from filter(_is_telling, run)


def _is_telling(word: str) -> bool:
    is_letter = len(word) == 1 and word.isascii()  # Such as the end of "it's" or "don't".
    return word[0].isalpha() and is_word(word) and not (is_letter or word in ENGLISH_STOP_WORDS)
