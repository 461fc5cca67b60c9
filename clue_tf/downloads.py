"""Checked downloads, and the cache that holds only what passed its checks."""

import logging
import os
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from clue_tf.errors import ClueError

log = logging.getLogger(__name__)

TRIES = 3
SECONDS_OF_SILENCE = 30  # after which a server is given up


def is_cached(name: str) -> bool:
    return (cache_folder() / name).is_dir()


def cached_download(
    name: str, url: str, sha256: str | None, unpack: Callable[[Path, Path], None], by_hand: str
) -> Path:
    """Return the cache's folder `name`, downloading it first if it is missing.

    `unpack(download, folder)` fills the folder and raises `ValueError` if the content is wrong.
    `by_hand` tells the user what to do when anything fails.
    """
    import pooch

    cache = cache_folder()
    if is_cached(name):
        return cache / name
    log.info("Downloading %s", url)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache, prefix=".partial-") as scratch:
            download, folder = Path(scratch, "download"), Path(scratch, name)
            _download(url, download)
            if sha256 and pooch.file_hash(download) != sha256:
                raise ValueError("its SHA-256 checksum is not the published one")
            folder.mkdir()
            unpack(download, folder)
            if not is_cached(name):  # another process may have been quicker
                folder.rename(cache / name)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ClueError(f"{url} did not send a whole archive. {by_hand}") from error
    except (OSError, ValueError) as error:
        raise ClueError(f"Could not download {url}: {error}. {by_hand}") from error
    return cache / name


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("CLUE_CACHE") or pooch.os_cache("clue_tf")).expanduser()


def _download(url: str, file: Path) -> None:
    """Try again after a broken connection or a busy server, but not after a refusal."""
    import pooch
    from requests import RequestException

    options = {"progressbar": True, "chunk_size": 1 << 16, "timeout": SECONDS_OF_SILENCE}
    for tried in range(1, TRIES + 1):
        try:
            pooch.HTTPDownloader(**options)(url, file, None)
            return
        except RequestException as error:
            status = 500 if error.response is None else error.response.status_code
            if tried == TRIES or (status < 500 and status != 429):
                raise
            log.warning("The download failed (%s). Trying again.", type(error).__name__)
            time.sleep(tried)  # seconds
