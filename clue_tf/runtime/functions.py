"""The small functions that networks share. They overwrite their first argument, for speed."""

import numpy as np

from clue_tf.text.sequences import Floats


def softmax(scores: Floats) -> Floats:
    scores -= scores.max(axis=-1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=-1, keepdims=True)
    return scores


def layer_norm(values: Floats, scale: Floats, shift: Floats, epsilon: float) -> Floats:
    values -= values.mean(axis=-1, keepdims=True)
    variance = np.einsum("...d,...d->...", values, values) / values.shape[-1]
    values *= 1 / np.sqrt(variance + epsilon)[..., None]
    values *= scale
    values += shift
    return values
