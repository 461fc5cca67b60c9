"""A trained model, loaded for prediction."""

from collections.abc import Iterable
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clue_tf.model_file.container import TooNewError
from clue_tf.model_file.saved_model import SavedModel, model_path, reporting_damage
from clue_tf.runtime.clue import ClueNetwork
from clue_tf.runtime.compact import CompactNetwork

_FAMILIES: dict[str, Any] = {"clue": ClueNetwork, "compact": CompactNetwork}
_TEXTS_AT_ONCE = 4096


class Classifier:
    """Labels texts. `clue_tf.load` returns one."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self._network = _FAMILIES[saved.architecture["family"]](saved.architecture, saved.weights)

    @property
    def labels(self) -> list[str]:
        """The classes as the training data spelled them, in the order of `predict_proba`."""
        return list(self._saved.labels)

    def predict(self, texts: Iterable[str]) -> list[str]:
        """Return the likeliest label of each text."""
        return [self._saved.labels[best] for best in self.predict_proba(texts).argmax(axis=1)]

    def predict_proba(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """Return the probability of each label for each text: (texts, labels)."""
        if isinstance(texts, str | bytes):
            raise TypeError("Expected a list of texts, not one string. Write [text].")
        if getattr(texts, "ndim", 1) != 1:
            raise TypeError("Expected a list of texts, not a table. Pass one column.")
        tokenized = map(self._tokenize, count(), texts)
        parts = [np.empty((0, len(self._saved.labels)), np.float32)]
        while chunk := list(islice(tokenized, _TEXTS_AT_ONCE)):
            parts.append(self._probabilities(chunk))
        return np.concatenate(parts)

    def __repr__(self) -> str:
        return f"<clue_tf model {self._saved.model}, {len(self._saved.labels)} labels>"

    def _tokenize(self, position: int, text: object) -> list[str]:
        if not isinstance(text, str):
            raise TypeError(f"Text {position} is {text!r:.60}, not a string.")
        return self._saved.tokenizer(text)[: self._saved.max_length]

    def _probabilities(self, tokenized: list[list[str]]) -> NDArray[np.float32]:
        texts = self._saved.vocabulary.encode(tokenized, self._saved.max_length)
        longest_first = np.argsort(-texts.lengths, kind="stable")
        batch_of = texts.lengths[longest_first].cumsum() // self._network.tokens_at_once
        probabilities = np.empty((len(texts), len(self._saved.labels)), np.float32)
        for rows in np.split(longest_first, np.flatnonzero(np.diff(batch_of)) + 1):
            probabilities[rows] = self._network(texts.padded(rows))
        return probabilities


def open_model(path: str | Path) -> tuple[SavedModel, Classifier]:
    """Return a model file's contents and the classifier that runs them."""
    path = model_path(path)
    saved = SavedModel.read(path)
    with reporting_damage(path):
        if (family := saved.architecture["family"]) not in _FAMILIES:
            raise TooNewError(path, f"the architecture {family!r}")
        classifier = Classifier(saved)
        classifier.predict(saved.vocabulary.words[-1:])  # arrays that do not fit fail here
    return saved, classifier


def load(path: str | Path) -> Classifier:
    """Load a `.clue` file, or the one in a run folder. TensorFlow is not needed."""
    return open_model(path)[1]
