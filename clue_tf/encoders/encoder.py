"""Reading a BERT-style encoder from a Hugging Face model or a folder, without PyTorch."""

import logging
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from clue_tf.encoders.progress import progress
from clue_tf.encoders.table import coded_table, own_rows
from clue_tf.errors import ClueError, listing
from clue_tf.files import read_json
from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.threads import on_every_core
from clue_tf.runtime.transformer import TransformerEncoder
from clue_tf.text.hub_files import (
    MissingFileError,
    hub_file,
    is_model_id,
    read_tensors,
    revision_of,
)
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Floats, Integers, Sequences
from clue_tf.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_PIECES_AT_ONCE = 1024
# Each supported `model_type`, and whether its positions are counted from past the padding's id.
_OFFSETS_POSITIONS = {"bert": False, "roberta": True, "xlm-roberta": True}
# A block's parts under our names, and under the checkpoint's.
_PARTS = {
    "merge": "attention.output.dense",
    "first_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "second_norm": "output.LayerNorm",
}


@dataclass(frozen=True)
class PretrainedEncoder:
    facts: dict[str, Any]  # the encoder's part of a model file's architecture
    tokenizer: np.ndarray  # the bytes of tokenizer.json
    table: np.ndarray  # a row for each of the encoder's ids
    weights: Weights  # all the others, named as in a model file
    table_slice: int | None = None  # the numbers of a row that share a pointer, if not the usual

    @classmethod
    def read(cls, source: str) -> Self:
        folder = Path(source).expanduser()
        if not (folder.is_dir() or is_model_id(source)):
            raise ClueError(f"The encoder {source!r} is no folder, and no Hugging Face model id.")
        settings = read_json(hub_file(source, "config.json", "--encoder"))
        _check_supported(source, settings)
        tokenizer = np.fromfile(hub_file(source, "tokenizer.json", "--encoder"), np.uint8)
        name = folder.resolve().name if folder.is_dir() else source  # a path may name its owner
        try:
            table, weights = _weights(_tensors(source), settings)
            facts = {
                "encoder": name,
                "revision": revision_of(source),
                "licence": _licence(source),
                "prefix": "query: " if re.search(r"\be5\b", name) else "",  # as e5 was trained
                "depth": settings["num_hidden_layers"],
                "heads": settings["num_attention_heads"],
                "encoder_epsilon": settings.get("layer_norm_eps", 1e-12),
            }
            if PieceFeaturizer(tokenizer, 8).size > len(table):
                raise ValueError("its tokenizer has more pieces than its table has rows")
        except ClueError:
            raise
        except Exception as error:  # safetensors raises plain Exception
            reason = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ClueError(f"Cannot read the encoder {source}: {reason}.") from error
        return cls(facts, tokenizer, table, weights)

    def reduced(self, layers: int | None, table_slice: int | None) -> Self:
        """With only its lowest `layers`, and its table coded in slices of that many numbers."""
        if table_slice and self.width % table_slice:
            raise ClueError(f"table_slice must divide the encoder's width, {self.width}.")
        depth = min(layers or self.depth, self.depth)
        above = tuple(f"encoder.{n}." for n in range(depth, self.depth))
        weights = {name: each for name, each in self.weights.items() if not name.startswith(above)}
        facts = self.facts | {"depth": depth}
        return replace(self, facts=facts, weights=weights, table_slice=table_slice)

    @property
    def width(self) -> int:
        return self.table.shape[1]

    @property
    def depth(self) -> int:
        return self.facts["depth"]

    def length(self, max_length: int) -> int:
        """The pieces that it reads, with room for the two marks around a text."""
        return min(max(max_length, 3), len(self.weights["encoder.positions"]))

    def featurizer(self, max_length: int, tokenizer: Tokenizer) -> PieceFeaturizer:
        """What splits texts into this encoder's pieces, after `tokenizer` has cleaned them."""
        length = self.length(max_length)
        return PieceFeaturizer(self.tokenizer, length, self.facts["prefix"], tokenizer)

    def vectors(self, pieces: Sequences) -> Floats:
        """The mean of each text's last states, scaled to unit length: (texts, width).

        It runs in NumPy, on every core, with the weights as they were published.
        """
        if not len(pieces):
            return np.zeros((0, self.width), np.float32)
        encoder: Any = TransformerEncoder(self.facts, self.weights | self.stored_table(exact=True))

        def summed_states(rows: Integers) -> Floats:
            texts = Packed(pieces.padded(rows))
            sums = texts.pool(encoder(texts, None), np.add)
            advance(len(texts.ids))
            return sums

        with progress("Encoding the texts", int(pieces.lengths.sum())) as advance:
            sums = pieces.in_batches(summed_states, _PIECES_AT_ONCE, on_every_core)
        return sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12)

    def arrays(
        self, max_length: int, *, exact: bool, own_pieces: Integers | None = None
    ) -> Weights:
        """All of a model file's "encoder.*" arrays.

        Unless `exact`, the token table is coded, and only `own_pieces` keep their exact rows.
        """
        arrays = self.weights | self.stored_table(exact=exact)
        arrays["encoder.positions"] = arrays["encoder.positions"][: self.length(max_length)]
        arrays["encoder.tokenizer"] = self.tokenizer
        if not exact and own_pieces is not None and len(own_pieces):
            arrays |= own_rows(self.table, own_pieces)
        return arrays

    def stored_table(self, *, exact: bool) -> Weights:
        return {"encoder.table": self.table} if exact else self._coded

    @cached_property
    def _coded(self) -> Weights:
        return coded_table(self.table, self.table_slice)


