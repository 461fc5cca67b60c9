"""The one tokenizer, shared by training and prediction."""

import html
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

import regex

# Model files record this. A change to what `Tokenizer` returns needs a new version beside this one.
TOKENIZER_VERSION = 1

LINK = "<url>"
NUMBER = "<num>"

_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[Xx][0-9A-Fa-f]{1,6});")
_LINE_BREAK_TAG = re.compile(r"<br ?/?>")
_LINK = re.compile(r"\b(?:https?://|www\.)[!#-;=?-~]+")
# Soft hyphens, joiners, direction marks and emoji variants. A zero-width space does part words.
_INVISIBLE = regex.compile(r"(?V1)[\p{Default_Ignorable_Code_Point}--\u200b]")
# What phones and word processors put in place of quotes and hyphens.
_PLAIN_PUNCTUATION = str.maketrans("‘’‚‛“”„‟‐‒–—―−", "''''" + '""""' + "------")

# Scripts written without spaces give a token for each character, with its marks.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORDS = (
    rf"{LINK}|\d+(?:[.,]\d+)+"
    rf"|[[\p{{L}}\p{{N}}]--{_UNSPACED}][[\p{{L}}\p{{N}}--{_UNSPACED}]\p{{M}}]*"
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
    folded = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()
    composed = unicodedata.normalize("NFKC", folded)  # folding can decompose a letter
    return composed.translate(_PLAIN_PUNCTUATION)


def cleaned(text: str) -> str:
    """The text as a pretrained encoder gets it: without markup, and with single spaces."""
    text = _LINE_BREAK_TAG.sub(" ", _ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
    return " ".join(text.encode(errors="replace").decode().split())


@dataclass(frozen=True)
class Tokenizer:
    """Splits a text into lower-case words, numbers and punctuation marks."""

    mask_numbers: bool = False
    keep_punctuation: bool = True
    stop_words: frozenset[str] = frozenset()

    def __call__(self, text: str) -> list[str]:
        if "&" in text:
            text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
        text = _LINE_BREAK_TAG.sub(" ", normalise(text))
        if "://" in text or "www." in text:
            text = _LINK.sub(LINK, text)
        if text.isascii():
            tokens = _ascii_tokens(text, _ASCII[self.keep_punctuation])
        else:
            tokens = _ANY_SCRIPT[self.keep_punctuation].findall(text)
        if self.mask_numbers:
            tokens = [
                NUMBER if token[0].isdecimal() and _is_number(token) else token for token in tokens
            ]
        if self.stop_words:
            tokens = [token for token in tokens if token not in self.stop_words]
        return tokens

    def spans(self, text: str) -> Iterator[tuple[str, int, int]]:
        """Each token of a `cleaned` text, and where it starts and ends there."""
        for match in _AS_WRITTEN.finditer(text):
            yield from ((token, *match.span()) for token in self(match[0]))


def _ascii_tokens(text: str, pattern: re.Pattern[str]) -> list[str]:
    """`pattern.findall(text)`, but most words need no pattern."""
    tokens = []
    for part in text.split():
        if part.isalnum():
            tokens.append(part)
        else:
            tokens += pattern.findall(part)
    return tokens


def _is_number(token: str) -> bool:
    return token.replace(",", "").replace(".", "").isdecimal()
