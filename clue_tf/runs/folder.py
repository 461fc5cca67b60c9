"""Reserving a folder for one run, and replacing the run in it without losing a file."""

import logging
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count, pairwise
from pathlib import Path

from filelock import FileLock, Timeout

from clue_tf.errors import ClueError
from clue_tf.files import writing_to

log = logging.getLogger(__name__)

SCRATCH = ".clue_tf-scratch"
FITS = ".clue_tf-fits"  # holds the finished work that `--resume` need not repeat
_STAGED = ".clue_tf-next"  # holds a new run until it can replace the earlier one
_LOCK = ".clue_tf-lock"

# Each file of a run, and a pattern that tells it from a user's file of the same name. They are
# moved into place in this order, since a folder that has metrics.json counts as finished.
RUN_FILES = {
    "config.json": rb'"run_format": ',
    "inputs.json": rb'"data": "[0-9a-f]{32}"',
    "plan.json": rb'"plan_format": ',
    "checkpoint.zip": rb"\APK.{28}state\.json",
    "network.keras": rb"\APK.{28}(assets/|config\.json)",
    "history.csv": rb"\Astep,seconds,",
    "split.npz": rb"holdout\.npy",
    "codes.npz": rb"codes\.npy",
    "report.html": rb"clue_tf report</title>",
    **dict.fromkeys(("model.clue", "before-final-pass.clue"), rb"\ACLUE"),
    **dict.fromkeys(
        ("holdout.jsonl", "test.jsonl"), rb'"predicted": ["[][^\n]*"probabilit(y|ies)": '
    ),
    "metrics.json": rb'"holdout_rows": ',
}
_PATTERNS = RUN_FILES | {
    "search.json": rb'"search_format": ',
    "trials.csv": rb",worker,",
    ".png": rb"Software.Matplotlib",
}


def replaceable(path: Path, names: Iterable[str], sources: Iterable[str | None] = ()) -> list[str]:
    """Those of `names` that are in the folder. Raises if one is an input, or a user's own file."""
    marks = (path / name for name in ("config.json", "inputs.json", "search.json"))
    made_by_us = (path / _STAGED).exists() or any(map(_written_by_us, marks))
    inputs = {Path(source).expanduser().resolve() for source in sources if source}
    for name in (found := [name for name in names if (path / name).exists()]):
        if (path / name).resolve() in inputs:
            raise ClueError(f"The run would replace its input {path / name}. Choose another --out.")
        if not (made_by_us and _written_by_us(path / name)):
            raise ClueError(
                f"{path / name} is damaged, or is not from a run of clue_tf, and would be "
                "replaced. Move it, or choose another folder."
            )
    return found


@contextmanager
def locked(path: Path, *, numbered: bool = False, user: str = "run") -> Iterator[Path]:
    """Keep other runs out of the folder, and clear up after any that was killed in it.

    If `numbered`, the folder is the first of `path`, `path-2` and so on that is new.
    """
    with writing_to(path):
        for folder in _numbered(path):
            is_new = _made(folder)
            if is_new or not numbered:
                break
        if not folder.is_dir():
            raise ClueError(f"{folder} is a file. --out names a folder.")
        try:
            lock = FileLock(folder / _LOCK).acquire(timeout=0)
        except Timeout:
            raise ClueError(
                f"Another {user} is writing to {folder}. Choose another --out."
            ) from None
    try:
        with lock:
            try:
                _clean_up(folder)
                yield folder
            finally:
                with suppress(PermissionError):  # on Windows, releasing it removes it
                    (folder / _LOCK).unlink(missing_ok=True)
    finally:
        if is_new:
            with suppress(OSError):  # it is removed only if nothing was written to it
                folder.rmdir()


def last_numbered(path: Path) -> Path:
    return next(folder for folder, after in pairwise(_numbered(path)) if not after.exists())


def newest_run(path: Path) -> Path:
    """The folder itself, or the one inside it where a replacement was begun."""
    return path / _STAGED if (path / _STAGED / "inputs.json").exists() else path


@contextmanager
def staging(path: Path, *, resume: bool) -> Iterator[Path]:
    """Yield the folder to train into. A run that is in `path` stays until the block succeeds."""
    staged = path / _STAGED
    if resume:
        working = newest_run(path)
    else:
        working = staged if replaceable(path, RUN_FILES) else path
        for stale in (staged, working / FITS):
            shutil.rmtree(stale, ignore_errors=True)
    if working == staged:
        log.info("Training in %s, so that %s stays whole until the end", staged, path)
    yield working
    if working == staged:
        _move_into_place(path)


def discard(folder: Path) -> None:
    """Remove what a run has written to the folder that `staging` gave it."""
    with suppress(OSError):
        shutil.rmtree(folder / FITS, ignore_errors=True)
        for name in RUN_FILES:
            if _written_by_us(folder / name):
                (folder / name).unlink()
        if folder.name == _STAGED:
            folder.rmdir()


def _made(folder: Path) -> bool:
    """Make the folder, and tell whether it is new. Of two runs that try at once, one succeeds."""
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        return True
    return False


def _move_into_place(path: Path) -> None:
    """Replace the run by the staged one. If this is cut short, calling it again finishes it."""
    staged = path / _STAGED
    with writing_to(path):
        if (staged / "config.json").exists():  # nothing has moved yet
            for name in reversed(replaceable(path, RUN_FILES)):
                if name != "model.clue":  # which is replaced in one step, for those who serve it
                    (path / name).unlink()
        for name in RUN_FILES:
            if (staged / name).exists():
                (staged / name).replace(path / name)
        shutil.rmtree(path / FITS, ignore_errors=True)
        shutil.rmtree(staged)


def _clean_up(path: Path) -> None:
    if (path / _STAGED / "metrics.json").exists():
        _move_into_place(path)
    with writing_to(path):
        for entry in (*path.glob(".*"), *(path / _STAGED).glob(".*")):
            temporary = re.fullmatch(r"\.[0-9a-f]{8}\.(.+)", entry.name)  # see `files.replacing`
            if temporary and temporary[1] in _PATTERNS:
                entry.unlink()
            elif entry.name == SCRATCH or _is_old_scratch_run(entry):
                shutil.rmtree(entry)


def _is_old_scratch_run(entry: Path) -> bool:
    """The first release fitted each trial and baseline in a hidden folder of a random name."""
    marks = [_written_by_us(entry / name) for name in ("config.json", "inputs.json", "search.json")]
    return bool(re.fullmatch(r"\.\w{8}", entry.name)) and marks == [True, False, False]


def _written_by_us(file: Path) -> bool:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                ends = opened.read(1 << 16)
                opened.seek(max(file.stat().st_size - (1 << 16), 0))
                pattern = _PATTERNS.get(file.name) or _PATTERNS[file.suffix]
                return bool(re.search(pattern, ends + opened.read(), re.DOTALL))
    return False


def _numbered(path: Path) -> Iterator[Path]:
    return (path.with_name(f"{path.name}-{n}") if n > 1 else path for n in count(1))
