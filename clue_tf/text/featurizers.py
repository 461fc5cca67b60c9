"""From tokens to the arrays that a model reads. Training, prediction and exports share these."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clue_tf.text.ngrams import (
    PAIR,
    WORD,
    KeyIndex,
    Ngrams,
    bucket_of,
    character_hashes,
    ngrams_of,
    places_in_texts,
    word_hashes,
)
from clue_tf.text.parsing import heads
from clue_tf.text.sequences import UNKNOWN, Floats, Integers, Sequences
from clue_tf.text.tokens import Tokens
from clue_tf.text.vocabulary import CONTINUATION, Vocabulary

Inputs = dict[str, NDArray[Any]]

_LONGEST_WINDOW = 32
# How much a token counts at each place, since a text's opening tends to say what it is about.
# Later tokens count as much as the last place. Model files depend on these numbers.
_PLACE_BITS = 9
_LAST_PLACE = (1 << _PLACE_BITS) - 1
_EMPHASIS = 1 + 2 * np.exp(-np.arange(_LAST_PLACE + 1, dtype=np.float32) / 15)


class Featurizer(ABC):
    """Turns tokens into one kind of model's inputs."""

    descriptions: ClassVar[dict[str, str]]  # of the arrays of `export_inputs`

    @abstractmethod
    def __call__(self, tokens: Tokens) -> tuple[Any, ...]:
        """The features of the texts, in the form that the model's NumPy code takes."""

    @abstractmethod
    def known(self, words: list[str]) -> list[bool]:
        """Whether the model has weights for each word."""

    @abstractmethod
    def export_inputs(self, tokens: Tokens) -> Inputs:
        """The same features as padded arrays, which other runtimes can take."""

    @abstractmethod
    def export_facts(self) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """The sizes, and the lines of the files, from which a port can make those arrays."""


class WordIds(NamedTuple):
    inputs: dict[str, Sequences]  # "tokens" and, with a parser, "heads"
    pieces: list[Integers]  # for each id past the vocabulary's end, the pieces that spell it


class WordFeaturizer(Featurizer):
    """Gives each token its id. A word that the vocabulary lacks may be spelled from pieces."""

    descriptions: ClassVar = {
        "tokens": "int32 (texts, tokens, pieces), padded with 0. Each token's line of "
        "vocabulary.txt, counted from 0. For a word that is not there, the first line that is # "
        "and its hash, as clue_tf's docs/reference/export.md describes. Failing that, the lines "
        "of the longest pieces that spell it from the left, where all but the first start with ##; "
        "failing that, 1. Cut a text at network_length tokens. An empty text is the one token 1."
    }

    def __init__(self, vocabulary: Vocabulary, length: int, parser: str | None = None) -> None:
        self._vocabulary, self._length, self._parser = vocabulary, length, parser
        self._has_pieces = any(word.startswith(CONTINUATION) for word in vocabulary.words)

    def __call__(self, tokens: Tokens) -> WordIds:
        tokens, vocabulary = tokens.cut(self._length), self._vocabulary
        ids = vocabulary.ids_of(tokens.words)
        spellings: list[Integers] = []
        if self._has_pieces:
            for place in np.flatnonzero(ids == UNKNOWN).tolist():
                if pieces := vocabulary.pieces(tokens.words[place]):
                    ids[place] = len(vocabulary) + len(spellings)
                    spellings.append(np.array(pieces))
        texts = Sequences.of(ids[tokens.ids], tokens.lengths).never_empty()
        parse = {"heads": heads(self._parser, tokens)} if self._parser else {}
        return WordIds({"tokens": texts} | parse, spellings)

    def known(self, words: list[str]) -> list[bool]:
        return (self._vocabulary.ids_of(words) != UNKNOWN).tolist()

    def export_inputs(self, tokens: Tokens) -> Inputs:
        inputs, pieces = self(tokens)
        width = int(inputs["tokens"].lengths.max(initial=1))
        ids = inputs["tokens"].padded(np.arange(len(tokens)), width).astype(np.int32)
        array = np.pad(ids[..., None], [(0, 0), (0, 0), (0, max(map(len, pieces), default=1) - 1)])
        for text, place in np.argwhere(ids >= len(self._vocabulary)):
            own = pieces[ids[text, place] - len(self._vocabulary)]
            array[text, place, : len(own)] = own
        return {"tokens": array}

    def export_facts(self) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        return {"network_length": self._length}, {"vocabulary.txt": self._vocabulary.by_id()}


