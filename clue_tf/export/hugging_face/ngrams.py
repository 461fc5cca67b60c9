"""The scores of an n-gram model or a linear path, as `text.featurizers` weighs the n-grams."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clue_tf.export.hugging_face import ops
from clue_tf.export.hugging_face.ops import Value
from clue_tf.export.hugging_face.reading import Text
from clue_tf.export.hugging_face.words import Words
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.runtime.ngrams import KeySum
from clue_tf.runtime.parts import scorer_of
from clue_tf.text.featurizers import CharacterFeaturizer, NgramFeaturizer, TfIdfFeaturizer


def scores(part: Part, saved: SavedModel, text: Text) -> Value:
    scorer = scorer_of(part, saved)
    assert isinstance(scorer, KeySum)
    [featurizer] = scorer.featurizers
    keys, weights = _FEATURES[type(featurizer)](featurizer, text.words(part.max_length))
    return ops.sum(ops.take(scorer.kernel.dense(), keys) * weights[:, None]) + scorer.bias


def _of_stems_and_pairs(featurizer: NgramFeaturizer, words: Words) -> tuple[Value, Value]:
    kinds = [words.hashes, words.stems, words.pairs, *words.nearby_pairs(featurizer.window)]
    count = ops.length(words.lengths)
    places = ops.minimum(ops.arange(count), len(featurizer.emphasis) - 1)
    emphasis = ops.concatenate([ops.take(featurizer.emphasis, places)] * len(kinds))
    keys, weights = _counted(featurizer, words, ops.concatenate(kinds), emphasis)
    return keys, weights / ops.sqrt(count.astype(ops.FLOAT))


def _tf_idf(featurizer: TfIdfFeaturizer, words: Words) -> tuple[Value, Value]:
    keys, weights = _counted(featurizer, words, ops.concatenate([words.hashes, words.pairs]))
    return keys, _of_unit_length(weights * ops.take(featurizer.idf, keys))


def _with_characters(featurizer: CharacterFeaturizer, words: Words) -> tuple[Value, Value]:
    """The runs of characters have the odd hashes, and are scaled apart from the others."""
    of_words = ops.concatenate([words.hashes, words.pairs]) // 2 * 2
    keys, weights = _counted(featurizer, words, ops.concatenate([of_words, words.runs | 1]))
    weights *= ops.take(featurizer.idf, keys)
    is_run = ops.take(featurizer.keys % 2 == 1, keys).astype(ops.FLOAT)
    return keys, _of_unit_length(weights * is_run) + _of_unit_length(weights * (1 - is_run))


def _counted(
    featurizer: NgramFeaturizer, words: Words, hashes: Value, emphasis: Value | None = None
) -> tuple[Value, Value]:
    """Each distinct key among the hashes, and one more than the logarithm of its count."""
    if featurizer.buckets < 2**32:
        hashes = hashes * featurizer.buckets // 2**32
    graph, places = hashes.graph, ops.places_among(featurizer.keys, hashes)
    outputs = graph.nodes(3, "Unique", places.name)
    keys, _, numbers = (Value(graph, name, ops.INTEGER) for name in outputs)
    ones = (places * 0 + 1).astype(ops.FLOAT)
    counts = ops.bincount(numbers, ones if emphasis is None else emphasis)[: ops.length(keys)]
    is_counted = (keys > -1) & (words.lengths[0] > 0)
    return ops.maximum(keys, 0), ops.where(is_counted, 1 + counts.then("Log"), 0)


def _of_unit_length(weights: Value) -> Value:
    return weights / ops.sqrt(ops.sum(weights * weights) + np.finfo(np.float32).tiny)


_FEATURES: dict[type, Callable[[Any, Words], tuple[Value, Value]]] = {
    NgramFeaturizer: _of_stems_and_pairs,
    TfIdfFeaturizer: _tf_idf,
    CharacterFeaturizer: _with_characters,
}
