"""Tokenized texts, in the form that every featurizer starts from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Self

import numpy as np

from clue_tf.text.sequences import Integers, Sequences


@dataclass(frozen=True)
class Tokens:
    """Each distinct word is held once, so a corpus takes four bytes a token. Texts may be empty."""

    words: list[str]  # in the order in which they first appear
    ids: Integers  # each token's place in `words`, with the texts end to end
    lengths: Integers
    # The texts as written and uncut, which a pretrained encoder splits in its own way.
    texts: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, texts: Iterable[Sequence[str]], as_written: Iterable[str] = ()) -> Self:
        texts = list(texts)
        lengths = np.fromiter(map(len, texts), np.int64)
        return replace(cls.of_flat(chain.from_iterable(texts), lengths), texts=list(as_written))

    @classmethod
    def of_flat(cls, tokens: Iterable[str], lengths: Integers) -> Self:
        """Make it from all the texts' tokens, end to end."""
        seen: dict[str, int] = {}
        firsts = np.fromiter(map(seen.setdefault, tokens, count()), np.intp)
        is_first = firsts == np.arange(len(firsts))
        return cls(list(seen), (is_first.cumsum(dtype=np.int32) - 1).take(firsts), lengths)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        seen: dict[str, int] = defaultdict(count().__next__)
        ids, lengths, texts = [], [], []
        for part in parts:
            ids.append(np.fromiter(map(seen.__getitem__, part.words), np.int32).take(part.ids))
            lengths.append(part.lengths)
            texts += part.texts
        return cls(list(seen), np.concatenate(ids), np.concatenate(lengths), texts)

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[list[str]]:
        for end, length in zip(self.lengths.cumsum(), self.lengths, strict=True):
            yield [self.words[number] for number in self.ids[end - length : end].tolist()]

    def __add__(self, other: Self) -> Self:
        return self.joined([self, other]) if len(other) else self

    def replaced(self, each_word: Self) -> Self:
        """Replace each word with any number of tokens: `words[n]` with text n of `each_word`."""
        found = Sequences.of(each_word.ids, each_word.lengths)[self.ids.astype(np.intp)]
        ends = np.r_[0, found.lengths.cumsum()][self.lengths.cumsum()]
        return type(self)(each_word.words, found.end_to_end(), np.diff(ends, prepend=0))

    def take(self, rows: slice | Integers) -> Self:
        texts = [self.texts[row] for row in np.arange(len(self))[rows].tolist() if self.texts]
        return replace(self._only(Sequences.of(self.ids, self.lengths)[rows]), texts=texts)

    def cut(self, length: int) -> Self:
        is_short = self.lengths.max(initial=0) <= length
        return self if is_short else self._only(Sequences.of(self.ids, self.lengths).cut(length))

    def parts(self, texts: int) -> Iterator[Self]:
        """Consecutive parts of at most this many texts."""
        if 0 < len(self) <= texts:
            return iter([self])
        return (self.take(slice(start, start + texts)) for start in range(0, len(self), texts))

    def _only(self, texts: Sequences) -> Self:
        """Number the words again, without those that no longer occur."""
        ids = texts.end_to_end()
        first = np.full(len(self.words), len(ids))
        np.minimum.at(first, ids, np.arange(len(ids)))
        order = np.argsort(first)
        words = [self.words[number] for number in order[: np.sum(first < len(ids))].tolist()]
        return type(self)(words, np.argsort(order).astype(np.int32)[ids], texts.lengths, self.texts)
