"""Pretrained word vectors: what the `vectors` setting names, read for one vocabulary."""

import logging
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.text.hub_files import is_model_id
from clue_tf.text.sequences import Integers
from clue_tf.text.tokenizer import is_word, normalise
from clue_tf.text.vectors.glove import glove_file
from clue_tf.text.vectors.text_file import file_words, read_vectors_file
from clue_tf.text.vectors.token_table import read_token_table, split_into_pieces, token_words
from clue_tf.text.vectors.word_vectors import WordVectors
from clue_tf.text.vocabulary import CONTINUATION

__all__ = ["WordVectors", "english_share", "load_vectors", "read_vectors", "with_unseen_words"]

log = logging.getLogger(__name__)

_COMMON_WORDS = 25_000
_COMMON_PIECES = 30_000


def load_vectors(source: str, words: Sequence[str], counts: Integers, width: int) -> WordVectors:
    """Return vectors for `words`, at most `width` wide, and report how many were found."""
    vectors = read_vectors(source, words, width)
    if vectors.source == "none":
        return vectors
    if not vectors.found.any():
        raise ClueError(f"{source} has a vector for none of the words in the training texts.")
    of_words, of_text = vectors.whole.mean(), np.average(vectors.whole, weights=counts)
    log.info(
        f"Vectors: {vectors.source}, {vectors.width} wide; it has {of_words:.1%} of the vocabulary "
        f"and {of_text:.1%} of the running text as whole words"
    )
    return vectors


def with_unseen_words(
    source: str, words: list[str], width: int, *, pieces: bool = False
) -> tuple[list[str], WordVectors]:
    """Return `words`, then the commonest others of a source that has been read, and their vectors.

    With `pieces`, the others include those from which a token table spells any word.
    """
    if source != "none":
        path = _path(source)
        listed = file_words(path) if path.is_file() else token_words(source)
        others = filter(_is_word_or_piece if pieces else _is_plain_word, listed)
        common = islice(others, _COMMON_PIECES if pieces else _COMMON_WORDS)
        words = list(dict.fromkeys([*words, *map(normalise, common)]))
    return words, read_vectors(source, words, width)


def _is_word_or_piece(entry: str) -> bool:
    """A piece from within a word may start with a mark, so test it with a letter before it."""
    return is_word(re.sub(f"^{CONTINUATION}(?=.)", "a", entry))


def _is_plain_word(entry: str) -> bool:
    return is_word(entry) and len(entry) > 2 and not any(map(str.isnumeric, entry))


def _path(source: str) -> Path:
    return glove_file() if source == "glove" else Path(source).expanduser()


def read_vectors(source: str, words: Sequence[str], width: int) -> WordVectors:
    """Like `load_vectors`, but it reports nothing."""
    if source == "none":
        return WordVectors.none(len(words), width)
    path = _path(source)
    if path.is_file():
        return read_vectors_file(source, path, words, width)
    if path.is_dir() or is_model_id(source):
        return read_token_table(source, words, width)
    raise ClueError(
        f"There is no vectors file or folder {source!r}. The other choices are "
        "auto, glove, none and a Hugging Face model id."
    )


def english_share(model: str, words: Sequence[str], counts: Integers) -> float:
    """The share of a text's letters that are in words which an English `model` knows whole."""
    pieces = split_into_pieces(model, words)
    known = [len(each) == 1 and word.isascii() for word, each in zip(words, pieces, strict=True)]
    # Letters are counted rather than words, since an English model knows the short words of many
    # languages by chance, and single characters of many scripts.
    letters = counts * np.array([len(word) if word[0].isalpha() else 0 for word in words])
    return float(letters[np.array(known, bool)].sum() / max(letters.sum(), 1))
