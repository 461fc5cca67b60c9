"""The kernels of `portable`, which documents them, in TensorFlow for a CPU."""

import math
from functools import cached_property
from typing import Any

import keras
import tensorflow as tf

from clue_tf.layers.kernels import portable
from clue_tf.layers.kernels.packed_lstm import packed_lstm
from clue_tf.layers.tensors import Tensor
from clue_tf.text.sequences import PADDING


def suits() -> bool:
    """Whether these kernels are the faster ones for the current computation.

    XLA would compile anew for each batch's shapes, and a GPU prefers a few large operations.
    """
    under_xla = tf.__internal__.get_enclosing_xla_context() is not None
    return not under_xla and not tf.config.get_visible_devices("GPU")


class Texts:
    """A batch without its padding, (N,): every text's first token, then every second, and so on.

    Within each such step the longest text comes first, so the texts that have not yet ended are
    always the first ones. A text's rank is its place in that order.
    """

    def __init__(self, tokens: Tensor) -> None:
        self.mask = real = tf.not_equal(tokens, PADDING)
        lengths = tf.reduce_sum(tf.cast(real, tf.int32), axis=1)
        self._texts, self._width = tf.shape(tokens)[0], tf.shape(tokens)[1]
        sorted_lengths, longest_first = tf.math.top_k(lengths, self._texts)
        running = tf.range(tf.maximum(sorted_lengths[0], 1))[:, None] < sorted_lengths  # (T, B)
        step, rank = tf.unstack(tf.cast(tf.where(running), tf.int32), axis=1)
        self._sorted_lengths = sorted_lengths
        self._step, self._rank = step, rank  # of each token
        self._step_sizes = tf.reduce_sum(tf.cast(running, tf.int32), axis=1)
        self._text_of_token = tf.gather(longest_first, rank)
        self._places = tf.stack([self._text_of_token, step], axis=1)

        text_starts = tf.gather(tf.cumsum(lengths, exclusive=True), self._text_of_token)
        self.ids = tf.gather(tf.boolean_mask(tokens, real), text_starts + step)
        # The permutation that reverses each text. It is its own inverse.
        steps_left = tf.gather(sorted_lengths, rank) - 1 - step
        self._mirror = tf.gather(tf.cumsum(self._step_sizes, exclusive=True), steps_left) + rank

    def bidirectional(self, lstm: Any, vectors: Tensor) -> Tensor:
        forward = self._lstm(lstm.forward_layer.cell, vectors)
        backward = self._lstm(lstm.backward_layer.cell, self._reversed(vectors))
        return tf.concat([forward, self._reversed(backward)], axis=1)

    def padded(self, values: Tensor) -> Tensor:
        return tf.scatter_nd(self._places, values, [self._texts, self._width, values.shape[-1]])

    def per_token(self, padded: Tensor) -> Tensor:
        return tf.gather_nd(padded, self._places)

    def places(self) -> Tensor:
        return self._step

    def attention(self, qkv: Tensor, heads: int, relative: portable.Relative) -> Tensor:
        return self._groups.attention(qkv, heads, relative)

    def relu_max_pool(self, values: Tensor) -> Tensor:
        return tf.nn.relu(tf.math.unsorted_segment_max(values, self._text_of_token, self._texts))

    @cached_property
    def _groups(self) -> "_Groups":
        return _Groups(self._sorted_lengths, self._rank, self._step)

    def _lstm(self, cell: Any, vectors: Tensor) -> Tensor:
        kernel, recurrent_kernel, bias = (
            tf.cast(tf.convert_to_tensor(weight), vectors.dtype)
            for weight in (cell.kernel, cell.recurrent_kernel, cell.bias)
        )
        return packed_lstm(
            tf.nn.bias_add(vectors @ kernel, bias), recurrent_kernel, self._step_sizes
        )

    def _reversed(self, values: Tensor) -> Tensor:
        @tf.custom_gradient
        def reverse(values: Tensor) -> Any:
            return tf.gather(values, self._mirror), lambda grad: tf.gather(grad, self._mirror)

        return reverse(values)


