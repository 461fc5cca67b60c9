"""Building a graph for ONNX Runtime, node by node."""

from collections.abc import Callable
from itertools import count, islice
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, TensorProto, helper, numpy_helper

from clue_tf.text.sequences import Floats

onnxruntime.disable_telemetry_events()

INPUT = "input"


class Graph:
    """Values are known by their names. The outermost graph holds the constants of its loops too."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._new_names = (f"v{number}" for number in count())

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator that has one output."""
        return self.nodes(1, operator, *inputs, **attributes)[0]

    def nodes(self, outputs: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        """Add an operator, such as "Add" or "com.microsoft:Gelu", and name its outputs.

        Each input is a name, an array, or None for an optional one that is left out.
        """
        names = [*islice(self._new_names, outputs)]
        self._nodes.append(_node(operator, [*map(self.name_of, inputs)], names, **attributes))
        return names

    def each_window(self, operator: str, windows: str, *constants: Any) -> str:
        """Add an operator that is run on each of the windows (B, T, D) alone."""
        window, result = islice(self._new_names, 2)
        step = _node(operator, [window, *map(self.name_of, constants)], [result])
        body = helper.make_graph([step], result, [_floats(window)], [_floats(result)])
        return self.node("Scan", windows, body=body, num_scan_inputs=1)

    def loop(self, steps: str, states: list[str], body: Callable[..., list[str]]) -> list[str]:
        """Add ONNX's Loop, which takes a number of `steps`.

        `body` gets the step's number and the states, and adds one step's nodes. It returns the next
        states, and then the values that the loop stacks.
        """
        outer, self._nodes = self._nodes, []
        step, goes_on, *own_states = islice(self._new_names, 2 + len(states))
        # A node of the body's own must give each of its outputs.
        returned = [self.node("Identity", name) for name in (goes_on, *body(step, *own_states))]
        inputs = [
            helper.make_tensor_value_info(step, TensorProto.INT64, []),
            helper.make_tensor_value_info(goes_on, TensorProto.BOOL, []),
            *map(helper.make_empty_tensor_value_info, own_states),
        ]
        outputs = [*map(helper.make_empty_tensor_value_info, returned)]
        inner, self._nodes = helper.make_graph(self._nodes, step, inputs, outputs), outer
        return self.nodes(len(outputs) - 1, "Loop", steps, True, *states, body=inner)

    def name_output(self, value: str, name: str) -> None:
        self._nodes.append(_node("Identity", [value], [name]))

    def name_of(self, value: Any) -> str:
        """An array becomes a constant of the graph."""
        if value is None or isinstance(value, str):
            return value or ""
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def model(self, inputs: list[Any], outputs: list[Any]) -> ModelProto:
        graph = helper.make_graph(self._nodes, "graph", inputs, outputs, self._constants)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8)

    def compiled(self, output: str) -> Callable[[Floats], Floats]:
        """The function from `INPUT` to `output`, which runs on its caller's thread with no GIL."""
        model = self.model([_floats(INPUT, rank=3)], [_floats(output, rank=3)])
        options = onnxruntime.SessionOptions()
        # A session that has no threads of its own also survives a fork.
        options.intra_op_num_threads = 1
        # The optimizer would fuse each addition and normalisation into a far slower operator.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        return lambda values: session.run([output], {INPUT: values})[0]


def _node(operator: str, inputs: list[str], outputs: list[str], **attributes: Any) -> Any:
    domain, _, operator = operator.rpartition(":")
    return helper.make_node(operator, inputs, outputs, domain=domain, **attributes)


def _floats(name: str, rank: int = 2) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * rank)
