"""CluE's clusters of texts: what they come to hold."""

import logging
from typing import Any

import numpy as np
from keras import ops
from scipy.spatial.distance import pdist
from sklearn.metrics import normalized_mutual_info_score

from clue_tf.models.clue import CluE
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.recorder import Recorder
from clue_tf.text.sequences import Floats, Integers, Sequences
from clue_tf.text.tfidf import TfIdf

log = logging.getLogger(__name__)

_CODES_KEPT = 4000


def assignments(network: CluE, texts: Sequences, tfidf: TfIdf) -> Floats:
    """Equation 2 for each text: (texts, clusters)."""
    assert network.autoencoder is not None
    assign, centroids = network.autoencoder.assign, network.centroids.centroids.numpy()
    parts = (assign([part, centroids]) for part in network.autoencoder.codes(texts, tfidf))
    return np.vstack([ops.convert_to_numpy(part) for part in parts])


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
