"""New texts for a teacher to label, made from a corpus's own and from words that it lacks."""

import random
from collections.abc import Callable, Sequence
from itertools import accumulate, cycle, islice, pairwise

import numpy as np

from clue_tf.text.tokenizer import Tokenizer, is_word
from clue_tf.text.vectors import WordVectors

# A text is a list of (token, that token as written with any space before it), so that a script
# without spaces stays without them.
Text = list[tuple[str, str]]

_LONGEST = 40  # tokens. Of a longer text, a stretch is used
_MOST_OF_A_TEXT = 36  # new texts that are made from one
_MOST_SOURCES = 20_000
_NEIGHBOURS = 15  # similar words, from which a replacement is drawn
_CHANGED_SHARE = 0.3  # of the tokens that an edit swaps or drops


def derived_texts(
    texts: Sequence[str],
    words: list[str],
    vectors: WordVectors,
    tokenizer: Tokenizer,
    most_tokens: int,
    seed: int,
) -> list[str]:
    """Each of `words` as a text of its own, then edited `texts` of `most_tokens` tokens in all.

    `words` must be in order of falling frequency.
    """
    rng = random.Random(seed)
    sample = rng.sample(texts, min(len(texts), _MOST_SOURCES))
    sources = [text for written in sample if (text := _split(written, tokenizer))]
    editor, derived, tokens = _Editor(sources, words, vectors, rng), [], 0
    for text in islice(cycle(sources), _MOST_OF_A_TEXT * len(sources)):
        if tokens >= most_tokens:
            break
        derived.append(editor.edited(text))
        tokens += len(derived[-1])
    return [*filter(None, dict.fromkeys([*filter(is_word, words), *map(_joined, derived)]))]


def _split(written: str, tokenizer: Tokenizer) -> Text:
    cleaned, text, last = tokenizer.cleaned(written[: 500 * _LONGEST]), [], 0
    for token, _, end in islice(tokenizer.spans(cleaned), 10 * _LONGEST):
        text.append((token, cleaned[last:end]))
        last = end
    return text


class _Editor:
    """Makes one random edit to a text. The numbers beside the edits are their odds."""

    def __init__(
        self, texts: list[Text], words: list[str], vectors: WordVectors, rng: random.Random
    ) -> None:
        self._texts, self._words, self._rng = texts, words, rng
        self._neighbours = _neighbours(words, vectors)
        self._zipf = [*accumulate(1 / (300 + rank) for rank in range(len(words)))]
        self._edits: dict[Callable[[Text], Text], int] = {
            self._swapped: 6 if self._neighbours else 0,
            self._with_any_word: 5,
            self._spliced: 3,
            self._dropped: 2,
            self._phrase: 2,
        }

    def edited(self, text: Text) -> Text:
        [edit] = self._rng.choices([*self._edits], [*self._edits.values()])
        return edit(self._stretch(text, _LONGEST))

    def _swapped(self, text: Text) -> Text:
        return [
            _in_place_of(each, self._rng.choice(self._neighbours[each[0]]))
            if each[0] in self._neighbours and self._rng.random() < _CHANGED_SHARE
            else each
            for each in text
        ]

    def _with_any_word(self, text: Text) -> Text:
        at = self._rng.randrange(len(text))
        [word] = self._rng.choices(self._words, cum_weights=self._zipf)
        return [*text[:at], _in_place_of(text[at], word), *text[at + 1 :]]

    def _spliced(self, text: Text) -> Text:
        other = self._stretch(self._rng.choice(self._texts), _LONGEST)
        return text[: self._rng.randint(1, len(text))] + other[self._rng.randrange(len(other)) :]

    def _dropped(self, text: Text) -> Text:
        return [each for each in text if self._rng.random() >= _CHANGED_SHARE]

    def _phrase(self, text: Text) -> Text:
        return self._stretch(text, self._rng.randint(2, 4))

    def _stretch(self, text: Text, length: int) -> Text:
        start = self._rng.randint(0, max(len(text) - length, 0))
        return text[start : start + length]


def _in_place_of(old: tuple[str, str], word: str) -> tuple[str, str]:
    return word, f" {word}" if old[1].startswith(" ") else word


def _joined(text: Text) -> str:
    """Words that a mark kept apart must not run together. Single characters may, as in Chinese."""
    parts = []
    for (before, _), (token, written) in pairwise([("", ""), *text]):
        would_merge = is_word(before) and is_word(token) and len(before + token) > 2
        parts.append(" " + written.lstrip() if would_merge else written)
    return "".join(parts).strip()


def _neighbours(words: list[str], vectors: WordVectors) -> dict[str, list[str]]:
    """The words whose vectors are nearest to each word's."""
    # These are slow to import, and most runs have no teacher.
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import normalize

    rows = np.flatnonzero(vectors.found & np.array([*map(is_word, words)], bool))
    if len(rows) < 2:
        return {}
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(rows) - 1))
    nearest = search.fit(normalize(vectors.matrix[rows])).kneighbors(return_distance=False)
    return {
        words[row]: [words[n] for n in rows[near]] for row, near in zip(rows, nearest, strict=True)
    }
