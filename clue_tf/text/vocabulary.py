"""The words a model knows, and their ids."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count, pairwise, repeat

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.text.ngrams import word_hashes
from clue_tf.text.sequences import UNKNOWN, Integers, Sequences, slices_of
from clue_tf.text.tokens import Tokens

FIRST_WORD = UNKNOWN + 1
# The prefix of a piece from within a word. No token has it, since each mark is its own token.
CONTINUATION = "##"
# The prefix of the hexadecimal hash that a model file has in place of a rare word.
_HASHED = "#"

_LONGEST_WORD_IN_PIECES = 40
_TOKENS_AT_ONCE = 1_000_000

# A model file spells out no word of the training rows unless this many different ones have it.
FEWEST_ROWS_TO_SPELL = 5


class Vocabulary:
    """Id 0 is padding, 1 is any unknown word, and `words` follow from 2.

    In a model file's vocabulary, some of `words` are hashes from `hashed_entries`.
    """

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = dict(zip(self.words, count(FIRST_WORD)))

    def __len__(self) -> int:
        return FIRST_WORD + len(self.words)

    def __contains__(self, word: str) -> bool:
        """Whether the word is spelled out here. `ids_of` also finds those that are hashed."""
        return word in self._ids

    @property
    def spelled(self) -> list[str]:
        """The words that are not hashed."""
        return [word for word in self.words if not _is_hashed(word)]

    @property
    def requires(self) -> tuple[str, ...]:
        """What a reader of a model file must understand to look words up."""
        return ("hashed-words",) if self._hashed_ids else ()

    @cached_property
    def _hashed_ids(self) -> dict[str, int]:
        """Of two words that have the same hash, the first one's id serves both."""
        ids: dict[str, int] = {}
        for id_, word in enumerate(self.words, FIRST_WORD):
            if _is_hashed(word):
                ids.setdefault(word, id_)
        return ids

    @property
    def hash_digits(self) -> int:
        """How many hexadecimal digits of its hash a hashed word has."""
        return len(next(iter(self._hashed_ids))) - len(_HASHED)

    @property
    def ids_by_hash(self) -> dict[int, int]:
        """The id of each hashed word, by the number that its digits make."""
        return {int(entry[len(_HASHED) :], 16): id_ for entry, id_ in self._hashed_ids.items()}

    def by_id(self) -> list[str]:
        return ["<pad>", "<unk>", *self.words]

    def ids_of(self, words: Sequence[str]) -> Integers:
        """Each word's id, by its spelling or else by its hash."""
        ids = np.fromiter(map(self._ids.get, words, repeat(UNKNOWN)), np.int32, len(words))
        if self._hashed_ids and UNKNOWN in ids:
            places = np.flatnonzero(ids == UNKNOWN).tolist()
            entries = hashed_entries([words[place] for place in places], self.hash_digits)
            ids[places] = [self._hashed_ids.get(entry, UNKNOWN) for entry in entries]
        return ids

    def encode(self, tokens: Tokens) -> Sequences:
        return Sequences.of(self.ids_of(tokens.words)[tokens.ids], tokens.lengths).never_empty()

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


def hashed_entries(words: Iterable[str], digits: int) -> list[str]:
    """Each word as the first hexadecimal `digits` of the hash that the n-gram models give it."""
    return [_HASHED + f"{number:08x}"[:digits] for number in word_hashes(words).tolist()]


def _is_hashed(entry: str) -> bool:
    return entry.startswith(_HASHED) and entry != _HASHED and not entry.startswith(CONTINUATION)


def words_in_many_texts(tokens: Tokens, fewest: int) -> set[str]:
    """The words of at least `fewest` different texts. Texts with the same tokens count as one."""
    texts_holding = np.zeros(len(tokens.words), np.int64)
    distinct = Sequences.of(tokens.ids, tokens.lengths)[_distinct_texts(tokens)]
    for part in slices_of(distinct.lengths, _TOKENS_AT_ONCE):
        texts = distinct[part]
        ids, rows = texts.end_to_end(), np.arange(len(texts)).repeat(texts.lengths)
        is_undecided = texts_holding[ids] < fewest  # in a large corpus, this skips most tokens
        pairs = np.unique(rows[is_undecided] * len(tokens.words) + ids[is_undecided])
        texts_holding += np.bincount(pairs % len(tokens.words), minlength=len(tokens.words))
    return {tokens.words[id_] for id_ in np.flatnonzero(texts_holding >= fewest).tolist()}


def _distinct_texts(tokens: Tokens) -> Integers:
    """The row of one copy of each text."""
    bounds = pairwise(np.r_[0, tokens.lengths.cumsum()].tolist())
    hashes = (hash(tokens.ids[start:end].tobytes()) for start, end in bounds)
    return np.unique(np.fromiter(hashes, np.int64), return_index=True)[1]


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