class NgramFeaturizer(Featurizer):
    """Finds a text's hashed words, stems and pairs among the ascending `keys`."""

    descriptions: ClassVar = {
        "ngram_ids": "int32 (texts, n-grams), padded with 0. The line of ngram_keys.txt, counted "
        "from 0, of each distinct listed bucket of the text's words, stems and pairs.",
        "ngram_weights": "float32 (texts, n-grams), padded with 0. Each of those buckets' weight. "
        "clue_tf's docs/reference/file-format.md specifies hashes and weights, under "
        "N-gram features.",
    }

    emphasis = _EMPHASIS

    def __init__(self, keys: Integers, buckets: int = 2**32, window: int = 0) -> None:
        if not 0 <= window <= _LONGEST_WINDOW:
            raise ValueError(f"its window cannot be {window}")
        self.keys, self.buckets, self.window = keys, buckets, window
        self._find = KeyIndex(keys)

    def __call__(self, tokens: Tokens) -> tuple[Integers, Integers, Floats]:
        """(text, key, weight) for each key that a text holds, in the order of the texts."""
        # With its text, key and place in one number, a plain sort brings equal n-grams together.
        key_bits = len(self.keys).bit_length()
        text_of_token = np.arange(len(tokens)).repeat(tokens.lengths)
        places = np.minimum(places_in_texts(tokens.lengths), _LAST_PLACE)
        of_tokens = (text_of_token << (key_bits + _PLACE_BITS)) | places

        def known(ngrams: Ngrams) -> Integers:
            keys = self._find(bucket_of(ngrams.hashes, self.buckets)).astype(np.int64)
            packed = of_tokens[ngrams.tokens] | (keys << _PLACE_BITS)[ngrams.occurrences]
            return packed.compress(packed >= 0)  # an unknown key is -1, which sets the sign bit

        found = np.concatenate([*map(known, self.ngrams(tokens))])
        found.sort()
        cells = found >> _PLACE_BITS
        is_first = np.diff(cells, prepend=-1) > 0
        emphasis = self.emphasis.take(found & _LAST_PLACE)
        counts = np.bincount(is_first.cumsum(), emphasis)[1:].astype(np.float32)
        cells = cells.compress(is_first)
        texts, keys = cells >> key_bits, cells & ((1 << key_bits) - 1)
        return texts, keys, self._weights(counts, texts, keys, tokens)

    def ngrams(self, tokens: Tokens) -> list[Ngrams]:
        return ngrams_of(tokens, self.window)

    def places(self, words: list[str]) -> Integers:
        """Each word's place among the keys, or -1."""
        return self._find(bucket_of(word_hashes(words), self.buckets))

    def known(self, words: list[str]) -> list[bool]:
        return (self.places(words) >= 0).tolist()

    def export_inputs(self, tokens: Tokens) -> Inputs:
        texts, keys, weights = self(tokens)
        places = np.arange(len(texts)) - np.searchsorted(texts, texts)
        shape = (len(tokens), places.max(initial=0) + 1)
        all_ids, all_weights = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        all_ids[texts, places], all_weights[texts, places] = keys, weights
        return {"ngram_ids": all_ids, "ngram_weights": all_weights}

    def export_facts(self) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        sizes = {"buckets": self.buckets} | ({"window": self.window} if self.window else {})
        return sizes, {"ngram_keys.txt": self.keys.tolist()}

    def _weights(self, counts: Floats, texts: Integers, keys: Integers, tokens: Tokens) -> Floats:
        """An n-gram's weight in a text, from its summed emphasis and the text's length."""
        return (1 + np.log(counts)) / np.sqrt(tokens.lengths[texts], dtype=np.float32)


class TfIdfFeaturizer(NgramFeaturizer):
    """Sublinear tf-idf, with each text scaled to unit length."""

    descriptions: ClassVar = {
        "ngram_ids": "int32 (texts, n-grams), padded with 0. The line of ngram_keys.txt, counted "
        "from 0, of each distinct listed hash of the text's words and pairs.",
        "ngram_weights": "float32 (texts, n-grams), padded with 0. Each one's tf-idf, with the idf "
        "of ngram_idf.txt. clue_tf's docs/reference/file-format.md specifies it, under "
        "N-gram models.",
    }

    emphasis = np.ones_like(_EMPHASIS)

    def __init__(self, keys: Integers, idf: Floats) -> None:
        super().__init__(keys)
        self.idf = idf.reshape(len(keys))

    def export_facts(self) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        sizes, files = super().export_facts()
        return sizes, files | {"ngram_idf.txt": self.idf.tolist()}

    @staticmethod
    def ngrams(tokens: Tokens) -> list[Ngrams]:
        kinds = ngrams_of(tokens)
        return [kinds[WORD], kinds[PAIR]]

    def _weights(self, counts: Floats, texts: Integers, keys: Integers, tokens: Tokens) -> Floats:
        weights, parts = (1 + np.log(counts)) * self.idf[keys], self._parts(texts, keys)
        return (weights / np.sqrt(np.bincount(parts, weights**2))[parts]).astype(np.float32)

    def _parts(self, texts: Integers, keys: Integers) -> Integers:
        """The weights that have the same number here are scaled to unit length together."""
        return texts


class CharacterFeaturizer(TfIdfFeaturizer):
    """Adds the runs of characters within words. Their hashes are odd, and the others' are even."""

    descriptions: ClassVar = {
        "ngram_ids": "int32 (texts, n-grams), padded with 0. The line of ngram_keys.txt, counted "
        "from 0, of each distinct listed hash of the text's words, pairs and runs of characters.",
        "ngram_weights": "float32 (texts, n-grams), padded with 0. Each one's tf-idf, with the idf "
        "of ngram_idf.txt. clue_tf's docs/reference/file-format.md specifies it, under "
        "N-gram models.",
    }

    @staticmethod
    def ngrams(tokens: Tokens) -> list[Ngrams]:
        kinds = [x._replace(hashes=x.hashes >> 1 << 1) for x in TfIdfFeaturizer.ngrams(tokens)]
        runs = character_hashes(tokens.words)
        own = Sequences.of(np.arange(len(runs.ids)), runs.lengths)[tokens.ids]
        at_tokens = np.arange(len(tokens.ids)).repeat(own.lengths)
        return [*kinds, Ngrams(runs.ids | 1, own.end_to_end(), at_tokens)]

    def places(self, words: list[str]) -> Integers:
        return self._find(bucket_of(word_hashes(words) & ~np.uint32(1), self.buckets))

    def _parts(self, texts: Integers, keys: Integers) -> Integers:
        return 2 * texts + (self.keys[keys] & 1)
