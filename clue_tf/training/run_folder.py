"""The folder that a training run fills. docs/file-format.md describes its files."""

import json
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
from clue_tf.files import json_line, replacing
from clue_tf.finished_run import BEFORE_FINAL_PASS, RUN_FORMAT
from clue_tf.model_file.saved_model import MODEL_FILE
from clue_tf.runtime.functions import Floats
from clue_tf.text.sequences import Integers

_FILES = (
    *(MODEL_FILE, "config.json", "history.csv", "metrics.json"),
    *("network.keras", "split.npz", "holdout.jsonl", "test.jsonl"),
    *(BEFORE_FINAL_PASS, "codes.npz", "report.html"),
)


class RunFolder:
    def __init__(self, path: Path, *, overwrite: bool = False) -> None:
        self.path = path
        self.model = path / MODEL_FILE
        self._overwrite = overwrite
        self._history: list[Mapping[str, float]] = []
        self._check()

    @classmethod
    def numbered(cls, path: Path) -> Self:
        """The first of `path`, `path-2`, `path-3` and so on that does not exist."""
        paths = (path.with_name(f"{path.name}-{n}") if n > 1 else path for n in count(1))
        return cls(next(candidate for candidate in paths if not candidate.exists()))

    def start(self) -> None:
        """Create the folder. An earlier run's files go, if overwriting; other files stay."""
        self._check()  # again, since preparing the data can take minutes
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            for name in _FILES:
                (self.path / name).unlink(missing_ok=True)
        except OSError as error:
            raise ClueError(f"Cannot write to {self.path}: {error.strerror}.") from error

    def write_config(self, config: dict[str, Any]) -> None:
        self._write_json("config.json", {"run_format": RUN_FORMAT} | config)

    def write_split(self, train: Integers, holdout: Integers) -> None:
        with replacing(self.path / "split.npz") as temporary:
            np.savez_compressed(temporary, train=train, holdout=holdout)

    def write_codes(self, rows: Integers, codes: Floats) -> None:
        with replacing(self.path / "codes.npz") as temporary:
            np.savez(temporary, rows=rows, codes=codes.astype(np.float16))

    def add_history(self, row: Mapping[str, float]) -> None:
        self._history.append(row)
        with replacing(self.path / "history.csv") as temporary:
            pd.DataFrame(self._history).to_csv(temporary, index=False, float_format="%.7g")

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
        try:
            with TemporaryFile(dir=self.path) as file:
                yield file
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
        self._write_json("metrics.json", metrics)

    def _write_json(self, name: str, content: dict[str, Any]) -> None:
        with replacing(self.path / name) as temporary:
            temporary.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    def _check(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise ClueError(f"{self.path} is a file. --out names a folder.")
        taken = [name for name in _FILES if (self.path / name).exists()]
        if taken and not self._overwrite:
            raise ClueError(
                f"{self.path} already holds {taken[0]}. Choose another --out, or add --overwrite."
            )