def _check_supported(source: str, settings: dict[str, Any]) -> None:
    allowed = {
        "model_type": list(_OFFSETS_POSITIONS),
        "hidden_act": ["gelu"],
        "position_embedding_type": ["absolute"],
    }
    for key, values in allowed.items():
        if (found := settings.get(key, None if key == "model_type" else values[0])) not in values:
            raise ClueError(f"The {key} of {source} is {found!r}, and not {listing(values)}.")


def _tensors(source: str) -> dict[str, np.ndarray]:
    own_name = re.compile(r"(?:embeddings|encoder\.layer)\..*")
    tensors = read_tensors(source, own_name.search, "--encoder")
    found = {own_name.findall(name)[0]: array for name, array in tensors.items()}
    return {  # the first BERT has older names for its normalisation
        name.replace(".gamma", ".weight").replace(".beta", ".bias"): np.asarray(array, np.float32)
        for name, array in found.items()
    }


def _weights(tensors: Weights, settings: dict[str, Any]) -> tuple[np.ndarray, Weights]:
    def part(ours: str, *theirs: str) -> Weights:
        first, bias = (
            np.concatenate([tensors[f"{name}.{kind}"] for name in theirs])
            for kind in ("weight", "bias")
        )
        if first.ndim == 1:
            return {f"encoder.{ours}.scale": first, f"encoder.{ours}.shift": bias}
        return {f"encoder.{ours}.kernel": first.T.copy(), f"encoder.{ours}.bias": bias}

    skipped = (settings.get("pad_token_id", 1) + 1) * _OFFSETS_POSITIONS[settings["model_type"]]
    positions = tensors["embeddings.position_embeddings.weight"][skipped:]
    # Every token is of the first segment.
    segment = tensors["embeddings.token_type_embeddings.weight"][0]
    weights = {"encoder.positions": positions + segment}
    weights |= part("norm", "embeddings.LayerNorm")
    for n in range(settings["num_hidden_layers"]):
        attention = f"encoder.layer.{n}.attention.self."
        weights |= part(f"{n}.project", *(attention + each for each in ("query", "key", "value")))
        for ours, theirs in _PARTS.items():
            weights |= part(f"{n}.{ours}", f"encoder.layer.{n}.{theirs}")
    return tensors["embeddings.word_embeddings.weight"], weights


def _licence(source: str) -> str:
    try:
        card = hub_file(source, "README.md", "--encoder").read_text("utf-8", "replace")
    except MissingFileError:
        return "not stated"
    except ClueError:
        # The weights are at hand, and the model is the same without its card.
        log.warning("Could not get the model card of %s, so its licence is unknown.", source)
        return "unknown"
    found = re.search(r"(?m)^license: *(\S+)", card)
    return found[1] if found else "not stated"
