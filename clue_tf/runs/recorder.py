"""Where a run's files go as it trains."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from clue_tf.errors import ClueError
from clue_tf.files import json_line, replacing, write_json, write_table, writing_to
from clue_tf.metrics import MEASURES
from clue_tf.model_file.saved_model import MODEL_FILE, SavedModel, Weights
from clue_tf.plan.plan import Plan
from clue_tf.preparation.split import Split
from clue_tf.runs.clock import Clock
from clue_tf.runs.finished import RUN_FORMAT
from clue_tf.runs.folder import FITS, SCRATCH, discard


class Recorder:
    """Writes a run's files, and carries its clock and the user's Keras callbacks.

    Without a `path` it writes nothing, as for the estimator and for the trials of a search.
    """

    def __init__(
        self, path: Path | None = None, callbacks: Iterable[Any] = (), clock: Clock | None = None
    ) -> None:
        self.path, self.callbacks, self.clock = path, list(callbacks), clock or Clock()
        self._fits = path and path / FITS  # the work that `--resume` need not repeat
        self.checkpoint = path and path / "checkpoint.zip"
        self.history: list[Mapping[str, float]] = []
        self._about_run: dict[str, Any] = {}
        self._has_holdout = True

    def on_holdout(self, measure: str, score: float) -> str:
        """A score in words, for a line of progress."""
        if self._has_holdout:
            return f"holdout {MEASURES[measure]} {score:.1%}"
        return f"agreement with the guesses {score:.1%}"

    def beside(self, name: str, share: float = 1) -> "Recorder":
        """A recorder for another model within this run, such as its teacher or its baseline.

        That model gets a `share` of the time that is left. Its recorder writes none of the run's
        files, but keeps its work under `name` for `--resume`.
        """
        other = Recorder(clock=self.clock.part(share))
        other._has_holdout = self._has_holdout
        other._fits = self._fits and self._fits / name
        other.checkpoint = other._fits and other._fits / "checkpoint.zip"
        return other

    @contextmanager
    def begun(self, split: Split, plan: Plan, inputs: dict[str, Any]) -> Iterator[None]:
        """Write the files from which the run resumes.

        If a new run is refused before it has a model, they are removed, so its folder stays free.
        """
        assert self.path
        self._has_holdout = split.has_holdout
        is_new = not (self.path / "inputs.json").exists()
        with writing_to(self.path):
            self.path.mkdir(exist_ok=True)
        self._about_run = {
            "run_format": RUN_FORMAT,
            "source": split.source,
            "test_source": split.test_source,
            "validation_source": split.validation_source,
            "from": split.start and str(split.start.folder),
        }
        self.write_config(plan.candidates[0].all_settings)
        write_json(self.path / "plan.json", plan.model_dump(mode="json"))
        # A folder that has this file can be resumed, so the plan must be there before it.
        write_json(self.path / "inputs.json", inputs)
        numbers = {"train": split.train_numbers, "holdout": split.holdout_numbers}
        texts = {"train_texts": split.train.digests, "holdout_texts": split.real_holdout.digests}
        if split.start and split.start.network_texts is not None:
            texts["earlier_texts"] = np.unique(split.start.network_texts)
        self.write_arrays("split.npz", **numbers, **texts)
        try:
            yield
        except ClueError:
            if is_new and not (self.path / MODEL_FILE).exists():
                discard(self.path)
            raise

    def kept(self, name: str, fit: Callable[[], Weights]) -> Weights:
        """What `fit` returns. It stays on disk until the run is finished, for `--resume`."""
        if not self._fits:
            return fit()
        file = self._fits / f"{blake2b(name.encode(), digest_size=8).hexdigest()}.npz"
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(file) as arrays:
            return dict(arrays)
        found: Any = fit()
        _write(file, lambda temporary: np.savez(temporary, **found))
        return found

    def write(self, name: str, write: Callable[[Path], object]) -> None:
        if self.path:
            _write(self.path / name, write)

    def write_checkpoint(self, write: Callable[[Path], object]) -> None:
        if self.checkpoint:
            _write(self.checkpoint, write)

    def write_config(self, settings: dict[str, Any]) -> None:
        if self.path:
            versions = {"versions": {name: version(name) for name in ("clue_tf", "keras")}}
            write_json(self.path / "config.json", self._about_run | settings | versions)

    def write_model(self, model: SavedModel, name: str = MODEL_FILE) -> None:
        if self.path:
            model.write(self.path / name)

    def write_arrays(self, name: str, **arrays: Any) -> None:
        self.write(name, lambda file: np.savez_compressed(file, **arrays))

    def write_lines(self, name: str, records: Iterable[dict[str, Any]]) -> None:
        self.write(name, lambda file: file.write_bytes("".join(map(json_line, records)).encode()))

    def add_history(self, row: Mapping[str, float]) -> None:
        self.history.append(row)
        if self.path:
            write_table(self.path / "history.csv", pd.DataFrame(self.history), float_format="%.7g")

    def write_network(self, network: Any) -> None:
        def write(file: Path) -> None:
            (parts := file.with_name(SCRATCH)).mkdir()
            # Adam's moments belong to the last step, not the best, and would triple the file.
            optimizer, network.compiled, network.optimizer = network.optimizer, False, None
            try:
                network.save(parts, zipped=False)  # Keras would build the whole archive in memory
                with ZipFile(file, "w") as archive:
                    for part in sorted(parts.iterdir()):
                        archive.write(part, part.name)
            finally:
                network.compiled, network.optimizer = True, optimizer
                shutil.rmtree(parts)

        self.write("network.keras", write)

    def finish(self, metrics: dict[str, Any]) -> None:
        if self.path:
            finished = {"finished": datetime.now(UTC).date().isoformat()}
            write_json(self.path / "metrics.json", metrics | finished)
            (self.path / "checkpoint.zip").unlink(missing_ok=True)
            shutil.rmtree(self.path / FITS, ignore_errors=True)

    @contextmanager
    def scratch_file(self) -> Iterator[IO[bytes]]:
        """A file on the folder's disk that vanishes, however the run ends."""
        folder = self.path or Path(gettempdir())
        with writing_to(folder), TemporaryFile(dir=folder) as file:
            yield file


def _write(file: Path, write: Callable[[Path], object]) -> None:
    with writing_to(file.parent):
        file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as temporary:
        write(temporary)
