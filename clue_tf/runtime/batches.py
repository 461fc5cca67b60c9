"""Running a network that reads words in order, over texts of any length."""

from typing import Any

import numpy as np

from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.functions import Floats


class InBatches:
    """Gives the network texts of like length, `tokens_at_once` tokens at a time."""

    def __init__(self, network_type: type[Any], saved: SavedModel) -> None:
        self._saved = saved
        self._network = network_type(saved.architecture, saved.weights)

    def __call__(self, tokenized: list[list[str]]) -> Floats:
        texts = self._saved.vocabulary.encode(tokenized, self._saved.max_length)
        longest_first = np.argsort(-texts.lengths, kind="stable")
        batch_of = texts.lengths[longest_first].cumsum() // self._network.tokens_at_once
        probabilities = np.empty((len(texts), len(self._saved.labels)), np.float32)
        for rows in np.split(longest_first, np.flatnonzero(np.diff(batch_of)) + 1):
            probabilities[rows] = self._network(texts.padded(rows))
        return probabilities
