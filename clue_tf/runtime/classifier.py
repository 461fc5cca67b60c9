"""A trained model, loaded for prediction."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clue_tf.model_file.container import TooNewError
from clue_tf.model_file.saved_model import SavedModel, model_path, reporting_damage
from clue_tf.runtime.batches import InBatches
from clue_tf.runtime.clue import ClueNetwork
from clue_tf.runtime.compact import CompactNetwork
from clue_tf.runtime.functions import Floats
from clue_tf.runtime.ngrams import NgramSum

# Each makes a function from tokenized texts to their probabilities.
_FAMILIES: dict[str, Callable[[SavedModel], Callable[[list[list[str]]], Floats]]] = {
    "clue": partial(InBatches, ClueNetwork),
    "compact": partial(InBatches, CompactNetwork),
    "ngrams": NgramSum,
}
_TEXTS_AT_ONCE = 4096


class Classifier:
    """Labels texts. `clue_tf.load` returns one."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self._probabilities = _FAMILIES[saved.architecture["family"]](saved)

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


def open_model(path: str | Path) -> tuple[SavedModel, Classifier]:
    """Return a model file's contents and the classifier that runs them."""
    path = model_path(path)
    saved = SavedModel.read(path)
    with reporting_damage(path):
        if (family := saved.architecture["family"]) not in _FAMILIES:
            raise TooNewError(path, f"the architecture {family!r}")
        classifier = Classifier(saved)
        classifier.predict(
            [" ".join(saved.vocabulary.words[-1:])]
        )  # arrays that do not fit fail here
    return saved, classifier


def load(path: str | Path) -> Classifier:
    """Load a `.clue` file, or the one in a run folder. TensorFlow is not needed."""
    return open_model(path)[1]
