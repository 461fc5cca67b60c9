"""Finding the texts that a model could read only in part, so that its answer can say so."""

from itertools import compress

import numpy as np
import regex

from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.threads import one_thread
from clue_tf.text.languages import (
    can_identify,
    is_in_other_script,
    other_language,
    words_without_names,
)
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.tokens import Tokens

# An encoder has these words whole if it was pretrained on their language.
_ENGLISH_WORDS = ["because", "should", "people", "without", "already", "yesterday"]
_OTHER_WORDS = [
    ["vielleicht", "zwischen", "immer"],
    ["toujours", "beaucoup", "pendant"],
    ["siempre", "porque", "ahora"],
    ["всегда", "может", "только"],
    ["这", "们", "说"],
]
# A text is taken for English if at most this share of its letters is in words that the encoder
# must split into pieces.
_SHARE_UNKNOWN_IN_ENGLISH = 0.4
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")


def were_cut(classifier: Classifier, tokens: Tokens) -> list[bool]:
    """Whether each text goes on past what the model, or the network in it, reads."""
    saved = classifier.saved
    if encoder := _encoder_of(classifier):
        return encoder.cuts(tokens.texts)
    most = saved.parts[0].max_length
    is_cut = tokens.lengths > most
    # The tokens were already cut at `max_length`, so a text of just that length may have had more.
    for row in np.flatnonzero(tokens.lengths == saved.max_length):
        is_cut[row] = len(saved.tokenizer.first(tokens.texts[row], most + 1)) > most
    return is_cut.tolist()


def in_unread_language(classifier: Classifier, texts: list[str]) -> list[bool]:
    """Whether each text is clearly not in English, if the model's encoder knows only that."""
    encoder = _encoder_of(classifier)
    if not (encoder and _knows_only_english(encoder)):
        return [False] * len(texts)
    # An encoder splits "don't" and "well-known" too, though they are English.
    words_of_texts = [_LETTERS.findall(" ".join(words_without_names(text))) for text in texts]
    distinct = list({word for words in words_of_texts for word in words if word.isascii()})
    known = set(compress(distinct, encoder.known(distinct)))

    def is_foreign(text: str, words: list[str]) -> bool:
        if is_in_other_script(text):
            return True
        # Most English texts end here, so that the language identifier is seldom even loaded.
        unknown = "".join(word for word in words if word not in known)
        if len(unknown) <= _SHARE_UNKNOWN_IN_ENGLISH * len("".join(words)):
            return False
        return can_identify() and other_language(text) is not None

    with one_thread():
        return [*map(is_foreign, texts, words_of_texts)]


def _knows_only_english(encoder: PieceFeaturizer) -> bool:
    """This asks the vocabulary, since the name of an encoder from a folder would tell nothing."""
    knows_another = any(all(encoder.known(words)) for words in _OTHER_WORDS)
    return all(encoder.known(_ENGLISH_WORDS)) and not knows_another


def _encoder_of(classifier: Classifier) -> PieceFeaturizer | None:
    featurizers = classifier.scorer.featurizers
    return next((each for each in featurizers if isinstance(each, PieceFeaturizer)), None)
