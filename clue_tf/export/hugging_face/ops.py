"""Writing an ONNX graph as NumPy code is written. The functions have NumPy's names and meanings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

from clue_tf.runtime.onnx_graph import Graph

INTEGER, FLOAT, BOOLEAN = np.dtype(np.int64), np.dtype(np.float32), np.dtype(bool)
_END = 2**62  # past the end of any axis


@dataclass(frozen=True, eq=False)
class Value:
    """An array that the graph computes. Beside one, a number or a NumPy array is a constant."""

    graph: Graph
    name: str
    dtype: np.dtype

    __array_ufunc__ = None  # so that a NumPy array on the left leaves the operation to this class

    def then(self, operator: str, *others: Any, dtype: Any = None, **attributes: Any) -> "Value":
        """The output of an operator whose first input is this value."""
        inputs = (each.name if isinstance(each, Value) else each for each in others)
        name = self.graph.node(operator, self.name, *inputs, **attributes)
        return Value(self.graph, name, dtype or self.dtype)

    def like(self, other: Any, dtype: np.dtype | None = None) -> "Value":
        """`other` as a value of the same graph. A constant gets this value's type, or `dtype`."""
        if isinstance(other, Value):
            return other
        constant = np.asarray(other, dtype or self.dtype)
        return Value(self.graph, self.graph.name_of(constant), constant.dtype)

    def astype(self, dtype: np.dtype) -> "Value":
        return self.then("Cast", to=np_dtype_to_tensor_dtype(dtype), dtype=dtype)

    def _arithmetic(self, operator: str, other: Any) -> "Value":
        return self.then(operator, self.like(other))

    def _reflected(self, operator: str, other: Any) -> "Value":
        return self.like(other).then(operator, self)

    def _logical(self, operator: str, other: Any) -> "Value":
        return self._arithmetic(operator if self.dtype == BOOLEAN else f"Bitwise{operator}", other)

    def _comparison(self, operator: str, other: Any) -> "Value":
        return self.then(operator, self.like(other), dtype=BOOLEAN)

    __add__ = __radd__ = partialmethod(_arithmetic, "Add")
    __mul__ = __rmul__ = partialmethod(_arithmetic, "Mul")
    __sub__, __rsub__ = partialmethod(_arithmetic, "Sub"), partialmethod(_reflected, "Sub")
    # ONNX rounds a quotient of integers towards zero, so // suits only positive ones.
    __truediv__ = __floordiv__ = partialmethod(_arithmetic, "Div")
    __matmul__ = partialmethod(_arithmetic, "MatMul")
    __and__, __or__ = partialmethod(_logical, "And"), partialmethod(_logical, "Or")
    __xor__ = partialmethod(_logical, "Xor")
    __lt__, __gt__ = partialmethod(_comparison, "Less"), partialmethod(_comparison, "Greater")
    __le__ = partialmethod(_comparison, "LessOrEqual")
    equals = partialmethod(_comparison, "Equal")

    def __invert__(self) -> "Value":
        return self.then("Not")

    def __getitem__(self, index: Any) -> "Value":
        """For each axis, a slice, a new axis, numbers or a mask. Only the last may drop an axis."""
        result = self
        for axis, each in enumerate(index if isinstance(index, tuple) else (index,)):
            if each is None:
                result = expand_dims(result, axis)
            elif not isinstance(each, slice):
                chosen = self.like(each, INTEGER)
                operator = "Compress" if chosen.dtype == BOOLEAN else "Gather"
                result = result.then(operator, chosen, axis=axis)
            elif each.start is not None or each.stop is not None:
                start = 0 if each.start is None else each.start
                stop = _END if each.stop is None else each.stop
                result = result.then("Slice", _vector(self, [start]), _vector(self, [stop]), [axis])
        return result


