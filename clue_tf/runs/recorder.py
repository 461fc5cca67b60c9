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

from clue_tf.config import Config
from clue_tf.files import json_line, read_json, replacing, write_json, write_table, writing_to
from clue_tf.model_file.saved_model import MODEL_FILE, SavedModel, Weights
from clue_tf.preparation.split import Split
from clue_tf.runs.clock import Clock
from clue_tf.runs.finished import RUN_FORMAT
from clue_tf.runs.folder import FITS, SCRATCH


class Recorder:
    """Without a `path` it keeps no files. The user's Keras `callbacks` also watch the run."""

    def __init__(
        self,
        path: Path | None = None,
        inputs: Any = None,
        callbacks: Iterable[Any] = (),
        clock: Clock | None = None,
    ):
        self.path, self._inputs, self.callbacks = path, inputs, list(callbacks)
        self.clock, self._fits = clock or Clock(), path and path / FITS
        self.checkpoint = path and path / "checkpoint.zip"
        self.answers: dict[str, list[Any]] = {}  # for each split that has been scored
        self.history: list[Mapping[str, float]] = []

    def part(self, config: Config, share: float = 1) -> "Recorder":
        """For another model within this run. It gets a `share` of the time, and writes no files."""
        return Recorder(clock=self.clock.part(share, config))

    def beside(self, name: str, config: Config) -> "Recorder":
        """A `part` whose linear fits are kept under `name`."""
        other = self.part(config)
        other._fits = self._fits and self._fits / name
        return other

    def kept(self, name: str, fit: Callable[[], Weights]) -> Weights:
        """What `fit` returns. It stays on disk until the run is finished, for `--resume`."""
        if not self._fits:
            return fit()
        file = self._fits / f"{blake2b(name.encode(), digest_size=8).hexdigest()}.npz"
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(file) as arrays:
            return dict(arrays)
        found: Any = fit()
        with writing_to(self._fits):
            self._fits.mkdir(parents=True, exist_ok=True)
        with replacing(file) as temporary:
            np.savez(temporary, **found)
        return found

    def write(self, name: str, write: Callable[[Path], object]) -> None:
        if self.path:
            with replacing(self.path / name) as temporary:
                write(temporary)

    def start(self, split: Split, config: Config) -> None:
        """Call this once nothing is left that could refuse the run."""
        if self.path:
            with writing_to(self.path):
                self.path.mkdir(exist_ok=True)
            write_json(self.path / "inputs.json", self._inputs)
        self.write_config(split, config)
        if self.path:
            numbers = {"train": split.train_numbers, "holdout": split.holdout_numbers}
            texts = {f"{name}_texts": getattr(split, name).digests for name in numbers}
            if split.start and split.start.network_texts is not None:
                texts["earlier_texts"] = np.unique(split.start.network_texts)
            self.write_arrays("split.npz", **numbers, **texts)

    def write_config(self, split: Split, config: Config) -> None:
        if self.path:
            run = {"run_format": RUN_FORMAT, "source": split.source}
            run |= {"test_source": split.test_source, "validation_source": split.validation_source}
            run |= {"from": split.start and str(split.start.folder)} | config.model_dump()
            versions = {"versions": {name: version(name) for name in ("clue_tf", "keras")}}
            write_json(self.path / "config.json", run | versions)

    def can_go_on_with(self, config: Config) -> bool:
        """False if the folder holds the checkpoint of another model."""
        if not (self.checkpoint and self.checkpoint.exists()):
            return True
        stored = read_json(self.checkpoint.with_name("config.json"))
        return all(stored.get(key) == getattr(config, key) for key in ("model", "encoder"))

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
        if self.checkpoint:
            finished = {"finished": datetime.now(UTC).date().isoformat()}
            write_json(self.checkpoint.with_name("metrics.json"), metrics | finished)
            self.checkpoint.unlink(missing_ok=True)
            shutil.rmtree(self.checkpoint.with_name(FITS), ignore_errors=True)

    @contextmanager
    def scratch_file(self) -> Iterator[IO[bytes]]:
        """A file on the folder's disk that vanishes, however the run ends."""
        folder = self.path or Path(gettempdir())
        with writing_to(folder), TemporaryFile(dir=folder) as file:
            yield file
