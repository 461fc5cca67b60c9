"""The folder that `discover` writes, whose files the user may since have edited."""

from hashlib import sha256
from pathlib import Path

from clue_tf.errors import ClueError
from clue_tf.files import read_json, write_bytes, write_json
from clue_tf.runs.folder import locked

_NAMES = (
    *("groups.csv", "classes.txt", "model.clue", "report.html"),
    *("coarse-groups.csv", "coarse-classes.txt"),
)
_WRITTEN = ".clue_tf-discovery.json"  # has the digest of each file as it was written


def check_is_free(path: Path, *, overwrite: bool) -> None:
    """Refuse to replace anything but an earlier discovery's files, as it left them."""
    digests = read_json(path / _WRITTEN) if (path / _WRITTEN).exists() else {}
    for file in (path / name for name in _NAMES if (path / name).exists()):
        if not file.is_file() or _digest(file.read_bytes()) not in digests.get(file.name, ()):
            raise ClueError(
                f"{file} has been edited, or is not from `discover`, and would be replaced. Move "
                "it, or choose another --out."
            )
        if not overwrite:
            raise ClueError(f"{path} already holds groups. Choose another --out, or --overwrite.")


def write(path: Path, files: dict[str, bytes], *, overwrite: bool) -> None:
    with locked(path):
        check_is_free(path, overwrite=overwrite)
        # The old digests stay listed too, so that a write that is cut short can be repeated.
        digests = {name: [_digest(content)] for name, content in files.items()}
        for name in _NAMES:
            if (path / name).exists():
                digests.setdefault(name, []).append(_digest((path / name).read_bytes()))
        write_json(path / _WRITTEN, digests)
        for name in _NAMES:
            if name in files:
                write_bytes(path / name, files[name])
            else:
                (path / name).unlink(missing_ok=True)


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()
