"""From a source to a run folder."""

import logging
import os
from pathlib import Path
from typing import Any

from clue_tf.datasets.sources import short_name
from clue_tf.startup import start_tensorflow
from clue_tf.training import trainer
from clue_tf.training.data import prepare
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
    folder = RunFolder(Path(out).expanduser(), overwrite=overwrite) if out else None
    data = prepare(source, test=test, **settings)
    split = data.split
    log.info(
        f"Data: {len(split.train):,} training, {len(split.holdout):,} holdout and "
        f"{len(split.test or ()):,} test rows; {len(data.labels):,} classes; "
        f"{len(data.vocabulary.words):,} words"
    )
    data.vectors(data.config)  # so that their errors come before the wait for TensorFlow

    if data.config.is_network:
        start_tensorflow()
    folder = folder or RunFolder.numbered(Path("runs", short_name(split.source)))
    trainer.train(data, data.config, folder)
    return folder.path
