"""The words a model knows, and their ids."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count, repeat

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.text.sequences import UNKNOWN, Integers, Sequences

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

    def encode(
        self, texts: Iterable[list[str]], max_length: int, others: Sequence[str] = ()
    ) -> Sequences:
        """The words `others` get the ids after the vocabulary's own."""
        more, own, unknown = dict(zip(others, count(len(self)))), self._ids.get, repeat(UNKNOWN)
        cut = (tokens[:max_length] for tokens in texts)
        return Sequences.from_ids(
            map(own, tokens, map(more.get, tokens, unknown) if more else unknown) for tokens in cut
        )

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
    texts: Iterable[list[str]], min_count: int, max_words: int | None
) -> tuple[Vocabulary, Integers, Sequences]:
    """Read tokenized texts once; return their vocabulary, its words' counts, and their ids.

    Words are ordered by falling count, then by first appearance.
    """
    seen: dict[str, int] = defaultdict(count(FIRST_WORD).__next__)
    provisional = Sequences.from_ids(map(seen.__getitem__, tokens) for tokens in texts)
    counts = np.zeros(FIRST_WORD + len(seen), np.int64)
    np.add.at(counts, provisional.ids, 1)
    counts = counts[FIRST_WORD:]

    kept = np.argsort(-counts, kind="stable")[: np.sum(counts >= min_count)][:max_words]
    if not len(kept):
        raise ClueError(
            f"No word occurs {min_count} or more times in the training texts. "
            "Check the text column, or lower min_count."
        )
    final_ids = np.full(FIRST_WORD + len(seen), UNKNOWN, np.int32)
    final_ids[FIRST_WORD + kept] = FIRST_WORD + np.arange(len(kept))
    words = list(seen)
    vocabulary = Vocabulary([words[index] for index in kept])
    return vocabulary, counts[kept], replace(provisional, ids=final_ids[provisional.ids])
