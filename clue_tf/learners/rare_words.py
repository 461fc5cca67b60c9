"""What a model file says of its words, so that it can be shared without the training rows.

A network numbers its words by their counts and then as they first appear, which puts the name,
street and phone number of one row side by side. Its file therefore lists them in another order,
and has only a short hash of each rare word.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, takewhile, zip_longest

import numpy as np

from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.preparation.corpus import Corpus
from clue_tf.runtime.classifier import Classifier
from clue_tf.text.ngrams import word_hashes
from clue_tf.text.sequences import Integers
from clue_tf.text.vocabulary import FIRST_WORD, Vocabulary, hashed_entries

# A hash has just enough digits that at most one other word in this many matches a stored one.
# A longer hash would let someone single out a phone number by trying all numbers.
_WORDS_TO_A_FALSE_MATCH = 4096
_MOST_DIGITS = 8
_WORDS_SPELLED_OF_A_CLUSTER = 10


@dataclass(frozen=True)
class PublicWords:
    """The words that a file may spell out."""

    common: Sequence[str]  # in many training rows, the most frequent first
    pretrained: Sequence[str] = ()  # the list that the vectors' source adds, in its own order

    def order(self, words: Sequence[str], own_words: int = 0) -> Integers:
        """The places of `words` in a file's order: the public ones, then the others by their hash.

        The first `own_words` stay in front, since their places give them vectors of their own.
        """
        ranks = self._ranks(words)
        rank = np.array([ranks.get(word, len(ranks)) for word in words], np.int64)
        shares_a_vector = np.arange(len(words)) >= own_words
        return np.lexsort((word_hashes(words), rank, shares_a_vector))

    def entries(self, words: Sequence[str], own_words: int = 0) -> list[str]:
        """The vocabulary that a file stores for `words`."""
        public = self._ranks(words)
        ordered = [words[place] for place in self.order(words, own_words).tolist()]
        rare = [word for word in ordered if word not in public]
        hashes = dict(zip(rare, hashed_entries(rare, _digits_for(len(rare))), strict=True))
        return [hashes.get(word, word) for word in ordered]

    def _ranks(self, words: Sequence[str]) -> dict[str, int]:
        # If a budget cuts the source's list short, a word from after the cut is there only
        # because some row has it.
        unbroken = takewhile(set(words).__contains__, self.pretrained)
        return {word: rank for rank, word in enumerate(dict.fromkeys(chain(self.common, unbroken)))}


def shareable(
    part: Part, public: PublicWords, axes: Mapping[str, int], count: int | None = None
) -> Part:
    """The part with its first `count` words, or all, in a file's order and the rare ones hashed.

    `axes` is what its network's `file_axes` returns.
    """
    vocabulary = Vocabulary(public.entries(part.vocabulary.words[:count], _own_words(part)))
    ordered = reordered(part, public, axes, count)
    return replace(ordered, vocabulary=vocabulary)


def reordered(
    part: Part, public: PublicWords, axes: Mapping[str, int], count: int | None = None
) -> Part:
    """What `shareable` gives, but with every word still spelled out."""
    weights, own_words = dict(part.weights), _own_words(part)
    order = public.order(part.vocabulary.words[:count], own_words)
    for name in axes.keys() & weights.keys():
        weights[name] = weights[name].take(np.r_[:FIRST_WORD, FIRST_WORD + order], axes[name])
    if "words.own" in weights:
        weights["words.own"] = weights["words.own"][order[:own_words]]
    if "words.pointers" in weights:  # which skip the words that have their own vectors
        rows = np.r_[:FIRST_WORD, FIRST_WORD + order[own_words:] - own_words]
        weights["words.pointers"] = weights["words.pointers"][rows]
    vocabulary = Vocabulary([part.vocabulary.words[place] for place in order.tolist()])
    return replace(part, weights=weights, vocabulary=vocabulary)


def with_cluster_words(saved: SavedModel, corpus: Corpus, max_size: int) -> Part:
    """An n-gram model's part, with as many words to name its clusters as there are bytes left.

    Each cluster's most frequent word comes first, then each one's second, and so on.
    """
    with_all_words = saved.with_first_part(vocabulary=Vocabulary(corpus.common_words))
    members = Classifier(with_all_words).word_clusters().values()
    ranks = zip_longest(*(words[:_WORDS_SPELLED_OF_A_CLUSTER] for words in members))
    words = list(filter(None, chain.from_iterable(ranks)))

    def spelling(count: int) -> SavedModel:
        return saved.with_first_part(vocabulary=Vocabulary(words[:count]))

    counts, room = range(1, len(words) + 1), max_size - corpus.confidence_bytes
    return spelling(bisect_right(counts, room, key=lambda n: spelling(n).size())).parts[0]


def _own_words(part: Part) -> int:
    return len(part.weights.get("words.own", ()))


def _digits_for(count: int) -> int:
    """The hexadecimal digits of each of so many hashes."""
    digits = 1
    while 16**digits < count * _WORDS_TO_A_FALSE_MATCH and digits < _MOST_DIGITS:
        digits += 1
    return digits
