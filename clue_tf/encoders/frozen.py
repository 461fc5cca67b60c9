"""A pretrained encoder as it was published, run in NumPy."""

from collections.abc import Callable

import numpy as np

from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.pretrained import PretrainedClue
from clue_tf.runtime.threads import on_every_core
from clue_tf.runtime.transformer import TransformerEncoder
from clue_tf.text.sequences import Floats, Integers, Sequences


def unit_means(checkpoint: PretrainedEncoder, pieces: Sequences) -> Floats:
    """The mean of each text's last states, scaled to unit length."""
    weights = checkpoint.weights | checkpoint.stored_table(exact=True)
    encoder: Callable[..., Floats] = TransformerEncoder(checkpoint.facts, weights)

    def summed(rows: Integers) -> Floats:
        texts = Packed(pieces.padded(rows))
        return texts.pool(encoder(texts, None), np.add)

    sums = pieces.in_batches(summed, PretrainedClue.tokens_at_once, on_every_core)
    return sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12)
