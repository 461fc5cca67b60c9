"""A pretrained model's files, from its folder, the cache or Hugging Face."""

import errno
import logging
import re
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from clue_tf.errors import ClueError, OfflineError
from clue_tf.files import read_json

log = logging.getLogger(__name__)

# The commits of the default encoders, so that a change on the hub changes nobody's results.
PINNED = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
}

_WEIGHTS = "model.safetensors"
_FLOAT_TYPES = ("F64", "F32", "F16", "BF16")  # as safetensors names them
_INDEX = "model.safetensors.index.json"
# The seconds that each try waits for an answer. They grow, so that a slow hub gets through at last.
TIMEOUTS = (10, 20, 30, 60)
_LONGEST_PAUSE = 60
_NO_CONNECTION = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH)

# A machine that has reached a hub has a network, whatever happens to a later request.
_hubs_reached: set[str] = set()
_ABSENT = object()


class MissingFileError(ClueError):
    """The model has no file of that name."""


def is_model_id(source: str) -> bool:
    """Whether `source` looks like `owner/model`, and not like a missing file of word vectors."""
    looks_like_a_file = source.lower().endswith((".txt", ".vec", ".gz", ".bin", ".zip"))
    return bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source)) and not looks_like_a_file


def hub_file(source: str, name: str, flag: str = "--vectors") -> Path:
    """The file in a folder or in the cache, or else downloaded. `flag` is named in the errors."""
    found = _local_file(source, name)
    if isinstance(found, Path):
        return found
    if found is _ABSENT:
        raise MissingFileError(f"{source} has no {name}, which {flag} needs.")
    try:
        return _download_with_retries(source, name)
    except Exception as error:  # the hub passes on its HTTP client's errors, which share no base
        message = f"Could not get {name} of {source} from Hugging Face ({_reason(error)})."
        if _status(error) in (401, 403):
            message += (
                " If the name is right, the model is gated or private: accept its terms on its "
                "page, and run `hf auth login` or set HF_TOKEN."
            )
        message += f" To supply it by hand, copy the model to a folder and pass {flag} FOLDER."
        if _is_offline(error):
            # Another program, or an earlier release, may have cached a commit that is not pinned.
            if isinstance(found := _cached(source, name, "main"), Path):
                return found
            raise OfflineError(message) from error
        if _status(error) == 404:
            raise MissingFileError(message) from error
        advice = "HF_HUB_OFFLINE=1 does without a model that you did not name."
        raise ClueError(f"{message} {advice}") from error


def optional_file(source: str, name: str, flag: str) -> Path | None:
    """Like `hub_file`, but None if the model has no such file, or if it is not cached offline."""
    try:
        return hub_file(source, name, flag)
    except MissingFileError:
        return None
    except OfflineError:
        log.warning("This machine is offline, so %s is read without any %s.", source, name)
        return None
    except ClueError as error:
        if _status(error) == 403:  # which some mirrors answer for a file that does not exist
            return None
        raise


def _local_file(source: str, name: str) -> object:
    """The file's path, `_ABSENT` if the model is known to lack it, or else None."""
    if (folder := Path(source).expanduser()).is_dir():
        return folder / name if (folder / name).is_file() else _ABSENT
    return _cached(source, name, PINNED.get(source, "main"))


def _cached(source: str, name: str, revision: str) -> object:
    import huggingface_hub as hub

    try:
        found = hub.try_to_load_from_cache(source, name, revision=revision)
    except ValueError as error:
        raise ClueError(f"{source!r} is no Hugging Face model id. {_reason(error)}.") from error
    if isinstance(found, str):
        return Path(found)
    return None if found is None else _ABSENT


def _revision_to_download(source: str) -> str:
    """The pinned commit, or else the one that the cache has.

    Downloading from "main" would point the shared cache at a new snapshot that has only this file,
    and other programs could then no longer load the model offline.
    """
    from huggingface_hub import constants

    if source in PINNED:
        return PINNED[source]
    cached = Path(constants.HF_HUB_CACHE, "--".join(["models", *source.split("/")]), "refs", "main")
    return cached.read_text().strip() if cached.is_file() else "main"


