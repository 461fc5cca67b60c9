"""Telling English texts from others, with few false alarms on names, typos and short texts."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import regex

_CHARACTERS_READ = 400
_TEXTS_SAMPLED = 2000
# Less than this in Latin script could be a typo or jargon as well as another language.
_FEWEST_WORDS = 2
_FEWEST_LETTERS = 6
# How many times as likely as English another language must be: for the whole text, and for the
# text without its names.
_ODDS = 30
_ODDS_WITHOUT_NAMES = 3
# py3langid's codes for English, for Nigerian Pidgin, which slang resembles, and for no language.
_AS_GOOD_AS_ENGLISH = ("en", "pcm", "zxx")

_WORD = regex.compile(r"[\p{L}\p{M}]+(?:['’-][\p{L}\p{M}]+)*")
_LINK_OR_HANDLE = regex.compile(r"\S*(?:://|www\.|@|_)\S*", regex.ASCII)
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_OTHER_LETTER = regex.compile(r"[\p{L}--\p{Latin}--\p{Common}]", regex.V1)


def other_languages(texts: Sequence[str]) -> tuple[Counter[str], int]:
    """Count each language but English in a sample. Also return the size of the sample."""
    size = min(len(texts), _TEXTS_SAMPLED)
    rows = np.random.default_rng(0).choice(len(texts), size, replace=False)
    found = (other_language(texts[row]) for row in rows)
    return Counter(filter(None, found)), size


def other_language(text: str) -> str | None:
    """The ISO 639 code of the text's language, if that is clearly not English."""
    if is_in_other_script(text):
        return _identifier().classify(_opening(text))[0]
    words = words_without_names(text)
    if len(set(words)) < _FEWEST_WORDS or sum(map(len, words)) < _FEWEST_LETTERS:
        return None
    if not _likelier_language(" ".join(words), _ODDS_WITHOUT_NAMES):
        return None
    return _likelier_language(_opening(text), _ODDS)


def is_in_other_script(text: str) -> bool:
    if text.isascii():
        return False
    opening = _opening(text)
    others = "".join(_OTHER_LETTER.findall(opening))
    # Bytes are compared, since a Chinese character says about as much as three Latin letters. One
    # letter alone is a symbol or part of an emoticon.
    return len(set(others)) > 1 and len(others.encode()) > len(_LATIN_LETTER.findall(opening))


def words_without_names(text: str) -> list[str]:
    """The text's first words, without the capitalised ones, which may be names in any language."""
    opening = _opening(text)
    words = _WORD.findall(opening.lower() if opening.isupper() else opening)
    return [word for word in words if not word[0].isupper()]


@cache
def can_identify() -> bool:
    """A light install lacks py3langid, and loading its model needs a folder for temporary files."""
    try:
        _identifier()
    except (ImportError, OSError):
        return False
    return True


def _likelier_language(text: str, odds: float) -> str | None:
    ranking = _identifier().rank(text)
    language, probability = ranking[0]
    if language in _AS_GOOD_AS_ENGLISH or probability < odds * dict(ranking)["en"]:
        return None
    return language


def _opening(text: str) -> str:
    return _LINK_OR_HANDLE.sub(" ", unicodedata.normalize("NFKC", text[:_CHARACTERS_READ]))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
