"""Vectors around known centres, in place of an encoder's."""

import numpy as np

from clue_tf.clustering.space import TextSpace
from clue_tf.runtime.formulas import unit_length
from clue_tf.text.tokens import Tokens

WIDTH = 32


def blobs(sizes, spread=0.17, seed=0):
    """A space with a blob of each size, each text's blob, and the blobs' centres."""
    rng, blob_of = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    centres = np.eye(WIDTH)[: len(sizes)]
    vectors = unit_length(centres[blob_of] + rng.normal(0, spread, (len(blob_of), WIDTH)))
    tokens = Tokens.of([["word"]] * len(blob_of))
    return TextSpace(vectors.astype(np.float32), tokens), blob_of, centres