class _Groups:
    """The texts in three groups of like length, each padded only to its own longest text.

    Attention grows with the square of the length, so this saves much work. Every layer uses the
    same groups, which also keeps the traced graph small.
    """

    def __init__(self, sorted_lengths: Tensor, rank: Tensor, step: Tensor) -> None:
        texts = tf.size(sorted_lengths)
        bounds = tf.stack([0, texts // 10, texts // 3, texts])
        counts = bounds[1:] - bounds[:-1]
        widths = tf.gather(sorted_lengths, bounds[:-1])
        starts = tf.cumsum(tf.repeat(widths, counts), exclusive=True)  # of the padded texts
        self._places = (tf.gather(starts, rank) + step)[:, None]
        self._sizes = counts * widths
        self._total = tf.reduce_sum(self._sizes)
        lengths = tf.split(sorted_lengths, counts, num=3)
        self._masks = [*map(tf.sequence_mask, lengths, tf.unstack(widths))]

    def attention(self, qkv: Tensor, heads: int, relative: portable.Relative) -> Tensor:
        padded = tf.scatter_nd(self._places, qkv, [self._total, qkv.shape[-1]])
        found = []
        for group, mask in zip(tf.split(padded, self._sizes, num=3), self._masks, strict=True):
            attended = portable.attention(group, mask, heads, relative)
            found.append(tf.reshape(attended, [-1, attended.shape[-1]]))

        @tf.custom_gradient
        def unpadded(rows: Tensor) -> Any:
            def gradient(grad: Tensor) -> Tensor:  # the automatic one would be sparse
                return tf.scatter_nd(self._places, grad, tf.shape(rows))

            return tf.gather_nd(rows, self._places), gradient

        return unpadded(tf.concat(found, axis=0))


def without_spare_padding(tokens: Tensor, *others: Tensor) -> list[Tensor]:
    longest = tf.reduce_max(tf.math.count_nonzero(tokens, axis=1))
    return [array[:, :longest] for array in (tokens, *others)]


@tf.custom_gradient
def gelu(values: Tensor) -> Any:
    """The gradient is written out, since the automatic one takes twice as many passes."""
    cdf = 0.5 + 0.5 * tf.math.erf(values * 2**-0.5)

    def gradient(grad: Tensor) -> Tensor:
        return grad * (cdf + values * tf.exp(-0.5 * tf.square(values) - math.log(math.tau) / 2))

    return values * cdf, gradient


def last_state(recurrent: Any, vectors: Tensor, mask: Tensor) -> Tensor:
    """An LSTM runs as one operation, since a loop of tiny ones would be nearly all overhead."""
    if not isinstance(recurrent, keras.layers.LSTM) or vectors.dtype != tf.float32:
        return portable.last_state(recurrent, vectors, mask)
    cell, lengths = recurrent.cell, tf.reduce_sum(tf.cast(mask, tf.int32), axis=1)
    steps = tf.transpose(vectors[:, : tf.reduce_max(lengths)], [1, 0, 2])
    start, no_peephole = tf.zeros([tf.size(lengths), cell.units]), tf.zeros([cell.units])

    # BlockLSTM has its gates in another order than Keras. BlockLSTMV2 has Keras's order, but
    # TensorFlow 2.22 wrongly gives it BlockLSTM's gradient.
    def reordered(weights: Tensor) -> Tensor:
        input_gate, forget_gate, candidate, output_gate = tf.split(weights, 4, axis=-1)
        return tf.concat([input_gate, candidate, forget_gate, output_gate], axis=-1)

    states = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.shape(steps, tf.int64)[0],
        x=steps,
        cs_prev=start,
        h_prev=start,
        w=reordered(tf.concat([cell.kernel, cell.recurrent_kernel], axis=0)),
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        b=reordered(cell.bias),
        forget_bias=0,
        cell_clip=-1,
    ).h
    last = tf.gather_nd(states, tf.stack([lengths - 1, tf.range(tf.size(lengths))], axis=1))
    return tf.ensure_shape(last, (None, cell.units))


def layer_norm(values: Tensor, scale: Tensor, shift: Tensor, epsilon: float) -> Tensor:
    """The gradient is written out, since the automatic one takes twice as many passes."""

    @tf.custom_gradient
    def normalise(rows: Tensor, scale: Tensor, shift: Tensor) -> Any:
        centred = rows - tf.reduce_mean(rows, 1, keepdims=True)
        inverse = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), 1, keepdims=True) + epsilon)
        unit = centred * inverse

        def gradients(grad: Tensor) -> Any:
            by_unit, averaging = grad * unit, scale[:, None] / scale.shape[0]
            d_rows = (grad * scale - grad @ averaging - unit * (by_unit @ averaging)) * inverse
            return d_rows, tf.reduce_sum(by_unit, 0), tf.reduce_sum(grad, 0)

        return tf.nn.bias_add(unit * scale, shift), gradients

    rows = tf.reshape(values, [-1, values.shape[-1]])
    result = normalise(rows, tf.convert_to_tensor(scale), tf.convert_to_tensor(shift))
    return tf.ensure_shape(tf.reshape(result, tf.shape(values)), values.shape)


