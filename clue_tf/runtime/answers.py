"""A prediction as `clue-tf predict` and the service give it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np
import regex

from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.classifier import Classifier, evidence_of, labels_given, probabilities_of
from clue_tf.runtime.threads import one_thread
from clue_tf.text.languages import (
    can_identify,
    is_in_other_script,
    other_language,
    words_without_names,
)
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Floats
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


Ranking = list[tuple[str, float]]  # labels and their probabilities, in the model's order of choice


class Predicted(NamedTuple):
    """What the model says of a text, before any choice of threshold."""

    text: str
    probabilities: Floats
    has_known_word: bool
    in_scope: bool  # true if the model has no limits of scope
    was_cut: bool
    in_unread_language: bool

    def note(self, abstained: bool) -> str:
        """The reasons to doubt an answer, if there are any."""
        applies = {
            "abstained": abstained,
            "no known word": not self.has_known_word,
            "out of scope": self.has_known_word and not self.in_scope,
            "not in English": self.in_unread_language,
            "text was cut": self.was_cut,
        }
        return "; ".join(note for note in applies if applies[note])


class Answer(NamedTuple):
    text: str
    given: Ranking  # empty if the model abstained
    top: Ranking  # the likeliest labels, whether they are given or not
    abstained: bool
    note: str


def predicted(classifier: Classifier, texts: list[str]) -> list[Predicted]:
    found: list[Predicted] = []
    limits = classifier.saved.confidence.scope
    for tokens in classifier._tokenized(texts):
        probabilities = probabilities_of(classifier, tokens)
        evidence = evidence_of(classifier, tokens, probabilities)
        found += map(
            Predicted,
            tokens.texts,
            probabilities,
            (evidence.known > 0).tolist(),
            evidence.within(limits).tolist() if limits else repeat(True),
            were_cut(classifier, tokens),
            in_unread_language(classifier, tokens.texts),
        )
    return found


def answers(
    saved: SavedModel, rows: Sequence[Predicted], top_k: int, threshold: float | None
) -> Iterator[Answer]:
    """See `labels_given` for what a `threshold` does."""
    labels, in_scope = saved.labels, [row.in_scope for row in rows]
    probabilities = np.array([row.probabilities for row in rows]).reshape(-1, len(labels))
    each_given = labels_given(saved, probabilities, in_scope, threshold)
    rankings = saved.task.ranking(probabilities, saved.confidence)
    for row, given, ranking in zip(rows, each_given, rankings, strict=True):
        top = [(labels[at], float(row.probabilities[at])) for at in ranking[:top_k]]
        abstains = threshold is not None and not given
        yield Answer(row.text, given, top, abstains, row.note(abstains))


@dataclass(frozen=True)
class OneLabel:
    """The layout of an answer, as the columns of a table and as JSON."""

    def header(self, top_k: int) -> list[str]:
        return ["label", "probability", *_ranked_names(2, top_k)]

    def values(self, answer: Answer) -> list[object]:
        """One for each column of the `header`."""
        first, *others = _ranked_values([_first(answer), *answer.top[1:]])
        return [None if answer.abstained else first, *others]

    def record(self, answer: Answer) -> dict[str, object]:
        note = {"note": answer.note} if answer.note else {}
        return {"text": answer.text, **self.fields(answer), **note}

    def fields(self, answer: Answer) -> dict[str, object]:
        first, *top = _ranked_objects([_first(answer), *answer.top])
        first = first | {"label": None} if answer.abstained else first
        return first | {"top": top} if len(top) > 1 else first


class SeveralLabels(OneLabel):
    """A cell holds a JSON list, which training and `evaluate` read without any flag."""

    def header(self, top_k: int) -> list[str]:
        return ["labels", "probabilities", *_ranked_names(1, top_k)]

    def values(self, answer: Answer) -> list[object]:
        return [*self._lists(answer).values(), *_ranked_values(answer.top)]

    def fields(self, answer: Answer) -> dict[str, object]:
        return self._lists(answer) | {"top": _ranked_objects(answer.top)}

    def _lists(self, answer: Answer) -> dict[str, object]:
        probabilities = [round(probability, 6) for _, probability in answer.given]
        return {"labels": [label for label, _ in answer.given], "probabilities": probabilities}


def layout_of(saved: SavedModel) -> OneLabel:
    return OneLabel() if saved.task.is_exclusive else SeveralLabels()


def _first(answer: Answer) -> tuple[str, float]:
    """In a tree, the label that is given may be a parent of the first in the ranking."""
    return (answer.given or answer.top)[0]


def _ranked_names(first: int, last: int) -> list[str]:
    return [f"{name}_{n}" for n in range(first, last + 1) for name in ("label", "probability")]


def _ranked_values(ranking: Ranking) -> list[object]:
    return [value for label, probability in ranking for value in (label, round(probability, 6))]


def _ranked_objects(ranking: Ranking) -> list[dict[str, object]]:
    return [{"label": label, "probability": round(each, 6)} for label, each in ranking]
