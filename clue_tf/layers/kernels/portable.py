"""The kernels in `keras.ops`, with fixed shapes."""

from typing import Any, NamedTuple

from keras import ops

from clue_tf.layers.tensors import Tensor, softmax, zero_masked
from clue_tf.runtime.formulas import MASKED, attention_scores
from clue_tf.text.sequences import PADDING


class Relative(NamedTuple):
    """How attention sees the distance between tokens, as `attention_scores` describes."""

    frequencies: Tensor | None = None
    by_distance: Tensor | None = None


class Texts:
    """A batch of texts. `ids` are its tokens, laid out as per-token layers should see them."""

    def __init__(self, tokens: Tensor) -> None:
        self.ids = tokens  # (B, T)
        self.mask = ops.not_equal(tokens, PADDING)

    def bidirectional(self, lstm: Any, vectors: Tensor) -> Tensor:
        """Run a `Bidirectional(LSTM)` over each text."""
        return lstm(vectors, mask=self.mask)

    def padded(self, values: Tensor) -> Tensor:
        """Per-token values as (B, T, D), with zeros for padding."""
        return zero_masked(values, self.mask)

    def per_token(self, padded: Tensor) -> Tensor:
        """The reverse of `padded`."""
        return padded

    def places(self) -> Tensor:
        """Each token's place in its text, from 0."""
        return ops.cumsum(ops.ones_like(self.ids, "int32"), axis=1) - 1

    def attention(self, qkv: Tensor, heads: int, relative: Relative) -> Tensor:
        """Attention within each text, from per-token queries, keys and values side by side."""
        return attention(self.padded(qkv), self.mask, heads, relative)

    def relu_max_pool(self, values: Tensor) -> Tensor:
        """The maximum of the ReLU over each text's real tokens: (B, D)."""
        return ops.max(zero_masked(ops.relu(values), self.mask), axis=1)


def attention(qkv: Tensor, mask: Tensor, heads: int, relative: Relative) -> Tensor:
    """Multi-head attention over padded texts: (B, T, 3D) or (B·T, 3D) -> (B, T, D)."""
    batch, length = ops.shape(mask)
    size = qkv.shape[-1] // (3 * heads)
    by_head = ops.reshape(qkv, (batch, length, 3 * heads, size))
    queries, keys, values = ops.split(ops.swapaxes(by_head, 1, 2), 3, axis=1)
    places = ops.cumsum(ops.ones((1, length), "float32"), axis=1) - 1
    scores = attention_scores(queries, keys, places, *relative, ops=ops, take=_take_by_floats)
    scores = ops.cast(scores, values.dtype)
    shares = softmax(scores + ops.cast(ops.where(mask, 0, MASKED), scores.dtype)[:, None, None])
    return ops.reshape(ops.swapaxes(shares @ values, 1, 2), (batch, length, heads * size))


def _take_by_floats(table: Tensor, rows: Tensor) -> Tensor:
    return ops.take(table, ops.cast(rows, "int32"), axis=0)


def without_spare_padding(tokens: Tensor, *others: Tensor) -> list[Tensor]:
    """Cut arrays (B, T, ...) to the longest text. Here shapes are fixed, so nothing is cut."""
    return [tokens, *others]


def gelu(values: Tensor) -> Tensor:
    return ops.gelu(values, approximate=False)


def last_state(recurrent: Any, vectors: Tensor, mask: Tensor) -> Tensor:
    """Run a recurrent layer over texts padded on the right: (B, T, D) -> (B, H)."""
    return recurrent(vectors, mask=mask)


def layer_norm(values: Tensor, scale: Tensor, shift: Tensor, epsilon: float) -> Tensor:
    centred = values - ops.mean(values, axis=-1, keepdims=True)
    variance = ops.mean(ops.square(centred), axis=-1, keepdims=True)
    return centred * ops.rsqrt(variance + epsilon) * scale + shift


def take_rows(table: Tensor, ids: Tensor) -> Tensor:
    return ops.take(table, ids, axis=0)


def sum_rows(table: Any, ids: Tensor, weights: Tensor) -> Tensor:
    """The product of sparse rows, given as ids and weights (B, U), with a `WordTable`."""
    return ops.einsum("bu,bud->bd", weights, table(ids))


def words_to_score(ids: Tensor, sampled: Tensor, words: int) -> tuple[Tensor, Tensor, Tensor]:
    """Choose the words for an unbiased estimate of a sum over all `words`.

    The batch's words `ids` count once. Each other word counts words / len(sampled) for every time
    that it was sampled. Returns the words, their weights, and the place of each id among them.
    """

    def tally(values: Tensor) -> Tensor:
        flat = ops.reshape(values, (-1,))
        return ops.segment_sum(ops.ones_like(flat, "float32"), flat, num_segments=words)

    weights = ops.where(tally(ids) > 0, 1.0, tally(sampled) * (words / sampled.shape[0]))
    return ops.arange(words), weights, ids


def sum_repeated_rows(gradient: Tensor) -> Tensor:
    """The same gradient, with the entries for a repeated row of a table summed into one."""
    # Adding makes TensorFlow's `IndexedSlices` dense; `convert_to_tensor` leaves them as they are.
    return ops.add(gradient, 0)


def clip_by_global_norm(gradients: list[Tensor], limit: float) -> list[Tensor]:
    norm = ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in gradients))
    return [gradient * (limit / ops.maximum(norm, limit)) for gradient in gradients]


def adam_step(
    adam: Any, variable: Tensor, moments: list[Tensor], gradient: Tensor, rate: Tensor, lazy: bool
) -> None:
    """Update a variable and its two moments. If `lazy`, only the rows that have a gradient."""
    first, second = moments
    active = ops.any(ops.not_equal(gradient, 0), axis=1) if lazy else None
    adam.assign_add(first, zero_masked((gradient - first) * (1 - adam.beta_1), active))
    adam.assign_add(
        second, zero_masked((ops.square(gradient) - second) * (1 - adam.beta_2), active)
    )
    adam.assign_sub(variable, zero_masked(rate * first / (ops.sqrt(second) + adam.epsilon), active))
