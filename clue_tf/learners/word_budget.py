"""Keeping a network's word table within `max_size`: by fewer words, or by clusters of words."""

import math
import warnings
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from clue_tf.errors import too_small
from clue_tf.learners.learner import MANIFEST_SLACK
from clue_tf.learners.rare_words import PublicWords, shareable
from clue_tf.model_file.encodings import ENCODINGS
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.preparation.corpus import Corpus
from clue_tf.settings import NetworkSettings
from clue_tf.text.sequences import UNKNOWN, Floats, Integers
from clue_tf.text.vocabulary import FIRST_WORD, Vocabulary

_PATH_SHARE = 0.25  # of the file
# Of a cluster table's bytes. The rest is for the words that keep their own vectors.
_CLUSTERS_SHARE = 0.15
_WORDS_SHARE = 0.3
_BITS = 6  # of each number in that table
_MOST_CLUSTERS = 1023
_FEWEST_VECTORS = 32
_WORD_AXES = {"words": 0}


def fewest_words(settings: NetworkSettings) -> int:
    """Enough to fill the clusters and the own vectors."""
    return max(settings.own_words or 0, settings.num_clusters or 0, settings.word_clusters)


def words_that_fit(smallest: SavedModel, corpus: Corpus, settings: NetworkSettings) -> int:
    """How many of the corpus's words fit, given the model that knows only the first few."""
    assert settings.max_size
    words = corpus.vocabulary.words
    known, weights = len(smallest.vocabulary.words), smallest.parts[0].weights
    tables = (weights[name] for name in ("words", "words.extra") if name in weights)
    bits_a_word = (settings.weight_bits or 32) * sum(table.shape[1] for table in tables)
    if "words.pointers" in weights:
        # Training may come to use the last cluster, whose pointer takes the most bits.
        last = max(weights["words.clusters"].shape[-2] - 1, 1)
        bits_a_word += last.bit_length() * weights["words.pointers"][0].size
        pointers = np.full_like(weights["words.pointers"], last)
        smallest = smallest.with_first_part(weights=weights | {"words.pointers": pointers})
    spelling = ENCODINGS["words"].encode
    reserved = MANIFEST_SLACK + corpus.confidence_bytes
    fixed = smallest.size() + reserved - len(spelling(words[:known]))

    def size(count: int) -> int:
        return fixed + len(spelling(words[:count])) + math.ceil((count - known) * bits_a_word / 8)

    if size(known) > settings.max_size:
        raise too_small(settings.model, settings.max_size, size(known))
    return known + bisect_right(range(known + 1, len(words) + 1), int(settings.max_size), key=size)


def within_budget(
    spelled: Part, with_words: Callable[[int], Part], corpus: Corpus, settings: NetworkSettings
) -> Part:
    """The largest part from `with_words(count)` that fits.

    `words_that_fit` made room for the `spelled` one. A hash can take more bytes than a short word
    does, so its last few words may have to go.
    """
    assert settings.max_size

    def size(part: Part) -> int:
        return corpus.saved(settings.model, part).size()

    room = max(settings.max_size - MANIFEST_SLACK - corpus.confidence_bytes, size(spelled))
    most = len(spelled.vocabulary.words)
    if size(whole := with_words(most)) <= room:
        return whole
    fewest = min(fewest_words(settings), most)
    counts = range(fewest + 1, most)
    return with_words(fewest + bisect_right(counts, room, key=lambda n: size(with_words(n))))


def with_cluster_table(
    part: Part, public: PublicWords, corpus: Corpus, settings: NetworkSettings
) -> Part:
    """Store a trained word table as Chen and Gimpel's mixture, if it does not fit as it is.

    The commonest words keep their own vectors, and the others point to clusters that k-means finds.
    `part` has its most useful words first, and the result is `shareable`.
    """
    assert settings.max_size
    table, words = part.weights["words"], part.vocabulary.words
    share = 1 - _PATH_SHARE if settings.linear_path else 1
    reserved = 4 * MANIFEST_SLACK + corpus.confidence_bytes
    room = int(share * settings.max_size) - reserved
    whole = shareable(part, public, _WORD_AXES)
    if corpus.saved(settings.model, whole).size() <= room:
        return whole
    others = {name: array for name, array in part.weights.items() if name != "words"}
    without_table = replace(whole, weights=others, vocabulary=Vocabulary([]))
    fixed = corpus.saved(settings.model, without_table).size() + 16 * table.shape[1]
    a_vector = math.ceil(table.shape[1] * _BITS / 8)
    least = _FEWEST_VECTORS * (a_vector + 16)
    if room - fixed < least:
        smallest = int((fixed + least + reserved) / share) + 2
        raise too_small(settings.model, settings.max_size, smallest)
    room -= fixed

    def spelling_and_pointers(count: int) -> int:
        spelling = ENCODINGS["words"].encode(public.entries(words[:count]))
        return len(spelling) + (count + FIRST_WORD) * _MOST_CLUSTERS.bit_length() // 8

    counts = range(1, len(words) + 1)
    known = max(bisect_right(counts, _WORDS_SHARE * room, key=spelling_and_pointers), 1)
    clusters = min(int(_CLUSTERS_SHARE * room) // a_vector, _MOST_CLUSTERS)
    own = min((room - spelling_and_pointers(known)) // a_vector - clusters - 1, known - 1)
    kept = shareable(part, public, _WORD_AXES, known)
    own_vectors, shared = np.split(kept.weights["words"][FIRST_WORD:], [own])
    centres, pointers = _clustered(shared, clusters, settings.seed)
    mixture = {
        "words.own": own_vectors,
        # Unknown words have the last cluster to themselves.
        "words.clusters": np.vstack([centres, table[UNKNOWN]]),
        "words.pointers": np.r_[[len(centres)] * FIRST_WORD, pointers],
    }
    rounded = [name for name in ("words.own", "words.clusters") if len(mixture[name])]
    return replace(
        kept,
        architecture=part.architecture | {"embedding": "me"},
        weights=others | mixture,
        encodings=part.encodings | dict.fromkeys(rounded, f"columns{_BITS}"),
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
