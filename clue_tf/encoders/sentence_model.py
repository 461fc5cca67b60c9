"""What a sentence-transformers model adds to its encoder: pooling, dense layers, prompt, length.

A model that has no modules.json gets the mean of its states.
"""

import json
import re
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from clue_tf.encoders.checkpoints import of_part
from clue_tf.errors import ClueError, listing
from clue_tf.model_file.saved_model import Weights
from clue_tf.text.hub_files import hub_file, optional_file

FLAG = "--encoder"  # which the messages about a missing file name

# Each pooling mode that can be followed, and ours that gives the same vector at unit length.
_POOLINGS = {
    "cls": "first",
    "max": "max",
    "mean": "mean",
    "mean_sqrt_len": "mean",
    "weightedmean": "weighted-mean",
}
_ACTIVATIONS = {"Identity": None, "Tanh": "tanh", "ReLU": "relu", "GELU": "gelu"}
_NAME_OF_E5 = re.compile(r"(?<![a-z0-9])e5(?![a-z0-9])", re.IGNORECASE)


class SentenceModel(NamedTuple):
    facts: dict[str, Any]  # "pooling", and the activations of any "dense" layers after it
    weights: Weights  # of those layers
    prompt: str  # which is put before every text
    pools_prompt: bool
    length: int | None  # the most pieces that it was made to read at once
    lowercases: bool


def read_sentence_model(source: str, names: list[str]) -> SentenceModel:
    """`names` are those under which the model is known."""
    modules = _settings(source, "modules.json") or []
    facts: dict[str, Any] = {"pooling": "mean", "dense": []}
    weights: Weights = {}
    pools_prompt = True
    for place, module in enumerate(modules, 1):
        kind, folder = module["type"].rpartition(".")[2], module["path"]
        if kind == "Pooling":
            pooling = _required(source, f"{folder}/config.json")
            facts["pooling"] = _pooling(source, pooling)
            pools_prompt = pooling.get("include_prompt", True)
        elif kind == "Dense":
            name = f"dense{len(facts['dense'])}"
            weights |= _dense_weights(source, folder, name)
            facts["vector_width"] = len(weights[f"{name}.bias"])
            facts["dense"].append(_activation(source, _required(source, f"{folder}/config.json")))
        elif (kind, place) not in (("Transformer", 1), ("Normalize", len(modules))):
            raise ClueError(f"The module {kind} of {source} is not supported in that place.")

    own, general = dict[str, Any](), dict[str, Any]()
    if modules:
        own = _settings(source, "sentence_bert_config.json") or {}
        general = _settings(source, "config_sentence_transformers.json") or {}
    length = own.get("max_seq_length")
    if modules and not length:  # which later versions leave to the tokenizer
        length = (_settings(source, "tokenizer_config.json") or {}).get("model_max_length")
    prompt, lowercases = _prompt(general, names), bool(own.get("do_lower_case"))
    return SentenceModel(facts, weights, prompt, pools_prompt, length, lowercases)


def _prompt(settings: dict[str, Any], names: list[str]) -> str:
    prompts = {name.lower(): text for name, text in (settings.get("prompts") or {}).items()}
    if default := settings.get("default_prompt_name"):
        return prompts[default.lower()]
    if "classification" in prompts:
        return prompts["classification"]
    # A model that prompts its documents too has never seen a text without a prompt.
    if prompts.get("query") and (prompts.get("document") or prompts.get("passage")):
        return prompts["query"]
    # The e5 models were trained in that way, but say so only in their model cards.
    return "query: " if any(map(_NAME_OF_E5.search, names)) else ""


def _pooling(source: str, settings: dict[str, Any]) -> str:
    """Earlier versions have a flag for each mode, and later ones name the modes."""
    flagged = [key for key, is_on in settings.items() if key.startswith("pooling_mode_") and is_on]
    modes = settings.get("pooling_mode") or flagged
    modes = [modes] if isinstance(modes, str) else modes
    modes = [re.sub("^pooling_mode_|_tokens?$", "", mode) for mode in modes]
    if len(modes) != 1 or modes[0] not in _POOLINGS:
        found = " and ".join(modes) or "missing"
        raise ClueError(f"The pooling of {source} is {found}, and not one of {listing(_POOLINGS)}.")
    return _POOLINGS[modes[0]]


def _activation(source: str, settings: dict[str, Any]) -> str | None:
    name = settings["activation_function"].rpartition(".")[2]
    if name not in _ACTIVATIONS:
        raise ClueError(f"A dense layer of {source} has {name}, and not {listing(_ACTIVATIONS)}.")
    return _ACTIVATIONS[name]


def _dense_weights(source: str, folder: str, name: str) -> Weights:
    tensors = load_file(hub_file(source, f"{folder}/model.safetensors", FLAG))
    return of_part({key: x.astype(np.float32) for key, x in tensors.items()}, name, ["linear"])


def _required(source: str, name: str) -> Any:
    return json.loads(hub_file(source, name, FLAG).read_bytes())


def _settings(source: str, name: str) -> Any:
    """The content of a JSON file, or None if the model has none of that name."""
    file = optional_file(source, name, FLAG)
    return json.loads(file.read_bytes()) if file else None
