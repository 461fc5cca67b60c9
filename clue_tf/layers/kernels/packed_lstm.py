"""An LSTM over packed texts, with its gradient written out.

Only the recurrence runs step by step. Everything else, forwards and backwards, is done for all
tokens at once, and no step holds a text that has ended.
"""

from typing import Any

import tensorflow as tf

from clue_tf.layers.tensors import Tensor


@tf.autograph.experimental.do_not_convert
def packed_lstm(projected: Tensor, recurrent_kernel: Tensor, step_sizes: Tensor) -> Tensor:
    """Return the states (N, H), from the inputs times the kernel plus the bias, (N, 4H).

    `step_sizes` counts the texts at each step. The gates are in Keras's order.
    """

    @tf.custom_gradient
    def lstm(projected: Tensor, kernel: Tensor) -> Any:
        gates, cells, states = _forward(projected, kernel, step_sizes)
        return states, lambda grad: _backward(grad, gates, cells, states, kernel, step_sizes)

    return lstm(projected, recurrent_kernel)


def _forward(projected: Tensor, kernel: Tensor, step_sizes: Tensor) -> tuple[Tensor, ...]:
    units = kernel.shape[0]
    starts = tf.cumsum(step_sizes, exclusive=True)

    def step(time: Tensor, cell: Tensor, state: Tensor, records: list[Any]) -> Any:
        size = step_sizes[time]
        inputs = _rows(projected, starts[time], size) + _rows(state, 0, size) @ kernel
        i, f, c, o = tf.split(inputs, 4, axis=1)
        gates = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(c), tf.sigmoid(o)
        input_gate, forget_gate, candidate, output_gate = gates
        cell = forget_gate * _rows(cell, 0, size) + input_gate * candidate
        state = output_gate * tf.tanh(cell)
        values = (*gates, cell, state)
        records = [record.write(time, x) for record, x in zip(records, values, strict=True)]
        return time + 1, cell, state, records

    zeros = tf.zeros([step_sizes[0], units], kernel.dtype)
    records = [_record(step_sizes, units, kernel.dtype) for _ in range(6)]
    *_, records = tf.while_loop(
        lambda time, *_: time < tf.size(step_sizes), step, (0, zeros, zeros, records)
    )
    *gates, cells, states = (_joined(record, units) for record in records)
    return gates, cells, states


def _backward(
    grad: Tensor, gates: Tensor, cells: Tensor, states: Tensor, kernel: Tensor, step_sizes: Tensor
) -> tuple[Tensor, Tensor]:
    units = kernel.shape[0]
    input_gate, forget_gate, candidate, output_gate = gates
    starts = tf.cumsum(step_sizes, exclusive=True)
    first = step_sizes[0]
    # For each token after a text's first, this is the row of the token before it.
    previous = tf.range(first, tf.shape(cells)[0]) - tf.repeat(step_sizes[:-1], step_sizes[1:])
    previous_cells = tf.pad(tf.gather(cells, previous), [[first, 0], [0, 0]])
    squashed = tf.tanh(cells)
    cell_by_state = tf.raw_ops.TanhGrad(y=squashed, dy=output_gate)
    # These are the derivatives of the cell, or for the output gate of the state, by each gate.
    slopes = tf.concat(
        [
            tf.raw_ops.SigmoidGrad(y=input_gate, dy=candidate),
            tf.raw_ops.SigmoidGrad(y=forget_gate, dy=previous_cells),
            tf.raw_ops.TanhGrad(y=candidate, dy=input_gate),
            tf.raw_ops.SigmoidGrad(y=output_gate, dy=squashed),
        ],
        axis=1,
    )
    transposed = tf.transpose(kernel)

    def step(time: Tensor, d_cell: Tensor, d_state: Tensor, record: Any) -> Any:
        start, size = starts[time], step_sizes[time]
        ending_here = [[0, size - tf.shape(d_cell)[0]], [0, 0]]
        d_state = tf.pad(d_state, ending_here) + _rows(grad, start, size)
        d_cell = tf.pad(d_cell, ending_here) + d_state * _rows(cell_by_state, start, size)
        d_inputs = tf.concat([d_cell, d_cell, d_cell, d_state], 1) * _rows(slopes, start, size)
        d_cell *= _rows(forget_gate, start, size)
        return time - 1, d_cell, d_inputs @ transposed, record.write(time, d_inputs)

    zeros = tf.zeros([step_sizes[-1], units], kernel.dtype)
    start = (tf.size(step_sizes) - 1, zeros, zeros, _record(step_sizes, 4 * units, kernel.dtype))
    *_, record = tf.while_loop(lambda time, *_: time >= 0, step, start)
    d_projected = _joined(record, 4 * units)
    d_kernel = tf.matmul(tf.gather(states, previous), d_projected[first:], transpose_a=True)
    return d_projected, d_kernel


def _rows(matrix: Tensor, start: Tensor, size: Tensor) -> Tensor:
    return tf.slice(matrix, [start, 0], [size, matrix.shape[1]])


def _record(step_sizes: Tensor, width: int, dtype: Any) -> Any:
    return tf.TensorArray(
        dtype, tf.size(step_sizes), infer_shape=False, element_shape=[None, width]
    )


def _joined(record: Any, width: int) -> Tensor:
    return tf.ensure_shape(record.concat(), [None, width])
