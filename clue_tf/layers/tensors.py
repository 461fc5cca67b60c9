"""Types and small helpers that the layers share."""

from typing import Any

from keras import ops, random

Tensor = Any  # of whichever backend Keras runs on
Shape = tuple[int | None, ...]
# The optimizer knows a pretrained encoder's weights by this part of their paths.
ENCODER_SCOPE = "pretrained_encoder"
# The type of every integer variable. To Keras this is int64 under TensorFlow, which would keep an
# int32 variable on the host, where a step that XLA has compiled for a GPU cannot read it.
INTEGERS = "int"


def zero_masked(values: Tensor, mask: Tensor | None) -> Tensor:
    """Zero the vectors (..., D) whose mask (...) is false."""
    return values if mask is None else ops.where(ops.expand_dims(mask, -1), values, 0)


def check_vectors_and_centroids(layer: str, shapes: Any) -> None:
    """Raise unless `shapes` are those of [(..., D), (K, D)]."""
    is_pair = len(shapes) == 2 and isinstance(shapes[1], tuple | list) and len(shapes[1]) == 2
    if not is_pair or shapes[0][-1] != shapes[1][-1]:
        raise ValueError(f"{layer} takes [vectors (..., D), centroids (K, D)], but got {shapes}.")


def softmax(scores: Tensor) -> Tensor:
    """The softmax over the last axis, without Keras's warning if that axis has one entry."""
    if scores.shape[-1] == 1:
        return scores * 0 + 1  # with `ones_like`, the scores' weights would have no gradient
    return ops.softmax(scores)


def gumbel_softmax(logits: Tensor, temperature: Tensor, seed: Any) -> Tensor:
    """A soft sample whose largest entry is cluster k with the probability softmax(logits)[k]."""
    uniform = random.uniform(ops.shape(logits), 1e-20, 1, dtype=logits.dtype, seed=seed)
    return softmax((logits - ops.log(-ops.log(uniform))) / temperature)
