"""The one tokenizer, shared by training and prediction. See docs/reference/tokenizer.md."""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import regex

from clue_tf.text.chunks import chunks_of
from clue_tf.text.sequences import slices_of
from clue_tf.text.tokens import Tokens

# Model files record theirs. A change to what `Tokenizer` returns needs a new version beside these.
TOKENIZER_VERSIONS = (1, 2)

LINK = "<url>"
NUMBER = "<num>"
CHARACTERS_AT_ONCE = 1 << 21  # bounds the memory that tokenizing in bulk takes
_FEWEST_IN_BULK = 16  # texts

_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[Xx][0-9A-Fa-f]{1,6});")
_LINE_BREAK_TAG = re.compile(r"<br ?/?>")
_LINK = re.compile(r"\b(?:https?://|www\.)[!#-;=?-~]+")
# Soft hyphens, joiners, direction marks and emoji variants. A zero-width space separates words.
INVISIBLE = r"[\p{Default_Ignorable_Code_Point}--\u200b]"
_INVISIBLE = regex.compile(INVISIBLE, regex.V1)
# Normalising sorts a run of marks, in quadratic time. No language has runs of over 30.
MARK_IN_RUN = r"[\p{M}\uff9e\uff9f]"
_LONG_RUN_OF_MARKS = regex.compile(f"({MARK_IN_RUN}{{30}}){MARK_IN_RUN}+")
# Hebrew's points and accents, then Arabic's tatweel and its marks other than hamza and madda.
OPTIONAL_MARK = (
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
    "\u0640\u0610-\u061a\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed]"
)
_OPTIONAL_MARKS = re.compile(OPTIONAL_MARK)
# What phones and word processors put in place of quotes and hyphens.
_PLAIN_PUNCTUATION = str.maketrans("‘’‚‛“”„‟‐‒–—―−", "''''" + '""""' + "------")

# Scripts written without spaces give a token for each character, with its marks.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORDS = (
    rf"{LINK}|\d+(?:[.,]\d+)+"
    rf"|[[\p{{L}}\p{{N}}]--{UNSPACED}][[\p{{L}}\p{{N}}--{UNSPACED}]\p{{M}}]*"
    r"|[\p{L}\p{N}]\p{M}*"
)
_ASCII_WORDS = rf"{LINK}|[0-9]+(?:[.,][0-9]+)+|[a-z0-9]+"

# Both are keyed by `keep_punctuation`. The ASCII patterns give the same tokens, faster.
_ANY_SCRIPT = {
    False: regex.compile(_WORDS, regex.V1),
    True: regex.compile(_WORDS + r"|[\p{P}\p{S}]", regex.V1),
}
_ASCII = {False: re.compile(_ASCII_WORDS), True: re.compile(_ASCII_WORDS + "|[!-~]")}
_AS_WRITTEN = regex.compile(rf"{_LINK.pattern}|{_WORDS}|\S", regex.V1)


def normalise(text: str) -> str:
    """Fold case and the different ways Unicode has to write the same thing."""
    if text.isascii():
        return text.lower()
    visible = _LONG_RUN_OF_MARKS.sub(r"\1", _INVISIBLE.sub("", text))
    folded = unicodedata.normalize("NFKC", visible).casefold()
    composed = unicodedata.normalize("NFKC", folded)  # folding can decompose a letter
    return composed.translate(_PLAIN_PUNCTUATION)


def is_word(token: str) -> bool:
    """Whether a token is letters and digits. Unlike `str.isalnum`, this allows their marks."""
    return token[:1].isalnum() and all(unicodedata.category(each)[0] in "LMN" for each in token)


@dataclass(frozen=True)
class Tokenizer:
    """Splits a text into lower-case words, numbers and punctuation marks."""

    mask_numbers: bool = False
    keep_punctuation: bool = True
    stop_words: frozenset[str] = frozenset()
    version: int = 1  # the default is for the first release's pickles. Training asks for the latest

    @property
    def requires(self) -> tuple[str, ...]:
        return (f"tokenizer-{self.version}",) if self.version > 1 else ()

    def __call__(self, text: str) -> list[str]:
        return self._split(self._normalised(text))

    def of_texts(self, texts: Sequence[str], most: int | None = None) -> Tokens:
        """Each text's tokens, or its first `most`. For many texts this is quicker than a loop."""
        read = texts
        if most and max(map(len, texts), default=0) > most:
            read = [self._opening(text, most) for text in texts]
        if len(texts) < _FEWEST_IN_BULK:
            tokens = Tokens.of(map(self, read))
        else:
            parts = slices_of(np.fromiter(map(len, read), np.intp), CHARACTERS_AT_ONCE)
            found = (self._in_bulk(read[part]) for part in parts)
            tokens = Tokens.joined(found) if len(parts) > 1 else next(found)
        return replace(tokens.cut(most) if most else tokens, texts=list(texts))

    def _in_bulk(self, texts: Sequence[str]) -> Tokens:
        """Each distinct chunk is split once, and a plain word needs no splitting."""
        chunks = chunks_of([*map(self._normalised, texts)])
        words, lengths = chunks.words, np.ones(len(chunks.words), np.intp)
        is_plain = np.fromiter(map(str.isalpha, words), bool)
        is_plain &= np.fromiter(map(str.isascii, words), bool)
        # With stop words, even a plain word may give no token.
        places = range(len(words)) if self.stop_words else np.flatnonzero(~is_plain).tolist()
        tokens: list[str] = []
        done = 0
        for place in places:
            split = self._split(words[place])
            lengths[place] = len(split)
            tokens += words[done:place] + split
            done = place + 1
        return chunks.replaced(Tokens.of_flat(tokens + words[done:], lengths))

    def _normalised(self, text: str) -> str:
        if "&" in text:
            text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
        text = text.lower() if text.isascii() else self._unmarked(normalise(text))
        if "<" in text:
            text = _LINE_BREAK_TAG.sub(" ", text)
        return _LINK.sub(LINK, text) if "://" in text or "www." in text else text

    def _split(self, text: str) -> list[str]:
        tokens = (_ASCII if text.isascii() else _ANY_SCRIPT)[self.keep_punctuation].findall(text)
        if self.mask_numbers:
            tokens = [
                NUMBER if token[0].isdecimal() and _is_number(token) else token for token in tokens
            ]
        if self.stop_words:
            tokens = [token for token in tokens if token not in self.stop_words]
        return tokens

    def first(self, text: str, count: int) -> list[str]:
        """`self(text)[:count]`, without reading more of a long text than that takes."""
        return self(self._opening(text, count))[:count]

    def _opening(self, text: str, count: int) -> str:
        """A start of the text that is long enough to give its first `count` tokens."""
        size = 16 * count + 1000
        # A cut changes only the last few tokens before it.
        while size < len(text) and len(self(text[:size])) < count + 40:
            size *= 4
        return text[:size]

    def cleaned(self, text: str) -> str:
        """The text as a pretrained encoder gets it: without markup, and with single spaces."""
        text = _LINE_BREAK_TAG.sub(" ", _ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
        return " ".join(self._unmarked(text).encode(errors="replace").decode().split())

    def _unmarked(self, text: str) -> str:
        return text if self.version == 1 or text.isascii() else _OPTIONAL_MARKS.sub("", text)

    def spans(self, text: str) -> Iterator[tuple[str, int, int]]:
        """Each token of a `cleaned` text, and where it starts and ends there."""
        for match in _AS_WRITTEN.finditer(text):
            yield from ((token, *match.span()) for token in self(match[0]))


def _is_number(token: str) -> bool:
    return token.replace(",", "").replace(".", "").isdecimal()
