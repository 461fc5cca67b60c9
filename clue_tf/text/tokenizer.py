"""The one tokenizer, shared by training and prediction. See docs/reference/tokenizer.md."""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from string import ascii_letters, digits, punctuation

import numpy as np
import regex

from clue_tf.text.sequences import Integers, Sequences, slices_of
from clue_tf.text.tokens import Tokens

_SPACE, _MARK, _POINT, _LETTER, _DIGIT = range(5)
# A link's token has angle brackets, so they count as letters, as do the bytes outside ASCII.
_MEMBERS = {_LETTER: ascii_letters + "<>", _DIGIT: digits, _POINT: ".,", _MARK: punctuation}
_KINDS = bytes(
    next((kind for kind, members in _MEMBERS.items() if chr(byte) in members), _SPACE)
    for byte in range(128)
) + bytes([_LETTER] * 128)
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([256**size - 1 for size in range(9)], np.uint64)


def chunks_of(texts: list[str]) -> Tokens:
    """Cut texts into chunks. No token spans two, and in ASCII nearly every chunk is one token."""
    # Once glibc has freed a block this large, it reuses the memory of the arrays below. Otherwise
    # it returns each to the system, and the page faults take a quarter of a small model's time.
    np.empty(30 << 20, np.uint8)
    encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
    data = b" ".join([b"", *encoded, bytes(16)])
    kinds = np.frombuffer(data.translate(_KINDS), np.uint8)
    in_word, shown = kinds >= _LETTER, kinds > _SPACE
    # A point may be part of a number, in any script, unless a space or a mark is next to it.
    in_word[1:-1] |= (kinds[1:-1] == _POINT) & in_word[:-2] & in_word[2:]
    apart = ~(in_word[:-1] & in_word[1:])
    starts, ends = (np.flatnonzero(apart & side) + 1 for side in (shown[1:], shown[:-1]))

    firsts = _first_occurrences(data, starts, ends)
    is_first = firsts == np.arange(len(firsts))
    # Each distinct chunk is taken with the byte after it, which becomes a space to split at.
    chunks = Sequences(np.frombuffer(data, np.uint8), starts, ends + 1 - starts)
    distinct = chunks[np.flatnonzero(is_first)]
    spelled = distinct.end_to_end()
    spelled[distinct.lengths.cumsum() - 1] = ord(" ")
    text_ends = (np.fromiter(map(len, encoded), np.intp, len(texts)) + 1).cumsum()
    return Tokens(
        spelled.tobytes().decode(errors="surrogatepass").split(" ")[:-1],
        (is_first.cumsum(dtype=np.int32) - 1).take(firsts),
        np.diff(np.searchsorted(starts, text_ends), prepend=0),
    )


def _first_occurrences(data: bytes, starts: Integers, ends: Integers) -> Integers:
    """For each chunk, the number of the first one that is equal to it."""
    sizes, bits = ends - starts, len(starts).bit_length()
    # A chunk of under sixteen bytes fits in two 64-bit numbers, which index a hash table.
    eight_bytes = np.ndarray(len(data) - 7, "<u8", data, strides=1)
    head, tail = eight_bytes[starts] & _MASKS.take(sizes, mode="clip"), np.zeros(len(sizes), "u8")
    long = np.flatnonzero(sizes > 8)
    tail[long] = eight_bytes[starts[long] + 8] & _MASKS.take(sizes[long] - 8, mode="clip")
    slots = ((head + tail * _SCRAMBLER) * _SCRAMBLER >> np.uint64(64 - bits)).view(np.int64)
    table = np.full(1 << bits, len(starts))
    np.minimum.at(table, slots, np.arange(len(starts)))
    firsts = table.take(slots)

    # Longer ones, and the few whose slot another has taken, go through a dictionary.
    others = np.flatnonzero(
        (head.take(firsts) != head) | (tail.take(firsts) != tail) | (sizes >= 16)
    )
    spans = zip(starts[others].tolist(), ends[others].tolist(), strict=True)
    seen: dict[bytes, int] = {}
    firsts[others] = [*map(seen.setdefault, [data[a:b] for a, b in spans], others.tolist())]
    return firsts


# Model files record theirs. A change to what `Tokenizer` returns needs a new version beside these.
TOKENIZER_VERSIONS = (1, 2)

LINK = "<url>"
NUMBER = "<num>"
CHARACTERS_AT_ONCE = 1 << 21  # bounds the memory that tokenizing in bulk takes
_FEWEST_IN_BULK = 16  # texts

_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[Xx][0-9A-Fa-f]{1,6});")
_LINE_BREAK_TAG = re.compile(r"<br ?/?>")
IN_LINK = "[!#-;=?-~]"
_LINK = re.compile(rf"\b(?:https?://|www\.){IN_LINK}+")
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
