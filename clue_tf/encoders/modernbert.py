"""ModernBERT (Warner et al.).

It normalises before each step, has rotary positions and a gated feed-forward network, and lets most
layers attend only to nearby tokens.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from clue_tf.encoders.checkpoints import of_layers, of_part
from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.architectures import Operations, States
from clue_tf.runtime.formulas import MASKED
from clue_tf.text.sequences import Floats

MODEL_TYPES = ("modernbert",)
ASSUMED_SETTINGS = {"hidden_activation": "gelu"}

_LAYER_PARTS = {
    "qkv": ["attn.Wqkv"],
    "attention_out": ["attn.Wo"],
    "ffn_norm": ["mlp_norm"],
    "ffn_in": ["mlp.Wi"],
    "ffn_out": ["mlp.Wo"],
}
_GLOBAL, _LOCAL = "full_attention", "sliding_attention"


def embed(ops: Operations, vectors: States) -> States:
    return ops.layer_norm("norm", vectors)


def layer(ops: Operations, states: States) -> States:
    # The first layer has no normalisation of its own, since `embed` ends in one.
    normalised = states
    if ops.has("attention_norm.scale"):
        normalised = ops.layer_norm("attention_norm", states)
    bias = "by_distance" if ops.has("by_distance") else None
    attended = ops.attention(ops.dense("qkv", normalised), rotary="frequencies", bias=bias)
    states = states + ops.dropout(ops.dense("attention_out", attended))

    normalised = ops.layer_norm("ffn_norm", states)
    gated = ops.dense("ffn_in", normalised, "gelu") * ops.dense("ffn_gate", normalised)
    return states + ops.dropout(ops.dense("ffn_out", gated))


def output(ops: Operations, states: States) -> States:
    return ops.layer_norm("final_norm", states)


def convert(
    settings: dict[str, Any], read: Callable[[str], Weights]
) -> tuple[dict[str, Any], Weights]:
    tensors = read(r"\b(?:embeddings|layers|final_norm)\..*")
    depth, heads = settings["num_hidden_layers"], settings["num_attention_heads"]
    table = tensors["embeddings.tok_embeddings.weight"]
    weights = {
        "table": table,
        **of_part(tensors, "norm", ["embeddings.norm"]),
        **of_part(tensors, "final_norm", ["final_norm"]),
        **of_layers(tensors, "layers", depth, _LAYER_PARTS),
    }
    for n in range(depth):
        if n:
            weights |= of_part(tensors, f"{n}.attention_norm", [f"layers.{n}.attn_norm"])
        for array in ("kernel", "bias"):  # the checkpoint has the input and the gate side by side
            halves = np.split(weights[f"{n}.ffn_in.{array}"], 2, axis=-1)
            weights[f"{n}.ffn_in.{array}"], weights[f"{n}.ffn_gate.{array}"] = map(np.copy, halves)
        kind = _kind_of_layer(settings, n)
        weights[f"{n}.frequencies"] = _frequencies(settings, kind, table.shape[1] // heads)
        if kind == _LOCAL:
            weights[f"{n}.by_distance"] = _only_nearby(settings.get("local_attention", 128) // 2)
    facts = {
        "depth": depth,
        "heads": heads,
        "encoder_epsilon": settings.get("norm_eps", 1e-5),
        "window": settings.get("max_position_embeddings", 8192),
    }
    return facts, weights


# Version 5 of transformers writes `layer_types` and `rope_parameters`, in place of the other keys.
def _kind_of_layer(settings: dict[str, Any], number: int) -> str:
    if settings.get("layer_types"):
        return settings["layer_types"][number]
    return _LOCAL if number % settings.get("global_attn_every_n_layers", 3) else _GLOBAL


def _frequencies(settings: dict[str, Any], kind: str, head_size: int) -> Floats:
    if settings.get("rope_parameters"):
        rope = settings["rope_parameters"][kind]
        if rope.get("rope_type", "default") != "default":
            raise ValueError(f"its rope_type is {rope['rope_type']!r}, and not 'default'")
        base = rope["rope_theta"]
    else:
        base = settings.get("global_rope_theta", 160_000)
        if kind == _LOCAL:
            base = settings.get("local_rope_theta", 10_000) or base
    return (float(base) ** -(np.arange(0, head_size, 2) / head_size)).astype(np.float32)


def _only_nearby(reach: int) -> Floats:
    """A bias that hides the tokens which lie more than `reach` places away."""
    distances = np.arange(-reach - 1, reach + 2)[:, None]
    return np.where(np.abs(distances) > reach, MASKED, 0).astype(np.float32)
