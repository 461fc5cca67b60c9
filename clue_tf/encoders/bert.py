"""BERT (Devlin et al.), and the RoBERTa family, which differs only in how it counts positions."""

from collections.abc import Callable
from typing import Any

from clue_tf.encoders.checkpoints import of_layers, of_part
from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.architectures import Operations, States

MODEL_TYPES = ("bert", "roberta", "xlm-roberta")
ASSUMED_SETTINGS = {"hidden_act": "gelu", "position_embedding_type": "absolute"}

# A layer's parts under our names, and the checkpoint's modules that make up each.
_LAYER_PARTS = {
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "attention_out": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "ffn_in": ["intermediate.dense"],
    "ffn_out": ["output.dense"],
    "ffn_norm": ["output.LayerNorm"],
}


def embed(ops: Operations, vectors: States) -> States:
    return ops.layer_norm("norm", vectors + ops.at_places("positions", vectors))


def layer(
    ops: Operations, states: States, activation: str = "gelu", bias: str | None = None
) -> States:
    attended = ops.dense("attention_out", ops.attention(ops.dense("qkv", states), bias=bias))
    states = ops.layer_norm("attention_norm", ops.dropout(attended) + states)
    transformed = ops.dense("ffn_out", ops.dense("ffn_in", states, activation))
    return ops.layer_norm("ffn_norm", ops.dropout(transformed) + states)


def output(ops: Operations, states: States) -> States:
    return states


def shapes(width: int, inner: int) -> dict[str, list[int]]:
    """The shapes of one layer's kernels and scales, from which the rest follow."""
    return {
        "qkv.kernel": [width, 3 * width],
        "attention_out.kernel": [width, width],
        "attention_norm.scale": [width],
        "ffn_in.kernel": [width, inner],
        "ffn_out.kernel": [inner, width],
        "ffn_norm.scale": [width],
    }


def convert(
    settings: dict[str, Any], read: Callable[[str], Weights]
) -> tuple[dict[str, Any], Weights]:
    # The first BERT has older names for the weights of its normalisation.
    tensors = {
        name.replace(".gamma", ".weight").replace(".beta", ".bias"): array
        for name, array in read(r"(?:embeddings|encoder\.layer)\..*").items()
    }
    positions = tensors["embeddings.position_embeddings.weight"]
    if settings["model_type"] != "bert":  # RoBERTa counts from one past the padding's id
        padding = settings.get("pad_token_id")
        positions = positions[(1 if padding is None else padding) + 1 :]
    # Every token is of the first segment, so that segment's vector is added once and for all.
    segment = tensors["embeddings.token_type_embeddings.weight"][0]
    facts = {
        "depth": settings["num_hidden_layers"],
        "heads": settings["num_attention_heads"],
        "encoder_epsilon": settings.get("layer_norm_eps", 1e-12),
        "window": len(positions),
    }
    weights = {
        "table": tensors["embeddings.word_embeddings.weight"],
        "positions": positions + segment,
        **of_part(tensors, "norm", ["embeddings.LayerNorm"]),
        **of_layers(tensors, "encoder.layer", facts["depth"], _LAYER_PARTS),
    }
    return facts, weights
