"""Building a graph for ONNX Runtime, node by node."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from clue_tf.text.sequences import Floats

onnxruntime.disable_telemetry_events()

INPUT = "input"


class Graph:
    """A function of one float array, whose name is `INPUT`. Values are known by their names."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator that has one output."""
        return self.nodes(1, operator, *inputs, **attributes)[0]

    def nodes(self, outputs: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        """Add an operator, such as "Add" or "com.microsoft:Gelu", and name its outputs.

        Each input is a name, an array, or None for an optional one that is left out.
        """
        names = [f"value{len(self._nodes)}.{number}" for number in range(outputs)]
        self._nodes.append(_node(operator, [*map(self.name_of, inputs)], names, **attributes))
        return names

    def each_window(self, operator: str, windows: str, *constants: Any) -> str:
        """Add an operator that is run on each of the windows (B, T, D) alone."""
        window, result = (f"{each}{len(self._nodes)}" for each in ("window", "result"))
        step = _node(operator, [window, *map(self.name_of, constants)], [result])
        body = helper.make_graph([step], result, [_floats(window)], [_floats(result)])
        return self.node("Scan", windows, body=body, num_scan_inputs=1)

    def name_of(self, value: Any) -> str:
        """An array becomes a constant of the graph."""
        if value is None or isinstance(value, str):
            return value or ""
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def compiled(self, output: str) -> Callable[[Floats], Floats]:
        """The function that gives `output`. It runs on its caller's thread, without the GIL."""
        given, returned = [_floats(INPUT, rank=3)], [_floats(output, rank=3)]
        graph = helper.make_graph(self._nodes, "graph", given, returned, self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)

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
