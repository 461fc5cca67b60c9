"""A trained word table stored as Chen and Gimpel's mixture, so that it fits in `max_size`.

The commonest words keep their own vectors, and the others point to clusters that k-means finds.
"""

import warnings
from bisect import bisect_right

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.methods.budget import MANIFEST_SLACK, too_small
from clue_tf.methods.rare_words import PublicWords, shareable
from clue_tf.model_file.encodings import ENCODINGS
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.text.sequences import UNKNOWN, Floats, Integers
from clue_tf.text.vocabulary import FIRST_WORD, Vocabulary

_PATH_SHARE = 0.25  # of the file
_CLUSTERS_SHARE, _WORDS_SHARE = 0.15, 0.3  # of the table, whose rest is own vectors
_BITS, _MOST_CLUSTERS, _FEWEST_VECTORS = 6, 1023, 32
_WORD_AXES = {"words": 0}


def with_cluster_table(
    saved: SavedModel, public: PublicWords, config: Config, confidence_bytes: int
) -> SavedModel:
    """`saved` has its most useful words first, and the result is `shareable`."""
    assert config.max_size
    table, words = saved.parts[0].weights["words"], saved.vocabulary.words
    share = 1 - _PATH_SHARE * config.linear_path
    reserved = 4 * MANIFEST_SLACK + confidence_bytes
    room = int(share * config.max_size) - reserved
    whole = shareable(saved, public, _WORD_AXES)
    if whole.size() <= room:
        return whole
    others = {name: array for name, array in saved.parts[0].weights.items() if name != "words"}
    fixed = (
        whole.with_first_part(weights=others, vocabulary=Vocabulary([])).size()
        + 16 * table.shape[1]
    )
    a_vector = -(-table.shape[1] * _BITS // 8)
    if room - fixed < (least := _FEWEST_VECTORS * (a_vector + 16)):
        raise too_small(config, int((fixed + least + reserved) / share) + 2)
    room -= fixed

    def spelling_and_pointers(count: int) -> int:
        spelling = ENCODINGS["words"].encode(public.entries(words[:count]))
        return len(spelling) + (count + FIRST_WORD) * 10 // 8

    counts = range(1, len(words) + 1)
    known = max(bisect_right(counts, _WORDS_SHARE * room, key=spelling_and_pointers), 1)
    clusters = min(int(_CLUSTERS_SHARE * room) // a_vector, _MOST_CLUSTERS)
    own = min((room - spelling_and_pointers(known)) // a_vector - clusters - 1, known - 1)
    kept = shareable(saved, public, _WORD_AXES, known)
    own_vectors, shared = np.split(kept.parts[0].weights["words"][FIRST_WORD:], [own])
    centres, pointers = _clustered(shared, clusters, config.seed)
    mixture = {
        "words.own": own_vectors,
        # Unknown words have the last cluster to themselves.
        "words.clusters": np.vstack([centres, table[UNKNOWN]]),
        "words.pointers": np.r_[[len(centres)] * FIRST_WORD, pointers],
    }
    rounded = [name for name in ("words.own", "words.clusters") if len(mixture[name])]
    return kept.with_first_part(
        architecture=saved.parts[0].architecture | {"embedding": "me"},
        weights=others | mixture,
        encodings=saved.parts[0].encodings | dict.fromkeys(rounded, f"columns{_BITS}"),
    )


def _clustered(vectors: Floats, count: int, seed: int) -> tuple[Floats, Integers]:
    means = KMeans(min(count, len(vectors)), init="random", n_init=1, max_iter=8, random_state=seed)
    frequencies = 1 / (500 + np.arange(len(vectors)))  # about as Zipf's law has them
    # With several threads the sums, and so the model, would differ from run to run.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        means.fit(vectors, sample_weight=frequencies)
    return means.cluster_centers_.astype(np.float32), means.labels_
