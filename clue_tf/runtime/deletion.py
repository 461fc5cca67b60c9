"""Scoring a text's words by how far a label's log-odds fall when each is deleted.

Reading a long text once for each of its words would take quadratic time. So each word is first
deleted from a short passage alone, and only those that matter most are then deleted from the whole
text. Every occurrence of a word is deleted at once, or its repeats would cover for each other.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from clue_tf.text.sequences import Floats
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens

Span = tuple[str, int, int]  # a token, and where it starts and ends in its text
LogOdds = Callable[[Tokens], Floats]  # of the label, for each of some texts

# All scores are exact if that means reading at most this many tokens, or the text this often.
_MOST_TOKENS_READ = 6000
_MOST_READINGS = 22
_PASSAGE = 10  # tokens
_EXACT_WORDS = 16
_VARIANTS_AT_ONCE = 256


@dataclass(frozen=True)
class Text:
    """A text's tokens. For a model that reads texts as they were written, also that string."""

    tokens: list[str]
    written: str = ""
    spans: tuple[Span, ...] = ()

    @classmethod
    def as_written(cls, text: str, tokenizer: Tokenizer, most: int) -> "Text":
        """The text up to the end of the last of its first `most` tokens."""
        text = tokenizer.cleaned(text)
        spans = tuple(islice(tokenizer.spans(text), most))
        return cls([token for token, _, _ in spans], text[: spans[-1][2]] if spans else text, spans)

    def passage(self, start: int, stop: int) -> "Text":
        spans = self.spans[start:stop]
        if not spans:
            return Text(self.tokens[start:stop])
        first, last = spans[0][1], spans[-1][2]
        moved = tuple((token, begin - first, end - first) for token, begin, end in spans)
        return Text(self.tokens[start:stop], self.written[first:last], moved)

    def without(self, word: str | None) -> tuple[list[str], str]:
        """The other tokens, and the string less the spans of that word."""
        text = self.written
        for _, start, end in reversed([*dict.fromkeys(x for x in self.spans if x[0] == word)]):
            # Without a space, deleting the mark from "and/or" would make a new word.
            gap = " " if text[start - 1 : start].isalnum() and not text[start:end].isalnum() else ""
            text = text[:start] + gap + text[end:]
        return [token for token in self.tokens if token != word], text


def deletion_scores(log_odds: LogOdds, text: Text) -> Floats:
    """A score for each token."""
    words = [*dict.fromkeys(text.tokens)]
    if is_exact(text.tokens):
        scores = _falls(log_odds, [(text, words)])
    else:
        scores = _estimates(log_odds, text)
        # The words that speak against the label count too, but less than those for it.
        chosen = np.argsort(-np.maximum(scores, -scores / 4), kind="stable")[:_EXACT_WORDS]
        exact = _falls(log_odds, [(text, [words[number] for number in chosen])])
        # A word moves a passage more than a whole text. The exact scores show by how much.
        scores *= np.abs(exact).sum() / (np.abs(scores[chosen]).sum() or 1)
        scores[chosen] = exact
    score_of = dict(zip(words, scores, strict=True))
    return np.array([score_of[token] for token in text.tokens], np.float32)


def is_exact(tokens: list[str]) -> bool:
    readings = len(set(tokens)) + 1
    return readings <= _MOST_READINGS or readings * len(tokens) <= _MOST_TOKENS_READ


def tokens_read(tokens: list[str]) -> int:
    """About how many tokens the model reads for the scores of a text that has these."""
    words = len(set(tokens))
    if is_exact(tokens):
        return (words + 1) * len(tokens)
    return (_EXACT_WORDS + 2) * len(tokens) + words * _PASSAGE


def _estimates(log_odds: LogOdds, text: Text) -> Floats:
    """For each distinct word, from the passage in which it first occurs."""
    passages, in_passage = [], Counter[str]()
    for start in range(0, len(text.tokens), _PASSAGE):
        passage = text.passage(start, start + _PASSAGE)
        new = Counter(token for token in passage.tokens if token not in in_passage)
        in_passage.update(new)
        if new:
            passages.append((passage, [*new]))
    in_text = Counter(text.tokens)
    repeats = np.array([in_text[word] / count for word, count in in_passage.items()], np.float32)
    # A word's other occurrences add to its score, but not all in the same direction.
    return _falls(log_odds, passages) * np.sqrt(repeats)


def _falls(log_odds: LogOdds, texts: list[tuple[Text, list[str]]]) -> Floats:
    """For each text in turn, how far its log-odds fall without each of the words beside it."""
    variants = [(text, word) for text, words in texts for word in (None, *words)]
    found = []
    for start in range(0, len(variants), _VARIANTS_AT_ONCE):
        batch = (text.without(word) for text, word in variants[start : start + _VARIANTS_AT_ONCE])
        found.append(log_odds(Tokens.of(*zip(*batch, strict=True))))
    is_whole, values = np.array([word is None for _, word in variants]), np.concatenate(found)
    of_whole = values[is_whole][is_whole.cumsum() - 1]
    return (of_whole - values)[~is_whole]
