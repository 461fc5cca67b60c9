"""The arrays that an exported model takes, and their description."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.ngrams import LinearPath, NgramSum
from clue_tf.text.sequences import UNKNOWN

Inputs = dict[str, NDArray[Any]]

DESCRIPTIONS = {
    "tokens": "int32 (texts, tokens, pieces), padded with 0. Each token's line of vocabulary.txt, "
    "counted from 0. For a word that is not there, the lines of the longest pieces that spell it "
    "from the left, where all but the first start with ##; failing that, 1. Cut a text at "
    "network_length tokens. An empty text is the one token 1.",
    "ngram_ids": "int32 (texts, n-grams), padded with 0. The line of ngram_keys.txt, counted from "
    "0, of each distinct bucket of the text's words, stems and pairs that is listed there.",
    "ngram_weights": "float32 (texts, n-grams), padded with 0. Each of those buckets' weight. "
    "clue_tf's docs/file-format.md specifies the hashes and the weights, under the family ngrams.",
}


def ngram_part(saved: SavedModel) -> NgramSum | LinearPath | None:
    if (family := saved.architecture["family"]) not in ("clue", "compact", "ngrams"):
        raise ClueError(f"Only CluE and compact models can be exported, not {saved.model}.")
    if family == "ngrams":
        return NgramSum(saved)
    return LinearPath(saved.weights) if "linear.keys" in saved.weights else None


def export_inputs(
    saved: SavedModel, ngrams: NgramSum | LinearPath | None, tokenized: list[list[str]]
) -> Inputs:
    inputs: Inputs = {}
    if saved.architecture["family"] != "ngrams":
        inputs["tokens"] = _tokens(saved, tokenized)
    if ngrams:
        texts, keys, weights = ngrams.weighted_keys(tokenized)
        places = np.arange(len(texts)) - np.searchsorted(texts, texts)
        shape = (len(tokenized), places.max(initial=0) + 1)
        for name, values in (("ngram_ids", keys.astype(np.int32)), ("ngram_weights", weights)):
            inputs[name] = np.zeros(shape, values.dtype)
            inputs[name][texts, places] = values
    return inputs


def _tokens(saved: SavedModel, tokenized: list[list[str]]) -> NDArray[np.int32]:
    vocabulary, length = (
        saved.vocabulary,
        saved.architecture.get("network_length", saved.max_length),
    )

    def ids(word: str) -> list[int]:
        found = vocabulary.encode([[word]], 1).ids.tolist()
        return (found == [UNKNOWN] and vocabulary.pieces(word)) or found

    texts = [list(map(ids, tokens[:length])) or [[UNKNOWN]] for tokens in tokenized]
    most_pieces = max((len(word) for text in texts for word in text), default=1)
    array = np.zeros((len(texts), max(map(len, texts), default=1), most_pieces), np.int32)
    for row, text in zip(array, texts, strict=True):
        for place, word in zip(row, text, strict=False):
            place[: len(word)] = word
    return array
