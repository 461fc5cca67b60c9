"""`text.tokenizer` and the hashes of `text.ngrams`, as operations of a graph on one text."""

from functools import cached_property
from zlib import crc32

import numpy as np
import regex

from clue_tf.export.hugging_face import ops
from clue_tf.export.hugging_face.ops import Table, Value
from clue_tf.text.ngrams import LONGEST_RUN, LONGEST_WORD, MULTIPLIER, STEM_LETTERS
from clue_tf.text.tokenizer import IN_LINK, LINK, UNSPACED, Tokenizer, normalise

NO_HASH = -1  # in place of an n-gram that a text does not have
NOTHING = 0  # the character that pads, and has no bytes

_SPACE, _DIGIT, _LETTER, _UNSPACED, _MARK, _SYMBOL = range(6)
_KINDS = {
    _DIGIT: regex.compile(r"\d"),
    _UNSPACED: regex.compile(rf"[[\p{{L}}\p{{N}}]&&{UNSPACED}]", regex.V1),
    _LETTER: regex.compile(r"[\p{L}\p{N}]"),
    _MARK: regex.compile(r"\p{M}"),
    _SYMBOL: regex.compile(r"[\p{P}\p{S}]"),
}
_LINK_OPENINGS = ("http://", "https://", "www.")
_NO_BYTE = 256
_ALL_BITS = 2**32 - 1
# The table of the usual way to compute CRC-32, one byte at a time.
_CRC_TERMS = np.array([crc32(bytes([byte]), _ALL_BITS) ^ _ALL_BITS for byte in range(256)])


