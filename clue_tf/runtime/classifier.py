"""A trained model, loaded for prediction."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, compress, count, islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clue_tf.errors import ClueError, nearest
from clue_tf.limits import LONGEST_TEXT
from clue_tf.model_file.container import TooNewError, read_bytes
from clue_tf.model_file.saved_model import SavedModel, model_path, reporting_damage
from clue_tf.model_kinds import families
from clue_tf.runtime.explanation import Explanation, deletion_scores
from clue_tf.runtime.export_inputs import Inputs, export_inputs, ngram_part
from clue_tf.runtime.family import Family, WithLinearPath
from clue_tf.runtime.functions import Floats, softmax
from clue_tf.runtime.ngrams import LinearPath, NgramSum
from clue_tf.startup import start_tensorflow

_TEXTS_AT_ONCE = 4096


class Classifier:
    """Labels texts. `clue_tf.load` returns one."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved

    def __getstate__(self) -> dict[str, Any]:
        return {"_saved": self._saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._saved = state["_saved"]  # the first release pickled more, which is made again

    @cached_property
    def _family(self) -> Family:
        saved = self._saved
        if (name := saved.architecture["family"]) not in families():
            raise TooNewError(f"the architecture {name!r}")
        try:
            if families()[name].uses_tensorflow:
                start_tensorflow()
            family: Family = resolve_name(families()[name].runtime)(saved)
        except ImportError as error:
            raise ClueError(f"A {saved.model} model needs {error.name} to predict.") from error
        if "linear.keys" not in saved.weights:
            return family
        factors = saved.architecture["network_factor"], saved.architecture["linear_factor"]
        return WithLinearPath(family, LinearPath(saved.weights), factors)

    @property
    def labels(self) -> list[str]:
        """The classes as the training data spelled them, in the order of `predict_proba`."""
        return list(self._saved.labels)

    def predict(self, texts: Iterable[str]) -> list[str]:
        """Return the likeliest label of each text."""
        return [self._saved.labels[best] for best in self.predict_proba(texts).argmax(axis=1)]

    def predict_proba(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """Return the probability of each label for each text: (texts, labels)."""
        return softmax(raw_scores(self, texts) * self._saved.confidence.factor)

    def threshold_for(self, precision: float) -> float:
        """The probability from which answers were right this often on the holdout."""
        return self._saved.confidence.threshold_for(precision)

    def has_known_word(self, texts: Iterable[str]) -> list[bool]:
        """Whether the model knows a word of each text. If not, its answer is a guess."""
        answers: list[bool] = []
        for chunk in self._tokenized(texts):
            words = [word for word in set(chain.from_iterable(chunk)) if word[0].isalnum()]
            known = set(compress(words, self._family.known(words)))
            answers += (not known.isdisjoint(tokens) for tokens in chunk)
        return answers

    def explain(self, text: str, label: str | None = None) -> Explanation:
        """Score each word of one text for or against `label`, by default the likeliest."""
        probabilities = self.predict_proba([text])[0]
        label = self._saved.labels[probabilities.argmax()] if label is None else label
        tokens, scores = word_scores(self, text, label)
        probability = float(probabilities[self._saved.labels.index(label)])
        alignments, clusters = self._family.alignments(tokens), self._family.clusters(tokens)
        return Explanation(label, probability, tokens, scores, alignments, clusters)

    def word_clusters(self) -> dict[int, list[str]]:
        """The known words that share each cluster's vector, the most frequent first."""
        return self._family.members(self._saved.vocabulary.words)

    def encode(self, texts: Iterable[str]) -> Inputs:
        """The arrays that this model's exports take, for one batch of texts."""
        tokenized = list(chain.from_iterable(self._tokenized(texts)))
        return export_inputs(self._saved, self._ngram_part, tokenized)

    @cached_property
    def _ngram_part(self) -> NgramSum | LinearPath | None:
        return ngram_part(self._saved)

    def __repr__(self) -> str:
        return f"<clue_tf model {self._saved.model}, {len(self._saved.labels)} labels>"

    def _tokenized(self, texts: Iterable[str]) -> Iterator[list[list[str]]]:
        tokenized = map(self._tokenize, count(), checked_texts(texts))
        while chunk := list(islice(tokenized, _TEXTS_AT_ONCE)):
            yield chunk

    def _tokenize(self, position: int, text: object) -> list[str]:
        if not isinstance(text, str):
            raise TypeError(f"Text {position} is {text!r:.60}, not a string.")
        if len(text) > LONGEST_TEXT:
            raise ClueError(f"Text {position} is over the limit of {LONGEST_TEXT:,} characters.")
        return self._saved.tokenizer(text)[: self._saved.max_length]


def checked_texts(texts: Iterable[str]) -> Iterable[str]:
    if isinstance(texts, str | bytes):
        raise TypeError("Expected a list of texts, not one string. Write [text].")
    if getattr(texts, "ndim", 1) != 1:
        raise TypeError("Expected a list of texts, not a table. Pass one column.")
    return texts


def raw_scores(model: Classifier, texts: Iterable[str]) -> Floats:
    """The scores before calibration. Not a method, since those are public."""
    nothing = np.empty((0, len(model.labels)), np.float32)
    return np.concatenate([nothing, *map(model._family, model._tokenized(texts))])


def vectors_of_texts(model: Classifier, texts: Iterable[str]) -> Floats:
    return np.concatenate(list(map(model._family.vectors, model._tokenized(texts))))


def word_scores(model: Classifier, text: str, label: str) -> tuple[list[str], Floats]:
    if label not in (labels := model.labels):
        raise ClueError(
            f"The model has no label {label!r}. The nearest are {nearest(str(label), labels)}."
        )
    tokens, factor = model._tokenize(0, text), model._saved.confidence.factor
    return tokens, deletion_scores(lambda t: factor * model._family(t), tokens, labels.index(label))


def open_model(source: str | Path | bytes) -> tuple[SavedModel, Classifier]:
    """Return a model file's contents and the classifier that runs them."""
    found = source if isinstance(source, bytes) else model_path(source)
    with reporting_damage("in memory" if isinstance(found, bytes) else found):
        saved = SavedModel.from_bytes(found if isinstance(found, bytes) else read_bytes(found))
        if "words" in saved.weights and len(saved.weights["words"]) != len(saved.vocabulary):
            raise ValueError("its words and their vectors do not match")
        classifier = Classifier(saved)
        if classifier._family.reads_new_texts:
            scores = classifier.predict_proba([" ".join(saved.vocabulary.words[-1:]), "a b"])
            if scores.shape != (2, len(saved.labels)):
                raise ValueError("its labels and its arrays do not match")
    return saved, classifier


def load(path: str | Path | bytes) -> Classifier:
    """Load a `.clue` file, its bytes, or the one in a run folder."""
    return open_model(path)[1]
