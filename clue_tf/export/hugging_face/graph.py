"""The graph of a whole model, which takes a batch of ids and gives its calibrated logits."""

from pkgutil import resolve_name

import numpy as np
from onnx import ModelProto, TensorProto, helper

from clue_tf.export.hugging_face import ops
from clue_tf.export.hugging_face.ops import Value
from clue_tf.export.hugging_face.reading import Text
from clue_tf.export.hugging_face.tokenizer import ExportedTokenizer
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.onnx_graph import Graph
from clue_tf.runtime.parts import PART_KINDS
from clue_tf.tasks import ORDERED

INPUTS = ("input_ids", "attention_mask")
_LEAD = 1e-3  # by which a logit that is raised exceeds the others


def whole_graph(saved: SavedModel, tokenizer: ExportedTokenizer) -> ModelProto:
    """It reads one text at a time, so that neither padding nor the batch changes an answer."""
    graph = Graph()
    ids, mask = (Value(graph, name, ops.INTEGER) for name in INPUTS)

    def score_text(row: Value) -> list[Value]:
        text = Text(ids[row][mask[row] > 0][1:-1], tokenizer, saved.tokenizer)
        terms = [
            resolve_name(PART_KINDS[part.kind].graph or "")(part, saved, text) * part.factor
            for part in saved.parts
        ]
        return [sum(terms[1:], terms[0])]

    [scores] = ops.loop(ops.length(ids), score_text)
    logits = saved.confidence.scaled(scores, lambda values: values.then("Asinh"))
    outputs = {
        "logits": _with_answer_first(saved, logits),
        "probabilities": logits.then(saved.task.activation.capitalize()),
    }
    for name, value in outputs.items():
        graph.name_output(value.name, name)
    shape: list[str | int] = ["batch_size", len(saved.labels)]
    return graph.model(
        [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch_size", "length"])
            for name in INPUTS
        ],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in outputs],
    )


def _with_answer_first(saved: SavedModel, logits: Value) -> Value:
    """A stock pipeline answers with the largest logit, and a model may choose another class.

    Only for a text on which the two differ, the model's answer is raised just above the rest.
    """
    if saved.task is ORDERED:
        is_below_median = ops.cumsum(logits.then("Softmax"), axis=1)[:, :-1] < 0.5
        answers = ops.sum(is_below_median.astype(ops.INTEGER), axis=1, keepdims=True)
    elif saved.confidence.decision_weights:
        weighted = logits + np.log(saved.confidence.decision_weights)
        answers = weighted.then("ArgMax", axis=1, dtype=ops.INTEGER)
    else:
        return logits
    is_answer = answers.equals(np.arange(len(saved.labels)))
    highest = ops.max(logits, axis=1)[:, None]
    return ops.where(is_answer & (logits < highest), highest + _LEAD, logits)
