"""CluE's clusters of texts: what they come to hold."""

import logging
from typing import Any

import numpy as np
from keras import ops
from scipy.spatial.distance import pdist
from sklearn.metrics import normalized_mutual_info_score

from clue_tf.clustering.naming import characteristic_terms, without_overlaps
from clue_tf.linear.fitting import cross_entropy, minimised
from clue_tf.models.clue import CluE
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.recorder import Recorder
from clue_tf.tasks import SINGLE_LABEL
from clue_tf.text.sequences import PADDING, Floats, Integers, Sequences
from clue_tf.text.tfidf import TfIdf

log = logging.getLogger(__name__)

_CODES_KEPT = 4000
_TEXTS_COUNTED = 20_000
_SHRINKAGE = 0.1
_PENALTY = 10.0
_ITERATIONS = 20
_TEXTS_FOR_NAMES = 2400
_WORDS_IN_A_NAME = 3
_USUAL_NAME = 30  # characters, which the row of a heatmap has room for
_LONGEST_NAME = 50


def assignments(network: CluE, texts: Sequences, tfidf: TfIdf) -> Floats:
    """Equation 2 for each text: (texts, clusters)."""
    assert network.autoencoder is not None
    assign, centroids = network.autoencoder.assign, network.centroids.centroids.numpy()
    parts = (assign([part, centroids]) for part in network.autoencoder.codes(texts, tfidf))
    return np.vstack([ops.convert_to_numpy(part) for part in parts])


def typical_clusters(network: CluE, corpus: Corpus, texts: Sequences, ids: Sequences) -> Floats:
    """For each id, how often the texts of each cluster have it, as shares of 1.

    `texts` are word ids, and `ids` are the same texts as words or as an encoder's pieces. A
    cluster's size plays no part, so a word such as "the" has equal shares. Padding has none.
    """
    rows = np.random.default_rng(0).permutation(len(texts))[:_TEXTS_COUNTED]
    nearest = assignments(network, texts[rows], corpus.tfidf).argmax(axis=1)
    clusters = network.spec.num_clusters
    counts = np.zeros((ids.ids.max(initial=0) + 1, clusters), np.float32)
    np.add.at(counts, (ids[rows].end_to_end(), nearest.repeat(ids.lengths[rows])), 1)
    sizes = np.maximum(counts.sum(axis=0), 1)
    # One more sighting, spread over all clusters, keeps a rare word from seeming certain.
    rates = counts * (sizes.mean() / sizes) + 1 / clusters
    rates[PADDING] = 0
    return rates / np.maximum(rates.sum(axis=1, keepdims=True), 1)


def alignment_kernel(states: Floats, typical: Floats) -> Floats:
    """The matrix under which each token's state aligns to its typical clusters, as it best can."""
    # The states vary far more in some directions than in others, which would slow L-BFGS down.
    variances, directions = np.linalg.eigh(states.T @ states / len(states))
    whitening = directions / np.sqrt(variances + _SHRINKAGE * variances.mean())
    white = states @ whitening

    def objective(kernel: Floats) -> tuple[float, Floats]:
        loss, slopes = cross_entropy(white @ kernel, typical, None, SINGLE_LABEL)
        penalty = _PENALTY / 2 * float(np.square(kernel).sum())
        return loss + penalty, white.T @ slopes + _PENALTY * kernel

    start = np.zeros((states.shape[1], typical.shape[1]), np.float32)
    return whitening @ minimised(objective, start, _ITERATIONS)


def cluster_names(network: CluE, corpus: Corpus) -> list[str]:
    """Each has the label of most of its texts, if there is one, and the words that set them apart.

    They go into the model file, so they have only words that it may spell out.
    """
    rows = corpus.labelled
    rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:_TEXTS_FOR_NAMES])
    nearest = assignments(network, corpus.word_ids(rows.tokens), corpus.tfidf).argmax(axis=1)
    common, names = set(corpus.common_words), []
    terms = characteristic_terms(rows.rows.texts, nearest, network.spec.num_clusters)
    for number, own in enumerate(terms):
        words = without_overlaps(filter(common.__contains__, own), _WORDS_IN_A_NAME)
        labels = rows.indicators[np.flatnonzero(nearest == number)].sum(axis=0)
        label = corpus.labels[labels.argmax()] if 2 * labels.max() > sum(nearest == number) else ""
        names.append(_name(label, words))
    return names


def _name(label: str, words: list[str]) -> str:
    name = ": ".join(filter(None, (label, ", ".join(words))))
    if len(name) > _USUAL_NAME and len(words) > 1:
        return _name(label, words[:-1])
    return name[:_LONGEST_NAME]


def record_clusters(network: CluE, corpus: Corpus, recorder: Recorder) -> dict[str, Any]:
    """Return the report on each split, and keep some codes of the last for the plots."""
    assert network.autoencoder is not None
    reports, centroids = {}, network.centroids.centroids.numpy()
    for split, examples in (("holdout", corpus.holdout), ("test", corpus.test)):
        if examples:
            texts = corpus.word_ids(examples.tokens)
            assignment = assignments(network, texts, corpus.tfidf)
            groups = corpus.task.strata(examples.targets)
            reports[f"{split}_clusters"] = cluster_report(assignment, centroids, groups)
    warn_of_collapse(reports["holdout_clusters"], len(corpus.holdout))
    kept = np.random.default_rng(0).permutation(len(texts))[:_CODES_KEPT]
    codes = np.vstack([*network.autoencoder.codes(texts[kept], corpus.tfidf)])
    recorder.write_arrays("codes.npz", rows=kept, codes=codes.astype(np.float16))
    return reports


def cluster_report(assignment: Floats, centroids: Floats, labels: Integers) -> dict[str, Any]:
    nearest, clusters = assignment.argmax(axis=1), len(centroids)
    distances = pdist(centroids) if clusters > 1 else np.zeros(1)
    return {
        "peak": float(assignment.max(axis=1).mean()),
        "usage": (np.bincount(nearest, minlength=clusters) / len(nearest)).tolist(),
        "least_distance": float(distances.min()),
        "mean_distance": float(distances.mean()),
        "label_nmi": float(normalized_mutual_info_score(labels, nearest)),
    }


def warn_of_collapse(report: dict[str, Any], texts: int) -> None:
    clusters, empty = len(report["usage"]), report["usage"].count(0)
    signs = {
        "the assignments are nearly uniform": report["peak"] < 0.1 + 0.9 / clusters,
        # Among few texts, a small cluster may be empty by chance.
        f"{empty} of {clusters} are empty": empty and texts >= 20 * clusters,
        "two centroids nearly coincide": report["least_distance"] <= 0.1 * report["mean_distance"],
    }
    if clusters > 1 and (seen := [sign for sign, shown in signs.items() if shown]):
        log.warning("The clusters have collapsed: %s. The classifier still works.", "; ".join(seen))
