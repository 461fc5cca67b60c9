"""From a source to a run folder."""

import logging
import os
from collections.abc import Sequence
from hashlib import blake2b
from importlib import import_module
from pathlib import Path
from typing import Any

from clue_tf.datasets.sources import Source, name_of, paths_of, short_name
from clue_tf.engine.interrupts import Interrupted, on_interrupt, stop_now
from clue_tf.engine.machines import claim_devices, is_chief
from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import model_path
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.encoder_choice import with_encoder
from clue_tf.runs.clock import Clock
from clue_tf.runs.folder import RUN_FILES, last_numbered, locked, newest_run, replaceable, staging
from clue_tf.runs.inputs import check_unchanged, earlier_choices, inputs_of
from clue_tf.runs.recorder import Recorder
from clue_tf.runs.starting import announce_start, read_start
from clue_tf.startup import start_tensorflow
from clue_tf.training.choice import train_best
from clue_tf.training.teachers import named_teacher, with_teacher

log = logging.getLogger(__name__)


def train(
    source: Source,
    *,
    out: str | os.PathLike[str] | None = None,
    test: Source | None = None,
    validation: Source | None = None,
    start: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    callbacks: Sequence[Any] = (),
    **settings: Any,
) -> Path:
    """Do what `clue-tf train` does, and return the run folder: `out`, or a new one in runs/.

    `source`, `test` and `validation`, which replaces the holdout, are each a name, a path, a
    pattern or a DataFrame, or a list of those. `start` is an earlier run to go on from.
    `settings` are those of docs/reference/settings.md, and `callbacks` are given to Keras's `fit`.
    """
    if overwrite and resume:
        raise ClueError("--overwrite starts again and --resume goes on. Give only one of the two.")
    clock = Clock()
    chief = is_chief()  # only the chief writes, though other workers may share its disk
    path = Path(out).expanduser() if out else None
    sources = [*paths_of(source, test, validation), os.fspath(settings.get("vectors") or "")]
    sources += [str(model_path(settings["teacher"]))] if settings.get("teacher") else []

    def check(path: Path) -> bool:
        """Refuse what must not be replaced, and tell whether there is a run to resume."""
        taken = replaceable(path, RUN_FILES, sources)
        resumes = resume and (newest_run(path) / "inputs.json").exists()
        if taken and not (overwrite or resumes):
            raise ClueError(
                f"{path} already holds a run. Choose another --out, or add --overwrite or --resume."
            )
        return resumes

    if chief and path and path.exists():  # before reading the data, which can take minutes
        with locked(path):
            check(path)
    if not path:
        path = Path("runs", short_name(name_of(source)))
        path = last_numbered(path) if resume else path
    earlier = earlier_choices(newest_run(path) / "inputs.json") if resume else {}
    claim_devices(earlier | settings)
    begun = None if start is None else read_start(start, settings)
    corpus = with_encoder(Corpus.read(source, test, earlier | settings, validation, begun))
    split, config = corpus.split, corpus.config
    config.warn_of_unused(settings)
    log.info(
        f"Data: {len(split.train):,} training, {len(split.holdout):,} holdout and "
        f"{len(split.test or ()):,} test rows; {len(corpus.labels):,} classes; "
        f"{len(corpus.vocabulary.words):,} words"
    )
    if begun:
        announce_start(begun, corpus)
    vectors = corpus.vectors(config)  # so that their errors come before the wait for TensorFlow
    teacher = named_teacher(corpus)

    if not chief:
        _help_the_chief(with_teacher(corpus, Recorder(clock=clock)))
        return path
    used = config.model_dump() | {"vectors": vectors.source}
    if teacher:  # another file under the same name would teach otherwise
        used["teacher_digest"] = _digest(config.teacher)
    used["start_digest"] = begun and _digest(begun.folder)
    inputs = inputs_of([split.train, split.holdout, split.test], used)
    with locked(path, numbered=not (out or resume)) as path:
        if resumes := check(path):
            check_unchanged(newest_run(path) / "inputs.json", inputs)
            if (newest_run(path) / "metrics.json").exists():
                return path
        try:
            with on_interrupt(stop_now), staging(path, resume=resumes) as working:
                train_best(corpus, Recorder(working, inputs, callbacks, clock))
        except KeyboardInterrupt:
            raise Interrupted(path) from None
    return path


def _digest(model: str | Path) -> str:
    return blake2b(model_path(model).read_bytes(), digest_size=16).hexdigest()


def _help_the_chief(corpus: Corpus) -> None:
    if not corpus.config.kind.network:
        log.info("The chief fits this model alone.")
        return
    start_tensorflow()
    log.info("Training as a worker. The chief shows the progress and writes the run folder.")
    method = import_module(corpus.config.kind.method.partition(":")[0])
    method.help_the_chief(corpus, corpus.config)
