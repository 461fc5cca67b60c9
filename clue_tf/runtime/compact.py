"""Chen and Gimpel's classifier."""

import numpy as np

from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.batches import Embed, InBatches
from clue_tf.runtime.functions import Floats
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.recurrent import RECURRENT
from clue_tf.text.sequences import Integers


class CompactNetwork(InBatches):
    # Its tokens are small, and each step of its loop should serve many texts.
    tokens_at_once = 1 << 16

    def __init__(self, saved: SavedModel) -> None:
        super().__init__(saved)
        architecture, weights = saved.architecture, saved.weights
        self._encoder = RECURRENT[architecture["encoder"]].named("encoder", weights)

    def _network(self, tokens: Integers, embed: Embed) -> tuple[Floats, list[Floats]]:
        texts = Packed(tokens)
        words, word_of_token = np.unique(texts.ids, return_inverse=True)
        states = self._encoder(embed(words), word_of_token, texts.steps)
        return states[texts.mirror[texts.steps[0]]], []
