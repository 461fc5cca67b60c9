"""Naming groups of texts by the words that set them apart, in any language."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from clue_tf.runtime.formulas import unit_length
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokenizer import UNSPACED, Tokenizer, normalise
from clue_tf.text.vocabulary import FEWEST_ROWS_TO_SPELL

_CHARACTERS_READ = 1000
_TEXTS_COUNTED = 300  # of each group
_CANDIDATES = 16
_TERMS_IN_A_NAME = 3
_RUN_LENGTHS = (2, 3, 4)
# There is a list of stop words only for English. In any language, the words that are both short and
# among the commonest count as such.
_COMMONEST, _SHORT = 40, 3
_SHARE_OF_A_STOP_WORD = 0.25  # of the texts, from which any word is one
# What the tokenizer leaves of English contractions.
_FRAGMENTS = {"ve", "ll", "don", "won", "ain"} | {
    f"{verb}n"
    for verb in [
        "is",
        "are",
        "was",
        "were",
        "has",
        "have",
        "had",
        "does",
        "did",
        "would",
        "could",
        "should",
    ]
}

_UNSPACED = regex.compile(UNSPACED)
_LINK_OR_ADDRESS = regex.compile(r"\S*(?:://|www\.|@)\S*", regex.ASCII)
_SPACED_LETTER = rf"[[\p{{L}}\p{{M}}]--{UNSPACED}]"
_PIECE = regex.compile(
    rf"(?:{UNSPACED}\p{{M}}*)+|{_SPACED_LETTER}[{_SPACED_LETTER}\d]*(?:'{_SPACED_LETTER}+)?|\S",
    regex.V1,
)


def terms_of(text: str) -> set[str]:
    """A text's words and pairs of words. In a script without spaces, short runs stand for words."""
    plain = normalise(Tokenizer().cleaned(text[:_CHARACTERS_READ])).replace("’", "'")
    pieces = _PIECE.findall(_LINK_OR_ADDRESS.sub(" ", plain))
    words = [*map(_telling_word, pieces)]
    pairs = (" ".join(pair) for pair in pairwise(words) if all(pair))
    return {*filter(None, words), *pairs, *_runs(pieces)}


def characteristic_terms(
    texts: Sequence[str], groups: Integers, count: int, fewest_texts: int = 1
) -> list[list[str]]:
    """For each of `count` groups, the terms that it has most in excess, the strongest first."""
    of_groups = [Counter[str]() for _ in range(count)]
    for number, counts in enumerate(of_groups):
        for row in np.flatnonzero(groups == number)[:_TEXTS_COUNTED]:
            counts.update(sorted(terms_of(texts[row])))
    overall = Counter[str]()
    for counts in of_groups:
        overall.update(counts)
    short = _short_and_common(overall, texts)

    def ranked(own: Counter[str]) -> list[str]:
        share = own.total() / max(overall.total(), 1)

        def excess(term: str) -> tuple[float, int]:
            expected = share * overall[term]
            return (own[term] - expected) / (expected + 1) ** 0.5, len(term)

        def is_telling(term: str) -> bool:
            words = term.split()  # of which each must pull its weight
            in_excess = all(excess(word)[0] > max(excess(term)[0] / 2, 0) for word in words)
            return in_excess and overall[term] >= fewest_texts and short.isdisjoint(words)

        usable = filter(is_telling, own)
        return sorted(usable, key=excess, reverse=True)[: 4 * _CANDIDATES]

    return [*map(ranked, of_groups)]


def telling_words(words: Iterable[str], texts: Sequence[str]) -> list[str]:
    """Those of a tokenizer's words that are no stop words of these texts, and no fragments."""
    counts = Counter(term for text in texts for term in sorted(terms_of(text)))
    most, short = max(_SHARE_OF_A_STOP_WORD * len(texts), 9), _short_and_common(counts, texts)
    kept = (word for word in words if _telling_word(word) == word or _UNSPACED.match(word))
    return [x for x in kept if counts[x] <= most and x not in short and x not in _FRAGMENTS]


def without_overlaps(terms: Iterable[str], most: int) -> list[str]:
    """The first terms, leaving out any that repeats a part of an earlier one."""
    chosen: list[str] = []
    for term in terms:
        if len(chosen) < most and not any(_overlap(term, other) for other in chosen):
            chosen.append(term)
    return chosen


def named_groups(
    texts: Sequence[str], vectors: Floats, groups: Integers, encode: Callable[[list[str]], Floats]
) -> list[list[str]]:
    """Each group's terms, of which those that mean what its texts mean come first.

    A name goes into a model file, so it has no term that few texts have.
    """
    each = characteristic_terms(texts, groups, groups.max() + 1, FEWEST_ROWS_TO_SPELL)
    ranked = []
    for number, terms in enumerate(each):
        if terms := terms[:_CANDIDATES]:
            direction = unit_length(vectors[groups == number].mean(axis=0) - vectors.mean(axis=0))
            # Each step down the ranking by counts costs a little nearness.
            merits = encode(terms) @ direction - 0.01 * np.arange(len(terms))
            terms = [terms[place] for place in np.argsort(-merits, kind="stable")]
        ranked.append(without_overlaps(terms, _CANDIDATES))
    return ranked


def distinct_names(terms_of_groups: list[list[str]]) -> list[str]:
    names: list[str] = []
    for number, terms in enumerate(terms_of_groups, 1):
        name = ", ".join(terms[:_TERMS_IN_A_NAME]) or f"group {number}"
        names.append(f"{name} {number}" if name in names else name)
    return names


def _telling_word(piece: str) -> str:
    """Empty for a sign, a stop word or a contraction. Of "l'hôtel" or "card's", the long part."""
    word = max(piece.split("'"), key=len)
    is_letter = len(word) == 1 and word.isascii()
    if not word[:1].isalpha() or is_letter or _UNSPACED.match(word) or piece.endswith("n't"):
        return ""
    return "" if word in ENGLISH_STOP_WORDS or (len(word) < 3 and word != piece) else word


def _runs(pieces: list[str]) -> Iterator[str]:
    for piece in filter(_UNSPACED.match, pieces):
        letters = regex.findall(r"\X", piece)
        for length in _RUN_LENGTHS:
            starts = range(len(letters) - length + 1)
            yield from ("".join(letters[start : start + length]) for start in starts)


def _short_and_common(counts: Counter[str], texts: Sequence[str]) -> set[str]:
    """English has its own list, and its other short words, such as "pin" or "app", say much."""
    if sum(map(_has_english_stop_word, texts[:200])) > len(texts[:200]) / 2:
        return set()
    commonest = (term for term, _ in counts.most_common(_COMMONEST))
    return {term for term in commonest if len(term) <= _SHORT and not _UNSPACED.match(term)}


def _has_english_stop_word(text: str) -> bool:
    words = text[:_CHARACTERS_READ].lower().split()
    return not {"the", "to", "my", "i", "is", "of", "and", "you", "what", "for"}.isdisjoint(words)


def _overlap(term: str, other: str) -> bool:
    if _UNSPACED.match(term):
        return not {*pairwise(term)}.isdisjoint(pairwise(other))
    # Words that start alike, such as "refund" and "refunds", are mostly forms of one word.
    stems, others = ({word[:5].removesuffix("s") for word in x.split()} for x in (term, other))
    return not stems.isdisjoint(others)
