"""Chen and Gimpel's classifier."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.functions import Floats
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.recurrent import RECURRENT
from clue_tf.text.sequences import Integers


class CompactNetwork:
    # Its tokens are small, and each step of its loop should serve many texts.
    tokens_at_once = 1 << 16

    def __init__(self, architecture: dict[str, Any], weights: Weights) -> None:
        self._encoder = RECURRENT[architecture["encoder"]].named("encoder", weights)

    def __call__(
        self, tokens: Integers, embed: Callable[[Integers], Floats]
    ) -> tuple[Floats, list[Floats]]:
        """Padded word ids, longest text first -> text vectors, and no alignments."""
        texts = Packed(tokens)
        words, word_of_token = np.unique(texts.ids, return_inverse=True)
        states = self._encoder(embed(words), word_of_token, texts.steps)
        return states[texts.mirror[texts.steps[0]]], []
