"""A pretrained encoder, read from a Hugging Face model or a folder without PyTorch."""

import logging
import re
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from clue_tf.encoders.sentence_model import FLAG, read_sentence_model
from clue_tf.encoders.table import coded_table, own_rows
from clue_tf.errors import ClueError, listing
from clue_tf.files import read_json
from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.architectures import ARCHITECTURES, architecture_named
from clue_tf.runtime.transformer import windows_of
from clue_tf.text.hub_files import (
    MissingFileError,
    hub_file,
    is_model_id,
    quantized,
    read_tensors,
    revision_of,
)
from clue_tf.text.piece_tokenizer import PieceTokenizer, prepared_description
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Integers
from clue_tf.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

# Attention's time and memory grow with the square of a window, so even a model that was made for
# longer ones reads a text in windows of this many pieces.
_LONGEST_WINDOW = 512


@dataclass(frozen=True)
class PretrainedEncoder:
    """Turns texts into pieces and pieces into vectors, apart from any classifier."""

    facts: dict[str, Any]  # the encoder's part of a model file's architecture
    tokenizer: np.ndarray  # the bytes of tokenizer.json
    table: np.ndarray  # a row for each of the encoder's pieces
    weights: Weights  # all the other arrays, named as in a model file
    table_slice: int | None = None  # how many numbers of a row share a pointer, if not the usual

    @classmethod
    def read(cls, source: str) -> Self:
        """Read the encoder in a folder, or with a Hugging Face model id."""
        folder = Path(source).expanduser()
        if not (folder.is_dir() or is_model_id(source)):
            raise ClueError(f"The encoder {source!r} is no folder, and no Hugging Face model id.")
        settings = read_json(hub_file(source, "config.json", FLAG))
        architecture = _architecture_for(source, settings)
        description = hub_file(source, "tokenizer.json", FLAG).read_bytes()
        # A folder's whole path is kept out of the model file, since it may name its owner.
        name = folder.resolve().name if folder.is_dir() else source
        try:
            made_from = Path(settings.get("_name_or_path") or "").name
            model = read_sentence_model(source, [name, made_from])
            description = prepared_description(description, lowercases=model.lowercases)
            convert = architecture_named(architecture).convert
            sizes, weights = convert(settings, partial(_tensors, source))
            table, tokenizer = weights.pop("table"), PieceTokenizer(description)
            if tokenizer.size > len(table):
                raise ValueError("its tokenizer has more pieces than its table has rows")
        except ClueError:
            raise
        except Exception as error:  # safetensors raises plain Exception
            reason = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ClueError(f"Cannot read the encoder {source}: {reason}.") from error
        opening = tokenizer.opening(model.prompt)
        facts = {
            "encoder": name,
            "encoder_architecture": architecture,
            "revision": revision_of(source),
            "licence": _licence(source),
            "prefix": model.prompt,
            "opening_pieces": opening,
            "unpooled_pieces": opening if model.prompt and not model.pools_prompt else 0,
            "vector_width": table.shape[1],  # unless dense layers follow the pooling
            **sizes,
            **model.facts,
            "window": min(sizes["window"], model.length or _LONGEST_WINDOW, _LONGEST_WINDOW),
        }
        weights = {f"encoder.{key}": array for key, array in (weights | model.weights).items()}
        return cls(facts, np.frombuffer(description, np.uint8), table, weights)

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

    def facts_for(self, max_length: int) -> dict[str, Any]:
        """Its facts in a model that reads at most `max_length` pieces of a text."""
        return self.facts | {"window": min(self.facts["window"], self.length(max_length))}

    def length(self, max_length: int) -> int:
        """How many pieces of a text it reads. There is always room for one of the text's own."""
        return max(max_length, self.facts["opening_pieces"] + 2)

    def featurizer(self, max_length: int, tokenizer: Tokenizer) -> PieceFeaturizer:
        """What splits texts into this encoder's pieces, after `tokenizer` has cleaned them."""
        length, windows = self.length(max_length), windows_of(self.facts_for(max_length))
        return PieceFeaturizer(self.tokenizer, length, self.facts["prefix"], tokenizer, windows)

    def arrays(
        self, max_length: int, *, exact: bool, own_pieces: Integers | None = None
    ) -> Weights:
        """All of a model file's "encoder.*" arrays.

        Unless `exact`, the token table is coded, and only `own_pieces` keep their exact rows.
        """
        arrays = self.weights | self.stored_table(exact=exact)
        if "encoder.positions" in arrays:
            window = self.facts_for(max_length)["window"]
            arrays["encoder.positions"] = arrays["encoder.positions"][:window]
        arrays["encoder.tokenizer"] = self.tokenizer
        if not exact and own_pieces is not None and len(own_pieces):
            arrays |= own_rows(self.table, own_pieces)
        return arrays

    def stored_table(self, *, exact: bool) -> Weights:
        """The token table as a model file has it: whole if `exact`, and otherwise coded."""
        return {"encoder.table": self.table} if exact else self._coded

    @cached_property
    def _coded(self) -> Weights:
        return coded_table(self.table, self.table_slice)


def _architecture_for(source: str, settings: dict[str, Any]) -> str:
    """The name of the architecture that runs a model with this config.json."""

    def check(key: str, found: Any, supported: list[Any]) -> None:
        if found not in supported:
            raise ClueError(f"The {key} of {source} is {found!r}, and not {listing(supported)}.")

    for key in settings.keys() & {"quantization_config", "quantization"}:
        if settings[key]:
            raise quantized(source, f"its config.json has {key}")
    names = {kind: name for name in ARCHITECTURES for kind in architecture_named(name).MODEL_TYPES}
    check("model_type", settings.get("model_type"), list(names))
    name = names[settings["model_type"]]
    for key, value in architecture_named(name).ASSUMED_SETTINGS.items():
        check(key, settings.get(key, value), [value])
    return name


def _tensors(source: str, pattern: str) -> Weights:
    search: Any = re.compile(pattern).search
    tensors = read_tensors(source, search, FLAG)
    return {search(name)[0]: np.asarray(array, np.float32) for name, array in tensors.items()}


def _licence(source: str) -> str:
    try:
        card = hub_file(source, "README.md", FLAG).read_text("utf-8", "replace")
    except MissingFileError:
        return "not stated"
    except ClueError:
        # The weights are at hand, and the model is the same without its card.
        log.warning("Could not get the model card of %s, so its licence is unknown.", source)
        return "unknown"
    found = re.search(r"(?m)^license: *(\S+)", card)
    return found[1] if found else "not stated"
