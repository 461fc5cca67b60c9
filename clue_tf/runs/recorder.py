"""The folder that a training run fills. docs/file-format.md describes its files."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from clue_tf.datasets.corpus import Rows
from clue_tf.files import json_line, replacing, write_json, writing_to
from clue_tf.model_file.saved_model import MODEL_FILE
from clue_tf.runs.finished import RUN_FORMAT
from clue_tf.runs.folder import SCRATCH
from clue_tf.runtime.functions import Floats
from clue_tf.text.sequences import Integers


class Recorder:
    def __init__(self, path: Path, inputs: dict[str, Any] | None = None) -> None:
        self.path, self._inputs = path, inputs
        self.model, self.checkpoint = path / MODEL_FILE, path / "checkpoint.zip"
        self.history: list[Mapping[str, float]] = []
        self.resumes = self.checkpoint.exists()

    def start(self) -> None:
        with writing_to(self.path):
            self.path.mkdir(exist_ok=True)
        if self._inputs:
            write_json(self.path / "inputs.json", self._inputs)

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
            self.scratch_folder() as parts,
            ZipFile(temporary, "w") as archive,
        ):
            network.save(parts, zipped=False)
            for part in sorted(Path(parts).iterdir()):
                archive.write(part, part.name)

    @contextmanager
    def scratch_file(self) -> Iterator[IO[bytes]]:
        """A file on the folder's disk that vanishes, however the run ends."""
        with writing_to(self.path), TemporaryFile(dir=self.path) as file:
            yield file

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        with writing_to(self.path):
            (self.path / SCRATCH).mkdir()
            try:
                yield self.path / SCRATCH
            finally:
                shutil.rmtree(self.path / SCRATCH)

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
