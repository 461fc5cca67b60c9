"""The baselines that do not predict in NumPy."""

from hashlib import blake2b

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.family import Family
from clue_tf.runtime.functions import Floats
from clue_tf.startup import start_tensorflow
from clue_tf.text.parsing import heads
from clue_tf.text.sequences import UNKNOWN

_TOKENS_AT_ONCE = 8192


class KerasBaseline(Family):
    def __init__(self, saved: SavedModel) -> None:
        try:
            start_tensorflow()
            from clue_tf.models.baselines import BASELINES
            from clue_tf.models.baselines.base import TextVectors
        except ImportError as error:
            raise ClueError(f"A {saved.model} model needs TensorFlow to predict.") from error
        self._saved, spec = saved, saved.architecture["spec"]
        sizes = (spec["vocabulary_size"], spec["width"], spec["num_classes"], spec["embedding"])
        if sizes != (*saved.weights["words"].shape, len(saved.labels), "se"):
            raise ValueError("its sizes and its arrays do not match")
        kind = BASELINES[saved.architecture["network"]]
        self._network = TextVectors(kind.from_file(saved.architecture, saved.weights))

    def __call__(self, tokenized: list[list[str]]) -> Floats:
        weights = self._saved.weights
        return self.vectors(tokenized) @ weights["classes.kernel"] + weights["classes.bias"]

    def known(self, words: list[str]) -> list[bool]:
        return [word in self._saved.vocabulary for word in words]

    def vectors(self, tokenized: list[list[str]]) -> Floats:
        saved = self._saved
        inputs = {"tokens": saved.vocabulary.encode(tokenized, saved.max_length)}
        if parser := saved.architecture["spec"]["parser"]:
            inputs["heads"] = heads(parser, tokenized)
        shortest_first = np.argsort(inputs["tokens"].lengths, kind="stable")
        batch_of = inputs["tokens"].lengths[shortest_first].cumsum() // _TOKENS_AT_ONCE
        vectors = np.empty((len(tokenized), len(saved.weights["classes.kernel"])), np.float32)
        for rows in np.split(shortest_first, np.flatnonzero(np.diff(batch_of)) + 1):
            batch = {name: texts.padded(rows) for name, texts in inputs.items()}
            vectors[rows] = self._network.predict_on_batch(batch)
        return vectors


class SeenTexts(Family):
    """Text GCN's scores for the texts of its graph, whose digests are the file's vocabulary."""

    def __init__(self, saved: SavedModel) -> None:
        self._digests = saved.vocabulary
        self._scores = saved.weights["scores"].reshape(len(saved.vocabulary), len(saved.labels))

    def __call__(self, tokenized: list[list[str]]) -> Floats:
        rows = self._digests.encode(([digest(tokens)] for tokens in tokenized), 1).ids
        if UNKNOWN in rows:
            raise ClueError(
                "text-gcn can classify only the texts of its graph, and not new or changed ones. "
                "To include texts, add them to the training file with an empty label."
            )
        return self._scores[rows]

    def known(self, words: list[str]) -> list[bool]:
        return [True] * len(words)


def digest(tokens: list[str]) -> str:
    return blake2b(" ".join(tokens).encode(), digest_size=8).hexdigest()