class Table:
    """A constant array whose rows are looked up. It is stored in as few bytes as lose nothing."""

    def __init__(self, graph: Graph, array: np.ndarray) -> None:
        self._graph, self._levels = graph, None
        self._dtype = {"f": FLOAT, "b": BOOLEAN}.get(array.dtype.kind, INTEGER)
        # Weights that a model file has rounded take few values, and are stored as their numbers.
        if self._dtype == FLOAT and len(levels := np.unique(array)) <= min(256, array.size / 4):
            self._levels, array = levels.astype(FLOAT), np.searchsorted(levels, array)
        if array.dtype.kind in "iu" and array.min(initial=0) >= 0:
            # ONNX Runtime for WebAssembly has no 16-bit integers.
            array = array.astype(np.uint8 if array.max(initial=0) < 256 else np.uint32)
        self._stored = Value(graph, graph.name_of(array), array.dtype)

    def __getitem__(self, rows: Value) -> Value:
        found = self._stored[rows]
        if self._levels is None:
            return found.astype(self._dtype)
        return rows.like(self._levels, FLOAT)[found.astype(INTEGER)]


def take(table: np.ndarray, rows: Value) -> Value:
    return Table(rows.graph, table)[rows]


def places_among(keys: np.ndarray, wanted: Value) -> Value:
    """Each wanted number's place among the ascending `keys`, or -1. This is a binary search."""
    table, places = Table(wanted.graph, keys), wanted * 0
    for bit in reversed(range(len(keys).bit_length())):
        further = minimum(places + 2**bit, len(keys) - 1)
        places = where(table[further] <= wanted, further, places)
    return where(table[places].equals(wanted), places, -1)


def loop(count: Value, step: Callable[..., Sequence[Value]], *states: Value) -> list[Value]:
    """Call `step` with each number under `count` and the states.

    It returns the next states, and then any other values. The results are the last states, and
    then each of those others stacked along a new first axis.
    """
    graph, types = count.graph, [INTEGER, *(state.dtype for state in states)]
    returned: list[Value] = []

    def body(*names: str) -> list[str]:
        returned.extend(step(*(Value(graph, *each) for each in zip(names, types, strict=True))))
        return [each.name for each in returned]

    names = graph.loop(count.name, [state.name for state in states], body)
    return [Value(graph, name, each.dtype) for name, each in zip(names, returned, strict=True)]


def length(values: Value, axis: int = 0) -> Value:
    return values.then("Shape", dtype=INTEGER)[axis]


def shape(vector: Value) -> tuple[Value]:
    """Only of a vector, since a value does not know how many axes it has."""
    return (length(vector),)


def reshape(values: Value, sizes: Sequence[Any]) -> Value:
    return values.then("Reshape", _vector(values, sizes))


def expand_dims(values: Value, axis: int) -> Value:
    return values.then("Unsqueeze", [axis])


def arange(count: Value) -> Value:
    return count.like(0).then("Range", count, count.like(1))


def concatenate(parts: Sequence[Any], axis: int = 0) -> Value:
    first, *others = _as_values(parts)
    return first.then("Concat", *others, axis=axis)


def where(condition: Value, chosen: Any, otherwise: Any) -> Value:
    chosen, otherwise = _as_values([chosen, otherwise])
    return condition.then("Where", chosen, otherwise, dtype=chosen.dtype)


def maximum(values: Value, other: Any) -> Value:
    return values.then("Max", values.like(other))


def minimum(values: Value, other: Any) -> Value:
    return values.then("Min", values.like(other))


def clip(values: Value, lowest: Any, highest: Any) -> Value:
    return minimum(maximum(values, lowest), highest)


def sqrt(values: Value) -> Value:
    return values.then("Sqrt")


def cumsum(values: Value, axis: int = 0) -> Value:
    numbers = values.astype(INTEGER) if values.dtype == BOOLEAN else values
    return numbers.then("CumSum", axis)


def sum(values: Value, axis: int = 0, *, keepdims: bool = False) -> Value:
    return values.then("ReduceSum", [axis], keepdims=int(keepdims))


def max(values: Value, axis: int = 0) -> Value:
    return values.then("ReduceMax", [axis], keepdims=0)


def bincount(numbers: Value, weights: Value) -> Value:
    """With as many bins as there are numbers."""
    return (weights * 0).then("ScatterElements", numbers, weights, reduction="add")


def _as_values(items: Sequence[Any]) -> list[Value]:
    some_value = next(each for each in items if isinstance(each, Value))
    return [some_value.like(each) for each in items]


def _vector(beside: Value, numbers: Sequence[Any]) -> Value:
    """Of integers, of which the graph may compute some."""
    if not any(isinstance(each, Value) for each in numbers):
        return beside.like(numbers, INTEGER)
    return concatenate([each[None] if isinstance(each, Value) else [each] for each in numbers])
