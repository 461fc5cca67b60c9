"""Keeping a Keras network's file within `max_size`, by the number of words that it knows."""

import math
from bisect import bisect_right
from collections.abc import Callable

import numpy as np

from clue_tf.config import Config
from clue_tf.errors import BudgetError
from clue_tf.model_file.encodings import ENCODINGS
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.preparation.corpus import Corpus

# The manifest is compressed, so its size moves a little with the numbers in it.
MANIFEST_SLACK = 64


def too_small(config: Config, smallest: int) -> BudgetError:
    return BudgetError(
        f"With these labels and settings, {config.model} does not fit in {config.max_size:,} "
        f"bytes. The smallest budget that works is --max-size {smallest}.",
        smallest,
    )


def fewest_words(config: Config) -> int:
    """Enough to fill the clusters and the own vectors."""
    return max(config.own_words or 0, config.num_clusters or 0, config.word_clusters)


def words_that_fit(smallest: SavedModel, corpus: Corpus, config: Config) -> int:
    """How many of the corpus's words fit, given the model that knows only the first few."""
    assert config.max_size
    words = corpus.vocabulary.words
    known, weights = len(smallest.vocabulary.words), smallest.parts[0].weights
    tables = (weights[name] for name in ("words", "words.extra") if name in weights)
    bits_a_word = (config.weight_bits or 32) * sum(table.shape[1] for table in tables)
    if "words.pointers" in weights:
        # Training may come to use the last cluster.
        last = max(weights["words.clusters"].shape[-2] - 1, 1)
        bits_a_word += last.bit_length() * weights["words.pointers"][0].size
        pointers = np.full_like(weights["words.pointers"], last)
        smallest = smallest.with_first_part(weights=weights | {"words.pointers": pointers})
    spelling = ENCODINGS["words"].encode
    reserved = MANIFEST_SLACK + corpus.confidence_bytes
    fixed = smallest.size() + reserved - len(spelling(words[:known]))

    def size(count: int) -> int:
        return fixed + len(spelling(words[:count])) + math.ceil((count - known) * bits_a_word / 8)

    if size(known) > config.max_size:
        raise too_small(config, size(known))
    return known + bisect_right(range(known + 1, len(words) + 1), int(config.max_size), key=size)


def within_budget(
    spelled: SavedModel, with_words: Callable[[int], SavedModel], corpus: Corpus, config: Config
) -> SavedModel:
    """The largest model from `with_words(count)` that fits.

    `words_that_fit` made room for the `spelled` model. A hash can take more bytes than a short word
    does, so its last few words may have to go.
    """
    assert config.max_size
    reserved = MANIFEST_SLACK + corpus.confidence_bytes
    room = max(config.max_size - reserved, spelled.size())
    most = len(spelled.vocabulary.words)
    if (whole := with_words(most)).size() <= room:
        return whole
    fewest = min(fewest_words(config), most)
    counts = range(fewest + 1, most)
    return with_words(fewest + bisect_right(counts, room, key=lambda n: with_words(n).size()))
