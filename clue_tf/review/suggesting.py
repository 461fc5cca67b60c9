"""Choosing the texts that are most worth labelling."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.digests import digests
from clue_tf.errors import ClueError
from clue_tf.review.labelled_rows import ModelPath
from clue_tf.runs.overlap import texts_trained_on
from clue_tf.runtime.classifier import checked_texts, open_model, vectors_of_texts, with_cache
from clue_tf.text.sequences import Floats, Integers

# The choice is made among the least sure texts, of which it takes this many for each one wanted.
_CANDIDATES_A_CHOICE = 10


def suggest(model: ModelPath, texts: Iterable[str], count: int) -> pd.DataFrame:
    """Choose the texts that are most worth labelling, as `clue-tf suggest` does.

    They are texts that the model is unsure of, and that are unlike each other. Empty texts,
    repeats, and those that the model's run already had labels for are never chosen.

    Args:
        model: A `.clue` file or a run folder.
        texts: The texts to choose from, or a DataFrame with the model's text columns.
        count: The most texts to choose.

    Returns:
        A table with each chosen `text` and the label that the model `suggested`, the least sure
        first. Its index is each text's place in `texts`.
    """
    if count < 1:
        raise ClueError(f"The count must be at least 1, not {count}.")
    saved, classifier = open_model(Path(model))
    texts = checked_texts(texts, saved.columns)
    texts = [well_formed(text) if isinstance(text, str) else text for text in texts]
    probabilities = with_cache(classifier).predict_proba(texts)
    hashes, rows = np.unique(digests(texts), return_index=True)
    labelled = texts_trained_on(Path(model), with_holdout=True)
    is_labelled = np.isin(hashes, [] if labelled is None else labelled)
    rows = rows[(hashes != digests([""])) & ~is_labelled]
    doubts = saved.task.doubts(probabilities[rows], saved.confidence)
    order = np.argsort(-doubts, kind="stable")[: _CANDIDATES_A_CHOICE * count]
    rows = rows[order]
    if len(rows) > count:
        vectors = vectors_of_texts(classifier, [texts[row] for row in rows])
        rows = rows[unlike_each_other(vectors, doubts[order], count)]
    suggested = saved.task.answers(probabilities[rows], saved.labels, saved.confidence)
    return pd.DataFrame({"text": [texts[row] for row in rows], "suggested": suggested}, rows)


def unlike_each_other(vectors: Floats, doubts: Floats, count: int) -> Integers:
    """The most typical of each of `count` clusters, as in Zhdanov's diverse mini-batches."""
    means, vectors = KMeans(count, n_init=1, max_iter=20, random_state=0), normalize(vectors)
    # Equal vectors can leave a cluster empty. Other texts then make up the count.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = means.fit_predict(vectors, sample_weight=doubts + 1e-6)
    distances = np.square(vectors - means.cluster_centers_[clusters]).sum(axis=1)
    nearest_first = np.argsort(distances, kind="stable")
    typical = nearest_first[np.unique(clusters[nearest_first], return_index=True)[1]]
    others = np.setdiff1d(np.arange(len(vectors)), typical)
    return np.sort(np.r_[typical, others][:count])
