"""All that training needs to go on as if it had never stopped."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.files import replacing
from clue_tf.runs.recorder import Recorder
from clue_tf.training.schedule import Schedule


class Checkpoint:
    """The batch of a step follows from its number, so that is all there is of the data's place."""

    def __init__(self, network: Any, schedule: Schedule, best: IO[bytes], folder: Recorder) -> None:
        """`best` is the file in which the best weights wait."""
        self._schedule, self._best, self._folder = schedule, best, folder
        self._variables = whole_state(network)

    def write(self) -> None:
        state = {"schedule": self._schedule.state(), "history": self._folder.history}
        with replacing(self._folder.checkpoint) as temporary, ZipFile(temporary, "w") as archive:
            archive.writestr("state.json", json.dumps(state))
            with archive.open("variables", "w", force_zip64=True) as file:
                for variable in self._variables:
                    np.lib.format.write_array(file, np.asarray(variable.numpy()))
            with archive.open("best", "w", force_zip64=True) as file:
                self._best.seek(0)
                shutil.copyfileobj(self._best, file)

    def read(self) -> None:
        """Go back to the folder's checkpoint, if it has one."""
        if not self._folder.checkpoint.exists():
            return
        with self._reporting_damage(), ZipFile(self._folder.checkpoint) as archive:
            state = json.loads(archive.read("state.json"))
            with archive.open("variables") as file:
                for variable in self._variables:
                    variable.assign(np.lib.format.read_array(file))
            with archive.open("best") as file:
                shutil.copyfileobj(file, self._best)
            self._schedule.restore(state["schedule"])
            self._folder.history = state["history"]

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (BadZipFile, ValueError, KeyError) as error:
            raise ClueError(
                f"Cannot resume from {self._folder.checkpoint}: {error}. Delete it to start again."
            ) from error


def whole_state(network: Any) -> list[Any]:
    """The weights, the random generators' states, and the optimizer's moments."""
    if not network.optimizer.built:
        network.optimizer.build(network.trainable_variables)
    return [*network.variables, *network.optimizer.variables]
