"""The small functions that networks share. They overwrite their first argument, for speed."""

import numpy as np

from clue_tf.tasks import SINGLE_LABEL
from clue_tf.text.sequences import Floats

softmax = SINGLE_LABEL.probabilities


def layer_norm(values: Floats, scale: Floats, shift: Floats, epsilon: float) -> Floats:
    values -= values.mean(axis=1, keepdims=True)
    variance = np.einsum("nd,nd->n", values, values) / values.shape[1]
    values *= 1 / np.sqrt(variance + epsilon)[:, None]
    values *= scale
    values += shift
    return values
