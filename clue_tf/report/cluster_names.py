"""Naming a run's clusters by their characteristic words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

from clue_tf.runs.finished import FinishedRun
from clue_tf.runtime.classifier import frequent_words
from clue_tf.text.tokenizer import UNSPACED, is_word

_WORDS, _TEXTS_COUNTED, _USUAL_SHARE = 10, 2000, 0.25
_UNSPACED, _RUNS = regex.compile(UNSPACED), (2, 3, 4)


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
    texts = run.answers["text"][:_TEXTS_COUNTED]
    holding = Counter(word for text in texts for word in {*saved.tokenizer(text)})
    # Other languages have no list of stop words here, but theirs are in a large share of texts.
    usual = {word for word, count in holding.items() if count > max(_USUAL_SHARE * len(texts), 9)}

    def telling(words: Iterable[str]) -> list[str]:
        return [
            *islice((word for word in words if _is_telling(word) and word not in usual), _WORDS)
        ]

    if "centroids" in saved.parts[0].weights:
        words, vectors = frequent_words(model, 5000)
        nearest = pairwise_distances(
            saved.parts[0].weights["centroids"], vectors, "cosine"
        ).argsort(axis=1)
        clusters = [Cluster(n, telling(words[i] for i in row)) for n, row in enumerate(nearest)]
        return "The common words that lie nearest to each centroid.", clusters
    clusters = [
        Cluster(n, own) for n, each in model.word_clusters().items() if (own := telling(each))
    ]
    return "The most frequent of the words that share each vector.", clusters


def _clusters_of_texts(run: FinishedRun) -> list[Cluster]:
    assert run.codes is not None
    (rows, codes), saved = run.codes, run.opened[0]
    nearest = pairwise_distances_argmin(codes, saved.parts[0].weights["centroids"])
    holding: list[Counter[str]] = [Counter() for _ in saved.parts[0].weights["centroids"]]
    for text, cluster in zip(rows["text"], nearest, strict=True):
        holding[cluster].update(sorted(set(words_of(saved.tokenizer(text)))))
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

    chosen: list[str] = []
    for word in sorted(own, key=lambda word: (surprise(word), len(word)), reverse=True):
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
            yield from ("".join(run[at : at + n]) for n in _RUNS for at in range(len(run) - n + 1))
        else:
            yield from filter(_is_telling, run)


def _is_telling(word: str) -> bool:
    is_letter = len(word) == 1 and word.isascii()  # as is left of it's and don't
    return word[0].isalpha() and is_word(word) and not (is_letter or word in ENGLISH_STOP_WORDS)