class Alphabet:
    """Numbers the characters that a tokenizer's pieces spell, and reads them back from its ids."""

    def __init__(self, spellings: list[str], tokenizer: Tokenizer) -> None:
        self._spellings = [*map(normalise, spellings)]
        needed = {*" #,._", *"".join(_LINK_OPENINGS)}
        characters = ["", *sorted(needed.union(*self._spellings))]
        self.number_of = {character: number for number, character in enumerate(characters)}
        kinds = [_kind(each, tokenizer.keep_punctuation) for each in characters]
        # The token of a link has characters of its own. It holds together as a letter with marks.
        self.of_link = np.arange(len(LINK)) + len(characters)
        self.kinds = np.array([*kinds, _UNSPACED, *[_MARK] * (len(LINK) - 1)])
        self.may_be_in_link = np.array([bool(regex.match(IN_LINK, each)) for each in characters])
        self._bytes = np.full((len(self.kinds), 4), _NO_BYTE)
        for row, character in zip(self._bytes, [*characters, *LINK], strict=True):
            row[: len(character.encode())] = [*character.encode()]
        self._table: Table | None = None

    def text_of(self, ids: Value) -> Value:
        """The characters that the ids spell, and a space after them."""
        sizes = np.array([*map(len, self._spellings)])
        all_spelled = np.array([self.number_of[x] for each in self._spellings for x in each])
        places = ids.like(np.arange(sizes.max()))
        sources = ops.take(sizes.cumsum() - sizes, ids)[:, None] + places
        is_spelled = places < ops.take(sizes, ids)[:, None]
        characters = ops.take(all_spelled, _flat(sources)[_flat(is_spelled)])
        return ops.concatenate([characters, [self.number_of[" "]]])

    def hashes(self, strings: Value) -> Value:
        """For strings (count, characters), the hash of each one up to each of its characters."""
        self._table = self._table or Table(strings.graph, self._bytes)
        steps = ops.reshape(self._table[strings], (ops.length(strings), -1)).then("Transpose")

        def add_byte(step: Value, state: Value) -> list[Value]:
            byte = steps[step]
            advanced = ops.take(_CRC_TERMS, (state ^ byte) & 255) ^ (state // 256)
            state = ops.where(byte < _NO_BYTE, advanced, state)
            return [state, state]

        _, states = ops.loop(ops.length(steps), add_byte, steps[0] * 0 + _ALL_BITS)
        after_characters = states[4 * ops.arange(ops.length(strings, 1)) + 3]
        return scrambled(after_characters.then("Transpose") ^ _ALL_BITS)


class Words:
    """The first `most` tokens of a text. One that has none gets a single token of no letters.

    Attributes:
        lengths: Each token's number of characters.
        letters: The tokens' first characters, as (tokens, characters), padded with `NOTHING`.
    """

    def __init__(self, alphabet: Alphabet, text: Value, most: int) -> None:
        self.alphabet = alphabet
        text = _with_links_replaced(alphabet, text)
        starts, ends = _bounds(alphabet, text)
        count = ops.clip(ops.length(starts), 1, most)
        starts, ends = (ops.concatenate([each, [0]])[:count] for each in (starts, ends))
        self.lengths = ends - starts
        places = ops.arange(ops.clip(ops.max(self.lengths), 1, LONGEST_WORD))
        sources = ops.minimum(starts[:, None] + places, ops.length(text) - 1)
        self.letters = ops.where(places < self.lengths[:, None], text[sources], NOTHING)

    @cached_property
    def hashes(self) -> Value:
        return self.alphabet.hashes(self.letters)[:, -1]

    @cached_property
    def stems(self) -> Value:
        spelled = [self.letters[:, :STEM_LETTERS], self.column(" ")]
        return self.alphabet.hashes(ops.concatenate(spelled, axis=1))[:, -1]

    @cached_property
    def pairs(self) -> Value:
        return scrambled((3 * before(self.hashes) + self.hashes) & _ALL_BITS)

    def nearby_pairs(self, window: int) -> list[Value]:
        """Each stem with the one that is 1 to `window` places before it."""
        found, earlier = [], self.stems
        for _ in range(window):
            earlier = before(earlier)
            found.append(scrambled((earlier + self.stems) & _ALL_BITS))
        return found

    @cached_property
    def runs(self) -> Value:
        """The hashes of the runs of characters in all the tokens, each with its two spaces."""
        padded = ops.concatenate([self.column(" "), self.letters, self.column("")], axis=1)
        places = ops.arange(ops.length(padded, 1))
        is_last = places.equals(ops.minimum(self.lengths, LONGEST_WORD)[:, None] + 1)
        padded = ops.where(is_last, self.alphabet.number_of[" "], padded)
        runs = ops.reshape(substrings(padded, places.like(LONGEST_RUN)), (-1, LONGEST_RUN))
        runs = runs[runs[:, 0] > NOTHING]
        return _flat(ops.where(runs > NOTHING, self.alphabet.hashes(runs), NO_HASH))

    def column(self, character: str) -> Value:
        """The same character for each token: (tokens, 1)."""
        return self.lengths[:, None] * 0 + self.alphabet.number_of[character]


def substrings(strings: Value, size: Value) -> Value:
    """For strings (count, places), the `size` characters from each place: (count, places, size)."""
    width = ops.length(strings, 1)
    places = ops.arange(width)[:, None] + ops.arange(size)
    return ops.where(places < width, strings[:, ops.minimum(places, width - 1)], NOTHING)


def scrambled(values: Value) -> Value:
    # This factor gives the same low bits as the multiplier, and the product fits in an int64.
    return ((values ^ (values // 2**15)) * (MULTIPLIER - 2**32)) & _ALL_BITS


def before(values: Value) -> Value:
    """The item before each one, or 0 at the start."""
    return ops.concatenate([[0], values])[:-1]


def _after(values: Value, distance: int = 1) -> Value:
    return ops.concatenate([values, [0] * distance])[distance:]


def _latest(values: Value, chosen: Value) -> Value:
    """For each place, the value at the last `chosen` place up to there, or 0 if there is none."""
    return ops.concatenate([[0], values[chosen]])[ops.cumsum(chosen)]


def _count_within(run: Value, counted: Value) -> Value:
    """For each place, how many are `counted` up to there since the last place outside a `run`."""
    totals = ops.cumsum(counted)
    return totals - _latest(totals, ~run)


def _flat(values: Value) -> Value:
    return values.then("Flatten", axis=0)[0]


def _with_links_replaced(alphabet: Alphabet, text: Value) -> Value:
    kinds, may_be_in_link = ops.take(alphabet.kinds, text), ops.take(alphabet.may_be_in_link, text)
    is_word = (kinds > _SPACE) & (kinds < _MARK) | text.equals(alphabet.number_of["_"])
    opens = text < 0
    for opening in _LINK_OPENINGS:
        matches = ~before(is_word) & _after(may_be_in_link, len(opening))
        for distance, character in enumerate(opening):
            matches &= _after(text, distance).equals(alphabet.number_of[character])
        opens |= matches
    in_link = _count_within(may_be_in_link, opens) > 0
    # No link is shorter than its token, so that takes its first places, and spaces take the rest.
    replacement = np.r_[0, alphabet.of_link, alphabet.number_of[" "]]
    places = ops.minimum(_count_within(in_link, in_link), len(replacement) - 1)
    text = ops.where(before(in_link) & kinds.equals(_MARK), alphabet.number_of[" "], text)
    return ops.where(in_link, ops.take(replacement, places), text)


def _bounds(alphabet: Alphabet, text: Value) -> tuple[Value, Value]:
    """Where each token starts, and where it ends."""
    own_kinds = ops.take(alphabet.kinds, text)
    # A mark belongs to the letter before it. After anything else, it is in no token.
    is_mark = own_kinds.equals(_MARK)
    kinds = _latest(own_kinds, ~is_mark)
    is_attached = is_mark & (kinds > _SPACE) & (kinds < _MARK)
    in_token = is_attached | (~is_mark & (kinds > _SPACE))
    in_word, is_digit = kinds.equals(_DIGIT) | kinds.equals(_LETTER), own_kinds.equals(_DIGIT)

    # A point or a comma joins digits into a number, which ends at the first letter.
    letters_so_far = _count_within(in_word, in_word & ~is_digit)
    is_point = text.equals(alphabet.number_of["."]) | text.equals(alphabet.number_of[","])
    joins = is_point & before(is_digit & letters_so_far.equals(0)) & _after(is_digit)
    ends_number = _latest(joins, ~in_word) & ~is_digit & letters_so_far.equals(1)

    continues = (in_word & before(in_word) & ~ends_number) | is_attached | joins | before(joins)
    places = ops.arange(ops.length(text))
    return places[in_token & ~continues], places[in_token & ~_after(continues)] + 1


def _kind(character: str, keeps_punctuation: bool) -> int:
    kind = next((kind for kind, pattern in _KINDS.items() if pattern.match(character)), _SPACE)
    return _SPACE if kind == _SYMBOL and not keeps_punctuation else kind
