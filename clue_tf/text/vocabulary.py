"""The words a model knows, and their ids."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count, repeat

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.text.sequences import UNKNOWN, Integers, Sequences

FIRST_WORD = UNKNOWN + 1


class Vocabulary:
    """Id 0 is padding, 1 is any unknown word, and `words` follow from 2."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = dict(zip(self.words, count(FIRST_WORD)))

    def __len__(self) -> int:
        return FIRST_WORD + len(self.words)

    def encode(self, texts: Iterable[list[str]], max_length: int) -> Sequences:
        unknown = repeat(UNKNOWN)
        return Sequences.from_ids(
            map(self._ids.get, tokens[:max_length], unknown) for tokens in texts
        )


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
