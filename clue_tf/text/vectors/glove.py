"""GloVe 6B in 300 dimensions, the paper's vectors."""

import zipfile
from pathlib import Path

from clue_tf.downloads import cached_download

URL = "https://nlp.stanford.edu/data/glove.6B.zip"
SHA256 = "617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb"
MEMBER = "glove.6B.300d.txt"


def glove_file() -> Path:
    by_hand = f"To supply it by hand, unzip that archive and pass --vectors path/to/{MEMBER}."
    return cached_download("glove", URL, SHA256, _unpack, by_hand) / MEMBER


def _unpack(download: Path, folder: Path) -> None:
    with zipfile.ZipFile(download) as archive:
        archive.extract(MEMBER, folder)
