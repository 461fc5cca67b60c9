"""Tokenized texts, in the form that every featurizer starts from."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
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
    def of(cls, texts: Iterable[list[str]], as_written: Iterable[str] = ()) -> Self:
        seen: dict[str, int] = defaultdict(count().__next__)
        ids, lengths = array("i"), array("q")
        for text in texts:
            ids.extend(map(seen.__getitem__, text))
            lengths.append(len(text))
        return cls(list(seen), np.asarray(ids), np.asarray(lengths), list(as_written))

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[list[str]]:
        for end, length in zip(self.lengths.cumsum(), self.lengths, strict=True):
            yield [self.words[number] for number in self.ids[end - length : end].tolist()]

    def __add__(self, other: Self) -> Self:
        if not len(other):
            return self
        places = dict(zip(dict.fromkeys(self.words + other.words), count()))
        others = np.array([places[word] for word in other.words], np.int32)[other.ids]
        ids, lengths = np.r_[self.ids, others], np.r_[self.lengths, other.lengths]
        return type(self)(list(places), ids, lengths, self.texts + other.texts)

    def take(self, rows: slice | Integers) -> Self:
        texts = [self.texts[row] for row in np.arange(len(self))[rows].tolist() if self.texts]
        return replace(self._only(Sequences.of(self.ids, self.lengths)[rows]), texts=texts)

    def cut(self, length: int) -> Self:
        is_short = self.lengths.max(initial=0) <= length
        return self if is_short else self._only(Sequences.of(self.ids, self.lengths).cut(length))

    def parts(self, texts: int) -> Iterator[Self]:
        return (self.take(slice(start, start + texts)) for start in range(0, len(self), texts))

    def _only(self, texts: Sequences) -> Self:
        """Number the words again, without those that no longer occur."""
        ids = texts.end_to_end()
        first = np.full(len(self.words), len(ids))
        np.minimum.at(first, ids, np.arange(len(ids)))
        order = np.argsort(first)
        words = [self.words[number] for number in order[: np.sum(first < len(ids))].tolist()]
        return type(self)(words, np.argsort(order).astype(np.int32)[ids], texts.lengths, self.texts)