def take_rows(table: Tensor, ids: Tensor) -> Tensor:
    # This gathers from the variable itself, since reading it as a tensor would copy the table.
    return tf.gather(table.value, ids)


def sum_rows(table: Any, ids: Tensor, weights: Tensor) -> Tensor:
    words, places = tf.unique(tf.reshape(ids, [-1]))
    texts, width = tf.shape(ids)[0], tf.size(words)
    cells = tf.reshape(places, tf.shape(ids)) + width * tf.range(texts)[:, None]
    of_batch_words = tf.math.unsorted_segment_sum(weights, cells, texts * width)
    return tf.reshape(of_batch_words, [texts, width]) @ table(words)


def words_to_score(ids: Tensor, sampled: Tensor, words: int) -> tuple[Tensor, Tensor, Tensor]:
    size = tf.size(ids)
    # Words are numbered as they first appear, so the batch's own come first.
    chosen, places, counts = tf.unique_with_counts(tf.concat([tf.reshape(ids, [-1]), sampled], 0))
    in_batch = tf.range(tf.size(chosen)) <= tf.reduce_max(places[:size])
    weights = tf.where(in_batch, 1.0, tf.cast(counts, tf.float32) * (words / sampled.shape[0]))
    return chosen, weights, tf.reshape(places[:size], tf.shape(ids))


def sum_repeated_rows(gradient: Tensor) -> Tensor:
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    rows, places = tf.unique(gradient.indices)
    values = tf.cond(
        tf.size(rows) < tf.size(places),
        lambda: tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows)),
        lambda: gradient.values,
    )
    return tf.IndexedSlices(values, rows, gradient.dense_shape)


def clip_by_global_norm(gradients: list[Tensor], limit: float) -> list[Tensor]:
    return tf.clip_by_global_norm(gradients, limit)[0]


def adam_step(
    adam: Any, variable: Tensor, moments: list[Tensor], gradient: Tensor, rate: Tensor, lazy: bool
) -> None:
    first, second = (moment.value for moment in moments)
    if lazy and isinstance(gradient, tf.IndexedSlices):
        rows, values = gradient.indices, gradient.values
        mean = adam.beta_1 * tf.gather(first, rows) + (1 - adam.beta_1) * values
        square = adam.beta_2 * tf.gather(second, rows) + (1 - adam.beta_2) * tf.square(values)
        first.scatter_update(tf.IndexedSlices(mean, rows))
        second.scatter_update(tf.IndexedSlices(square, rows))
        variable.scatter_sub(tf.IndexedSlices(rate * mean / (tf.sqrt(square) + adam.epsilon), rows))
    elif lazy:
        portable.adam_step(adam, variable, moments, gradient, rate, lazy)
    else:
        # This is one fused pass. The powers are zero because `rate` already corrects the bias.
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=first.handle,
            v=second.handle,
            beta1_power=0.0,
            beta2_power=0.0,
            lr=rate,
            beta1=adam.beta_1,
            beta2=adam.beta_2,
            epsilon=adam.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )
