"""Multiplying by a kernel in int8.

ONNX Runtime rounds the values as they come, to 256 levels between their lowest and their highest.
A transformer has a few channels that are far larger than the rest, which would leave the others
only a few levels. So, as in SmoothQuant (Xiao et al.), those channels are scaled down and their
rows of the kernel are scaled up. A sample of typical values shows which they are.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from clue_tf.runtime.onnx_graph import INPUT, Graph
from clue_tf.text.sequences import Floats

_ORDINARY_CHANNELS = 0.98  # the share that is left as it is
_SMOOTHING = 0.75  # at 1, the kernel would take on all of a channel's excess
# A product stays in float32 if rounding moves the sample's results by more than this share.
_MOST_ERROR = 0.1


# Adds `values @ kernel + bias` to a graph. The last argument has typical values, as (B, T, D).
AddProduct = Callable[[Graph, str, Floats, Floats, Floats], str]


def add_float_product(
    graph: Graph, values: str, kernel: Floats, bias: Floats, sample: Floats
) -> str:
    return graph.node("Add", graph.each_window("MatMul", values, kernel), bias)


def add_product(
    graph: Graph, values: str, kernel: Floats, bias: Floats, sample: Floats, *, signed: bool
) -> str:
    """An `AddProduct` in int8. `signed_is_exact` tells whether the bytes may be `signed`."""
    scales = _channel_scales(sample)
    scaled = kernel * scales[:, None]
    steps = np.abs(scaled).max(axis=0) / 127 + np.float32(1e-20)
    levels = np.rint(scaled / steps)

    exact = sample @ kernel
    errors = exact - _rounded(sample / scales) @ levels * steps
    if np.std(errors, axis=(0, 1)).mean() > _MOST_ERROR * np.std(exact, axis=(0, 1)).mean():
        return add_float_product(graph, values, kernel, bias, sample)

    # What the kernel's rounding adds to every result alike is taken out of the bias.
    mean = sample.mean(axis=(0, 1))
    bias = bias + mean @ kernel - mean / scales @ levels * steps
    if scales.max() > 1:
        values = graph.node("Mul", values, 1 / scales)
    return _add_levels(graph, values, levels, steps, bias, signed=signed)


@cache
def signed_is_exact() -> bool:
    """Whether this processor multiplies by signed bytes without overflow.

    One that has AVX2 and no VNNI adds pairs of products in 16 bits. Unsigned bytes are exact
    everywhere, but with VNNI they take more than twice as long.
    """
    graph, size = Graph(), 64
    levels, ones = np.full((size, size), 127), np.ones(size, np.float32)
    product = graph.compiled(_add_levels(graph, INPUT, levels, ones, 0 * ones, signed=True))
    results = (product(np.ones((1, rows, size), np.float32)) for rows in (1, size))
    return all(np.allclose(each, 127 * size) for each in results)


def _add_levels(
    graph: Graph, values: str, levels: Floats, steps: Floats, bias: Floats, *, signed: bool
) -> str:
    stored, zeros = levels.astype(np.int8), None
    if not signed:
        stored, zeros = (levels + 128).astype(np.uint8), np.full(len(steps), 128, np.uint8)
    # Values are rounded within the range of a whole call, so windows must not share one. Taking
    # them in turn at each product, and not for the whole encoder, keeps the kernel in the cache.
    operator = "com.microsoft:DynamicQuantizeMatMul"
    return graph.each_window(operator, values, stored, steps, zeros, bias)


def _channel_scales(sample: Floats) -> Floats:
    peaks = np.abs(sample).max(axis=(0, 1))
    excess = peaks / (np.quantile(peaks, _ORDINARY_CHANNELS) + 1e-20)
    return (np.maximum(excess, 1) ** _SMOOTHING).astype(np.float32)


def _rounded(windows: Floats) -> Floats:
    """Each window's values as ONNX Runtime rounds them."""
    lowest = windows.min(axis=(1, 2), keepdims=True, initial=0)
    highest = windows.max(axis=(1, 2), keepdims=True, initial=1e-20)
    steps = (highest - lowest) / 255
    return np.rint(windows / steps) * steps
