"""What every format of export can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import numpy as np

from clue_tf.model_file.saved_model import SavedModel

Runner = Callable[[list[str]], np.ndarray]  # texts -> probabilities


class Format(ABC):
    needs = ""  # the program that runs it, where that may be missing

    @abstractmethod
    def write(self, saved: SavedModel, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path, scratch: Path) -> Runner | None:
        """The export in its own runtime, or None if this machine lacks that."""
