"""A sum of n-grams as a model file of at most `max_size` bytes."""

from bisect import bisect_left, bisect_right
from itertools import chain, zip_longest

import numpy as np

from clue_tf.config import Config
from clue_tf.linear.compression import SharedVectors, Vectors
from clue_tf.linear.shapes import ByteBudget, Shape
from clue_tf.methods.budget import MANIFEST_SLACK, too_small
from clue_tf.methods.saving import saved_model
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.preparation.corpus import Corpus
from clue_tf.runtime.classifier import Classifier
from clue_tf.text.vocabulary import Vocabulary

_WORDS_SPELLED_OF_A_CLUSTER = 10


def byte_budget(corpus: Corpus, config: Config) -> ByteBudget:
    """What is left of `max_size` after the labels and the manifest. Raises if it is too little."""
    assert config.max_size
    task, classes, one = corpus.task, len(corpus.labels), np.zeros(1, int)
    nothing = np.empty((0, classes - task.is_exclusive), np.float32)
    shape = Shape(ngrams=1, own_ngrams=0, clusters=0, weight_bits=1, cluster_bits=1, buckets=1)
    empty = SharedVectors(
        shape, one, Vectors(one, nothing, nothing), np.zeros(classes, np.float32), task
    )
    overhead = _unspelled(corpus, config, empty).size() + MANIFEST_SLACK

    def within(size: int) -> ByteBudget:
        return ByteBudget(config, task, classes, size - overhead, corpus.confidence_bytes)

    def fits(size: int) -> bool:
        return bool(within(size).choices())

    if not fits(config.max_size):
        raise too_small(config, bisect_left(range(2**62), True, key=fits))
    return within(config.max_size)


def _unspelled(corpus: Corpus, config: Config, student: SharedVectors) -> SavedModel:
    shape, vectors = student.shape, student.vectors
    weights = {"keys": student.keys, "words.clusters": vectors.clusters, "words.own": vectors.own}
    if config.embedding != "se":
        weights["words.pointers"] = vectors.pointers
    architecture = {"family": "ngrams", "embedding": config.embedding, "buckets": shape.buckets}
    saved = saved_model(corpus, config, architecture, weights | {"classes.bias": student.bias})
    return saved.with_first_part(
        vocabulary=Vocabulary([]),
        encodings={
            "keys": "ascending",
            "words.clusters": f"linear{shape.cluster_bits}",
            "words.own": f"linear{shape.weight_bits}",
        },
    )


def ngram_model(corpus: Corpus, config: Config, student: SharedVectors) -> SavedModel:
    return spelled(_unspelled(corpus, config, student), corpus, config)


def spelled(saved: SavedModel, corpus: Corpus, config: Config) -> SavedModel:
    """The bytes that are left spell each cluster's most frequent word, then the next ones."""
    with_all_words = saved.with_first_part(vocabulary=Vocabulary(corpus.common_words))
    members = Classifier(with_all_words).word_clusters().values()
    ranks = zip_longest(*(words[:_WORDS_SPELLED_OF_A_CLUSTER] for words in members))
    words = list(filter(None, chain.from_iterable(ranks)))

    def spelling(count: int) -> SavedModel:
        return saved.with_first_part(vocabulary=Vocabulary(words[:count]))

    assert config.max_size
    counts = range(1, len(words) + 1)
    room = config.max_size - corpus.confidence_bytes
    return spelling(bisect_right(counts, room, key=lambda n: spelling(n).size()))
