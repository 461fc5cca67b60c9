"""From a source to a run folder."""

import logging
import os
from pathlib import Path
from typing import Any

from clue_tf.datasets.sources import short_name
from clue_tf.startup import start_tensorflow
from clue_tf.training import trainer
from clue_tf.training.data import prepare
from clue_tf.training.machines import is_chief
from clue_tf.training.run_folder import RunFolder

log = logging.getLogger(__name__)


def train(
    source: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    test: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Path:
    """Do what `clue-tf train` does, and return the run folder: `out`, or a new one in runs/.

    `settings` are those of docs/settings.md.
    """
    chief = is_chief()  # the others may share its disk, but never write
    folder = RunFolder(Path(out).expanduser(), overwrite=overwrite or not chief) if out else None
    data = prepare(source, test=test, **settings)
    split = data.split
    log.info(
        f"Data: {len(split.train):,} training, {len(split.holdout):,} holdout and "
        f"{len(split.test or ()):,} test rows; {len(data.labels):,} classes; "
        f"{len(data.vocabulary.words):,} words"
    )
    data.vectors(data.config)  # so that their errors come before the wait for TensorFlow

    folder = folder or RunFolder.numbered(Path("runs", short_name(split.source)))
    if chief:
        trainer.train(data, data.config, folder)
    elif data.config.is_network:
        start_tensorflow()
        from clue_tf.training.network_fit import help_the_chief

        help_the_chief(data, data.config)
    else:
        log.info("The chief fits this model alone.")
    return folder.path
