"""The earlier run of a warm start, which `train --from` names."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clue_tf.datasets.corpus import Columns, Rows
from clue_tf.datasets.digests import digests
from clue_tf.errors import ClueError
from clue_tf.text.sequences import Integers

log = logging.getLogger(__name__)

_FEWEST_NEW_ROWS = 10


@dataclass(frozen=True)
class Start:
    folder: Path
    settings: dict[str, Any]  # those that this run takes over
    labels: list[str]
    words: list[str]
    # Digests of the texts that its network trained on, and of all that its model file did. They
    # are None if the run did not record them.
    network_texts: Integers | None
    model_texts: Integers | None
    columns: Columns  # where it found its texts and labels

    def is_new(self, rows: Rows) -> np.ndarray:
        """For each row, whether it is one that the earlier network has not trained on."""
        return _absent(rows, self.network_texts)

    def may_be_held_out(self, rows: Rows) -> np.ndarray:
        """For each row, whether the earlier model can be scored fairly on it."""
        if self.model_texts is None:
            raise ClueError(
                f"{self.folder} does not record which rows it trained on. Give --validation, with "
                "rows that it has not seen."
            )
        if (unseen := _absent(rows, self.model_texts) & rows.is_fair).sum() >= _FEWEST_NEW_ROWS:
            return unseen
        if not (unseen := self.is_new(rows) & rows.is_fair).any():
            raise ClueError(f"{self.folder} has trained on all of these rows. Give --validation.")
        log.warning(
            "Hardly any new rows may be held out, so this starts from %s as it was before its "
            "refit on all rows, and its holdout serves again.",
            self.folder,
        )
        return unseen

    def without_trained(self, validation: Rows) -> Rows:
        unseen = np.flatnonzero(_absent(validation, self.model_texts))
        if not len(unseen):
            raise ClueError(f"{self.folder} has trained on all of the validation rows.")
        if count := len(validation) - len(unseen):
            log.warning(
                "Left out %s validation rows that %s trained on.", f"{count:,}", self.folder
            )
        return validation.take(unseen)


def _absent(rows: Rows, known: Integers | None) -> np.ndarray:
    return np.isin(rows.digests, digests([]) if known is None else known, invert=True)
