"""DistilBERT (Sanh et al.), which is BERT without segments, under other names."""

from collections.abc import Callable
from typing import Any

from clue_tf.encoders import bert
from clue_tf.encoders.checkpoints import of_layers, of_part
from clue_tf.model_file.saved_model import Weights

MODEL_TYPES = ("distilbert",)
ASSUMED_SETTINGS = {"activation": "gelu"}

_LAYER_PARTS = {
    "qkv": ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
    "attention_out": ["attention.out_lin"],
    "attention_norm": ["sa_layer_norm"],
    "ffn_in": ["ffn.lin1"],
    "ffn_out": ["ffn.lin2"],
    "ffn_norm": ["output_layer_norm"],
}

embed, layer, output = bert.embed, bert.layer, bert.output


def convert(
    settings: dict[str, Any], read: Callable[[str], Weights]
) -> tuple[dict[str, Any], Weights]:
    tensors = read(r"(?:embeddings|transformer\.layer)\..*")
    positions = tensors["embeddings.position_embeddings.weight"]
    facts = {
        "depth": settings["n_layers"],
        "heads": settings["n_heads"],
        "encoder_epsilon": 1e-12,
        "window": len(positions),
    }
    weights = {
        "table": tensors["embeddings.word_embeddings.weight"],
        "positions": positions,
        **of_part(tensors, "norm", ["embeddings.LayerNorm"]),
        **of_layers(tensors, "transformer.layer", facts["depth"], _LAYER_PARTS),
    }
    return facts, weights
