"""From a source to a run folder."""

import logging
import os
from pathlib import Path
from typing import Any

from clue_tf.datasets.sources import short_name
from clue_tf.errors import ClueError
from clue_tf.startup import start_tensorflow
from clue_tf.training import trainer
from clue_tf.training.data import Data, prepare
from clue_tf.training.inputs import inputs_of
from clue_tf.training.interrupts import Interrupted, on_interrupt, stop_now
from clue_tf.training.machines import is_chief
from clue_tf.training.run_folder import RunFolder

log = logging.getLogger(__name__)


def train(
    source: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    test: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    **settings: Any,
) -> Path:
    """Do what `clue-tf train` does, and return the run folder: `out`, or a new one in runs/.

    `settings` are those of docs/settings.md.
    """
    if overwrite and resume:
        raise ClueError("--overwrite starts again and --resume goes on. Give only one of the two.")
    chief = is_chief()  # the others may share its disk, but never write
    path = Path(out).expanduser() if out else None
    folder = path and RunFolder(path, overwrite=overwrite or not chief, resume=resume)
    data = prepare(source, test=test, **settings)
    split, config = data.split, data.config
    log.info(
        f"Data: {len(split.train):,} training, {len(split.holdout):,} holdout and "
        f"{len(split.test or ()):,} test rows; {len(data.labels):,} classes; "
        f"{len(data.vocabulary.words):,} words"
    )
    vectors = data.vectors(config)  # so that their errors come before the wait for TensorFlow

    folder = folder or RunFolder.numbered(Path("runs", short_name(split.source)), resume=resume)
    if not chief:
        _help_the_chief(data)
        return folder.path
    used = config.model_dump() | {"vectors": vectors.source}
    folder.expect(inputs_of([split.train, split.holdout, split.test], used))
    if not (folder.resumes and folder.is_finished):
        try:
            with on_interrupt(stop_now):
                trainer.train(data, config, folder)
        except KeyboardInterrupt:
            raise Interrupted(folder.path) from None
    return folder.path


def _help_the_chief(data: Data) -> None:
    if not data.config.is_network:
        log.info("The chief fits this model alone.")
        return
    start_tensorflow()
    from clue_tf.training.network_fit import help_the_chief

    help_the_chief(data, data.config)
