"""The words a model knows, and their ids."""

from collections.abc import Iterable, Sequence
from itertools import count, repeat

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.text.sequences import UNKNOWN, Integers, Sequences
from clue_tf.text.tokens import Tokens

FIRST_WORD = UNKNOWN + 1
# Starts a piece from within a word. No token does, since each mark is a token of its own.
CONTINUATION = "##"

_LONGEST_WORD_IN_PIECES = 40


class Vocabulary:
    """Id 0 is padding, 1 is any unknown word, and `words` follow from 2."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = dict(zip(self.words, count(FIRST_WORD)))

    def __len__(self) -> int:
        return FIRST_WORD + len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def by_id(self) -> list[str]:
        return ["<pad>", "<unk>", *self.words]

    def encode(self, tokens: Tokens, others: Iterable[str] = ()) -> Sequences:
        """The words `others` get the ids after the vocabulary's own."""
        more = dict(zip(others, count(len(self))))
        found = map(self._ids.get, tokens.words, map(more.get, tokens.words, repeat(UNKNOWN)))
        ids = np.fromiter(found, np.int32, len(tokens.words))
        return Sequences.of(ids[tokens.ids], tokens.lengths).never_empty()

    def pieces(self, word: str) -> list[int]:
        """The ids that spell `word`, each the longest that fits. Empty if there are none."""
        ids, start = [], 0
        while start < len(word) <= _LONGEST_WORD_IN_PIECES:
            mark = CONTINUATION if start else ""
            ends = range(len(word), start, -1)
            if not (end := next((n for n in ends if mark + word[start:n] in self._ids), 0)):
                return []
            ids.append(self._ids[mark + word[start:end]])
            start = end
        return ids


def fit_vocabulary(
    tokens: Tokens, min_count: int, max_words: int | None
) -> tuple[Vocabulary, Integers]:
    """The vocabulary and its words' counts, ordered by falling count, then by first appearance."""
    counts = np.zeros(len(tokens.words), np.int64)
    np.add.at(counts, tokens.ids, 1)  # `bincount` would first copy the ids as int64
    kept = np.argsort(-counts, kind="stable")[: np.sum(counts >= min_count)][:max_words]
    if not len(kept):
        raise ClueError(
            f"No word occurs {min_count} or more times in the training texts. "
            "Check the text column, or lower min_count."
        )
    return Vocabulary([tokens.words[index] for index in kept]), counts[kept]
