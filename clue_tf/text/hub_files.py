"""A pretrained model's files, from its folder, the cache or Hugging Face."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.files import read_json

_WEIGHTS = "model.safetensors"
_SECONDS_TO_ANSWER = 5


def is_model_id(source: str) -> bool:
    """Tell `owner/model` from the path of a vectors file that is not there."""
    looks_like_a_file = source.lower().endswith((".txt", ".vec", ".gz", ".bin", ".zip"))
    return bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source)) and not looks_like_a_file


def hub_file(source: str, name: str, flag: str = "--vectors") -> Path:
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise ClueError(f"{folder} has no {name}, which {flag} needs.")
        return folder / name

    import huggingface_hub as hub

    try:
        if isinstance(cached := hub.try_to_load_from_cache(source, name), str):
            return Path(cached)
        # Unlike the download, this does not try again for half a minute where there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(source, name), timeout=_SECONDS_TO_ANSWER)
        return Path(hub.hf_hub_download(source, name))
    except Exception as error:  # the hub passes on its HTTP client's errors, which share no base
        reason = str(error).strip().split("\n")[0].rstrip(".")
        raise ClueError(
            f"Could not get {name} of {source} from Hugging Face ({reason}). To supply it by "
            f"hand, put config.json, tokenizer.json and {_WEIGHTS} in a folder and pass {flag} "
            "FOLDER."
        ) from error


def revision_of(source: str) -> str | None:
    """The commit of a model from Hugging Face, after which the cache names its folder."""
    return (
        None
        if Path(source).expanduser().is_dir()
        else hub_file(source, "tokenizer.json").parent.name
    )


def read_tensors(source: str, wanted: Callable[[str], object], flag: str) -> dict[str, np.ndarray]:
    """Of a model in several files, only those that hold a `wanted` tensor are fetched."""
    from safetensors import safe_open

    try:
        files = [hub_file(source, _WEIGHTS, flag)]
    except ClueError as error:
        try:
            index = hub_file(source, f"{_WEIGHTS}.index.json", flag)
        except ClueError:
            raise error from error.__cause__
        shards = read_json(index, weight_map=dict)["weight_map"]
        names = sorted({Path(file).name for name, file in shards.items() if wanted(name)})
        files = [hub_file(source, name, flag) for name in names]
    tensors: dict[str, np.ndarray] = {}
    for file in files:
        with safe_open(file, framework="numpy") as opened:
            for name in filter(wanted, opened.keys()):
                if opened.get_slice(name).get_dtype().startswith(("BF16", "F8")):
                    import ml_dtypes  # noqa: F401  (teaches NumPy those types, but takes a second)
                tensors[name] = opened.get_tensor(name)
    return tensors
