"""The folder that a training run fills. docs/file-format.md describes its files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, Self
from zipfile import ZipFile

import numpy as np
import pandas as pd

from clue_tf.datasets.corpus import Rows
from clue_tf.errors import ClueError
from clue_tf.files import json_line, read_json, replacing, write_json
from clue_tf.finished_run import BEFORE_FINAL_PASS, RUN_FORMAT
from clue_tf.model_file.saved_model import MODEL_FILE
from clue_tf.runtime.functions import Floats
from clue_tf.text.sequences import Integers
from clue_tf.training.inputs import check_unchanged

_INPUTS, _CHECKPOINT = "inputs.json", "checkpoint.zip"
# In the order of their removal, so that a run that is killed meanwhile is not taken for finished.
_FILES = (
    *("metrics.json", _CHECKPOINT, MODEL_FILE, "config.json", "history.csv"),
    *("network.keras", "split.npz", "holdout.jsonl", "test.jsonl"),
    *(BEFORE_FINAL_PASS, "codes.npz", "report.html", _INPUTS),
)


class RunFolder:
    def __init__(self, path: Path, *, overwrite: bool = False, resume: bool = False) -> None:
        self.path = path
        self.model, self.checkpoint = path / MODEL_FILE, path / _CHECKPOINT
        self.history: list[Mapping[str, float]] = []
        # A run that was stopped before it wrote anything has only to start.
        self.resumes = resume and (path / _INPUTS).exists()
        self._overwrite = overwrite
        self._inputs: dict[str, Any] | None = None
        self._check()

    @classmethod
    def numbered(cls, path: Path, *, resume: bool = False) -> Self:
        """The first of `path`, `path-2` and so on that does not exist or, to resume, the last."""
        paths = (path.with_name(f"{path.name}-{n}") if n > 1 else path for n in count(1))
        for candidate in paths:
            if not candidate.exists():
                break
            path = candidate
        return cls(path if resume else candidate, resume=resume)

    @property
    def is_finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    def expect(self, inputs: dict[str, Any]) -> None:
        """Give what the run starts from. One that resumes must have started from the same."""
        self._inputs = inputs
        if self.resumes:
            check_unchanged(self.path, read_json(self.path / _INPUTS), inputs)

    def start(self) -> None:
        """Create the folder. An earlier run's files go, if overwriting; other files stay."""
        self._check()  # again, since preparing the data can take minutes
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            for name in _FILES:
                half_written = self.path.glob(f".????????.{name}")
                for file in (*half_written, *([] if self.resumes else [self.path / name])):
                    file.unlink(missing_ok=True)
        except OSError as error:
            raise ClueError(f"Cannot write to {self.path}: {error.strerror}.") from error
        if self._inputs:
            write_json(self.path / _INPUTS, self._inputs)

    def write_config(self, config: dict[str, Any]) -> None:
        write_json(self.path / "config.json", {"run_format": RUN_FORMAT} | config)

    def write_split(self, train: Integers, holdout: Integers) -> None:
        with replacing(self.path / "split.npz") as temporary:
            np.savez_compressed(temporary, train=train, holdout=holdout)

    def write_codes(self, rows: Integers, codes: Floats) -> None:
        with replacing(self.path / "codes.npz") as temporary:
            np.savez(temporary, rows=rows, codes=codes.astype(np.float16))

    def add_history(self, row: Mapping[str, float]) -> None:
        self.history.append(row)
        with replacing(self.path / "history.csv") as temporary:
            pd.DataFrame(self.history).to_csv(temporary, index=False, float_format="%.7g")

    def write_network(self, network: Any) -> None:
        # Zipped here, because Keras would build the whole archive in memory.
        with (
            replacing(self.path / "network.keras") as temporary,
            TemporaryDirectory(dir=self.path, prefix=".") as parts,
            ZipFile(temporary, "w") as archive,
        ):
            network.save(parts, zipped=False)
            for part in sorted(Path(parts).iterdir()):
                archive.write(part, part.name)

    @contextmanager
    def scratch_file(self) -> Iterator[IO[bytes]]:
        """A file on the folder's disk that vanishes, however the run ends."""
        with self._reporting_failure(), TemporaryFile(dir=self.path) as file:
            yield file

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        with self._reporting_failure(), TemporaryDirectory(dir=self.path, prefix=".") as name:
            yield Path(name)

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise  # of the progress output, not of the disk
        except OSError as error:
            raise ClueError(f"Cannot write to {self.path}: {error.strerror or error}.") from error

    def write_predictions(
        self, split: str, rows: Rows, predicted: list[str], probabilities: Floats
    ) -> None:
        with (
            replacing(self.path / f"{split}.jsonl") as temporary,
            temporary.open("w", encoding="utf-8") as file,
        ):
            for text, label, answer, probability in zip(
                rows.texts, rows.labels, predicted, probabilities.tolist(), strict=True
            ):
                record = {"text": text, "label": label, "predicted": answer}
                file.write(json_line(record | {"probability": round(probability, 6)}))

    def write_metrics(self, metrics: dict[str, Any]) -> None:
        write_json(self.path / "metrics.json", metrics)
        self.checkpoint.unlink(missing_ok=True)

    def _check(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise ClueError(f"{self.path} is a file. --out names a folder.")
        taken = [name for name in _FILES if (self.path / name).exists()]
        if taken and not (self._overwrite or self.resumes):
            raise ClueError(
                f"{self.path} already holds {taken[0]}. Choose another --out, or add "
                "--overwrite or --resume."
            )
