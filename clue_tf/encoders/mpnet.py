"""MPNet (Song et al.): BERT, whose attention also has a learned bias for each distance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clue_tf.encoders import bert
from clue_tf.encoders.checkpoints import of_layers, of_part
from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.architectures import Operations, States
from clue_tf.text.sequences import Integers

MODEL_TYPES = ("mpnet",)
ASSUMED_SETTINGS = {"hidden_act": "gelu", "relative_attention_num_buckets": 32}

_LAYER_PARTS = {
    "qkv": ["attention.attn.q", "attention.attn.k", "attention.attn.v"],
    "attention_out": ["attention.attn.o"],
    "attention_norm": ["attention.LayerNorm"],
    "ffn_in": ["intermediate.dense"],
    "ffn_out": ["output.dense"],
    "ffn_norm": ["output.LayerNorm"],
}
_FIRST_POSITION = 2  # one past the padding's id, which MPNet fixes at 1
_FARTHEST = 128  # from this distance on, the bias stays the same

embed, output = bert.embed, bert.output


def layer(ops: Operations, states: States) -> States:
    return bert.layer(ops, states, bias="by_distance")


def convert(
    settings: dict[str, Any], read: Callable[[str], Weights]
) -> tuple[dict[str, Any], Weights]:
    tensors = read(r"(?:embeddings|encoder\.layer|encoder\.relative_attention_bias)\..*")
    positions = tensors["embeddings.position_embeddings.weight"][_FIRST_POSITION:]
    facts = {
        "depth": settings["num_hidden_layers"],
        "heads": settings["num_attention_heads"],
        "encoder_epsilon": settings.get("layer_norm_eps", 1e-12),
        "window": len(positions),
    }
    by_distance = tensors["encoder.relative_attention_bias.weight"][_buckets()]
    weights = {
        "table": tensors["embeddings.word_embeddings.weight"],
        "positions": positions,
        **of_part(tensors, "norm", ["embeddings.LayerNorm"]),
        **of_layers(tensors, "encoder.layer", facts["depth"], _LAYER_PARTS),
        **{f"{n}.by_distance": by_distance for n in range(facts["depth"])},
    }
    return facts, weights


def _buckets() -> Integers:
    """The row of the bias for each distance, as in T5.

    Each direction has 16 rows. Distances under 8 have one each, and every further doubling has two.
    """
    distances = np.arange(-_FARTHEST, _FARTHEST + 1)
    sizes = np.abs(distances)
    far = 8 + np.floor(2 * np.log2(np.maximum(sizes, 8) / 8)).astype(int)
    return np.where(sizes < 8, sizes, np.minimum(far, 15)) + np.where(distances > 0, 16, 0)