def _download_with_retries(source: str, name: str) -> Path:
    for tried, timeout in enumerate(TIMEOUTS[:-1]):
        try:
            return _download(source, name, timeout)
        except Exception as error:
            if not _is_worth_retrying(error):
                raise
            pause = _pause_asked_for(error) or 2**tried
            log.warning("Hugging Face failed (%s). Trying again in %d s.", _reason(error), pause)
            time.sleep(pause)
    return _download(source, name, TIMEOUTS[-1])


def _download(source: str, name: str, timeout: int) -> Path:
    import huggingface_hub as hub

    revision = _revision_to_download(source)
    try:
        # Without a network this fails at once, whereas the download would try for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(source, name, revision=revision), timeout=timeout)
    except Exception as error:
        if not _is_offline(error):
            _hubs_reached.add(_hub_address())
        # After a 404 the download fails too, and notes in the cache that the file does not exist.
        if _status(error) != 404:
            raise
    _hubs_reached.add(_hub_address())
    return Path(hub.hf_hub_download(source, name, revision=revision, etag_timeout=timeout))


def _hub_address() -> str:
    import huggingface_hub as hub

    return urlsplit(hub.hf_hub_url("any/model", _WEIGHTS)).netloc


def _is_offline(error: BaseException) -> bool:
    """Whether the machine has no network. A timeout or a bad certificate shows that it has one."""
    from huggingface_hub.errors import OfflineModeIsEnabled

    for cause in _causes(error):
        if isinstance(cause, OfflineModeIsEnabled):
            return True
        if isinstance(cause, socket.gaierror) or getattr(cause, "errno", None) in _NO_CONNECTION:
            return _hub_address() not in _hubs_reached
    return False


def _is_worth_retrying(error: BaseException) -> bool:
    if status := _status(error):
        return status >= 500 or status in (408, 429)
    return not _is_offline(error)


def _pause_asked_for(error: BaseException) -> int:
    response = _response(error)
    seconds = "" if response is None else response.headers.get("Retry-After", "")
    return min(int(seconds), _LONGEST_PAUSE) if seconds.isdecimal() else 0


def _status(error: BaseException) -> int | None:
    return getattr(_response(error), "status_code", None)


def _response(error: BaseException) -> Any:
    responses = (getattr(cause, "response", None) for cause in _causes(error))
    return next((response for response in responses if response is not None), None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _reason(error: BaseException) -> str:
    return str(error).strip().split("\n")[0].rstrip(".") or type(error).__name__


def revision_of(source: str) -> str | None:
    """The commit of a model from Hugging Face, or None for a folder."""
    if Path(source).expanduser().is_dir():
        return None
    return hub_file(source, "tokenizer.json").parent.name  # the cache names folders by commit


def read_tensors(source: str, wanted: Callable[[str], object], flag: str) -> dict[str, np.ndarray]:
    """The tensors whose names are `wanted`. Files that hold none of them are not downloaded."""
    from safetensors import safe_open

    tensors: dict[str, np.ndarray] = {}
    for file in _weight_files(source, wanted, flag):
        with safe_open(file, framework="numpy") as opened:
            for name in filter(wanted, opened.keys()):
                dtype = opened.get_slice(name).get_dtype()
                if name.endswith(".weight") and dtype not in _FLOAT_TYPES:
                    raise quantized(source, f"{name} has the type {dtype}")
                if dtype.startswith(("BF16", "F8")):
                    import ml_dtypes  # noqa: F401  (teaches NumPy those types, but takes a second)
                tensors[name] = opened.get_tensor(name)
    return tensors


def quantized(source: str, sign: str) -> ClueError:
    return ClueError(
        f"{source} is a quantized checkpoint ({sign}), which cannot be read. Name the model that "
        "it was made from. clue_tf rounds the weights itself."
    )


def _weight_files(source: str, wanted: Callable[[str], object], flag: str) -> list[Path]:
    index = _local_file(source, _INDEX)
    if isinstance(_local_file(source, _WEIGHTS), Path) or not isinstance(index, Path):
        try:
            return [hub_file(source, _WEIGHTS, flag)]
        except MissingFileError as error:
            missing = error
        try:
            index = hub_file(source, _INDEX, flag)
        except MissingFileError:
            raise missing from None
    shards = read_json(index, weight_map=dict)["weight_map"]
    names = sorted({Path(file).name for name, file in shards.items() if wanted(name)})
    return [hub_file(source, name, flag) for name in names]
