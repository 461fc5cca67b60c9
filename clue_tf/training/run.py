"""`train`: from a source to a run folder."""

import logging
import os
import time
from collections.abc import Sequence
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import Any

from clue_tf.config import Config
from clue_tf.datasets.classes import classes_of_projects
from clue_tf.datasets.sources import Source, name_of, paths_of, short_name
from clue_tf.engine.interrupts import Interrupted, on_interrupt, stop_now
from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import model_path
from clue_tf.plan.plan import Plan, Settings
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.machine import is_chief
from clue_tf.preparation.start import Start
from clue_tf.runs.clock import Clock
from clue_tf.runs.finished import RunPath
from clue_tf.runs.folder import RUN_FILES, last_numbered, locked, newest_run, replaceable, staging
from clue_tf.runs.recorder import Recorder
from clue_tf.runs.resuming import EarlierRun, has_begun, inputs_of
from clue_tf.runs.warm_start import announce_start, read_start
from clue_tf.startup import start_tensorflow
from clue_tf.training.execution import carry_out, check_budget, teacher_of
from clue_tf.training.guessing import with_guesses
from clue_tf.training.pipeline import Pipeline
from clue_tf.training.planning import (
    announce,
    full_request,
    make_plan,
    read_corpus,
    with_classes_read,
)

log = logging.getLogger(__name__)


def train(
    source: Source | None = None,
    *,
    out: RunPath | None = None,
    test: Source | None = None,
    validation: Source | None = None,
    start: RunPath | None = None,
    overwrite: bool = False,
    resume: bool = False,
    callbacks: Sequence[Any] = (),
    **settings: Any,
) -> Path:
    """Train a model into a run folder, as `clue-tf train` does.

    Args:
        source: The labelled rows: a data set's name, a path, a pattern or a DataFrame, or a list
            of those. With the setting `classes`, no row needs a label, and there may be no source.
        out: The run folder. By default it is a new one in runs/.
        test: Rows to score the finished model on, in place of the source's own test split.
        validation: Rows to use as the holdout.
        start: An earlier run to warm-start from.
        overwrite: Whether to replace a run that is in `out`.
        resume: Whether to go on with the run in `out`, by the plan that it stored.
        callbacks: Keras callbacks, which are given to `fit`.
        **settings: Any of docs/reference/settings.md, such as `effort="quick"`. `classes` is a list
            of names, a dictionary of their descriptions, or a file of them.

    Returns:
        The run folder, which `load` takes.
    """
    if overwrite and resume:
        raise ClueError("--overwrite starts again and --resume goes on. Give only one of the two.")
    started, path = time.monotonic(), _run_folder(source, out, resume)
    inputs = [*paths_of(source, test, validation), os.fspath(settings.get("vectors") or "")]
    if isinstance(settings.get("classes"), str | os.PathLike):
        inputs.append(os.fspath(settings["classes"]))
    if settings.get("teacher"):
        inputs.append(str(model_path(settings["teacher"])))

    def has_run_to_resume(path: Path) -> bool:
        """Also refuses a folder that holds files which must not be replaced."""
        taken, resumes = replaceable(path, RUN_FILES, inputs), resume and has_begun(path)
        if taken and not (overwrite or resumes):
            raise ClueError(
                f"{path} already holds a run. Choose another --out, or add --overwrite or --resume."
            )
        return resumes

    chief = is_chief()  # only the chief writes, though other workers may share its disk
    if chief and out and path.exists():  # refuse it now, since reading the data can take minutes
        with locked(path):
            has_run_to_resume(path)
    earlier = EarlierRun.found_in(path) if resume else None
    request, begun = _request(source, settings, test, validation, start, earlier)
    claim_devices(request)
    corpus = read_corpus(source, request, test, validation, begun, needs_holdout=False)
    identity = _identity(corpus, request)
    if earlier:
        earlier.check(identity)
        if earlier.is_finished and newest_run(path) == path:
            return path
    plan = _planned(corpus, request, settings, earlier)
    for line in plan.lines():
        log.info("%s", line)
    if not chief:
        corpus = with_guesses(corpus, plan.guessing)
        teacher = teacher_of(plan, corpus, Recorder())
        Pipeline(plan.candidates[0], corpus, teacher).follow_the_chief()
        return path

    with locked(path, numbered=not (out or resume)) as path:
        if has_run_to_resume(path) != bool(earlier):
            raise ClueError(f"Another run has written to {path} meanwhile. Run the command again.")
        if earlier and earlier.is_finished:  # `locked` has now moved its files into place
            return path
        if earlier:
            earlier.drop_unusable_work(plan)
        try:
            with on_interrupt(stop_now), staging(path, resume=bool(earlier)) as working:
                recorder = Recorder(working, callbacks, Clock.of(plan.time_limit, started))
                with recorder.begun(corpus.split, plan, identity):
                    carry_out(plan, corpus, recorder)
        except KeyboardInterrupt:
            raise Interrupted(path) from None
    return path


def dry_run(
    source: Source,
    settings: Settings,
    test: Source | None = None,
    validation: Source | None = None,
    start: RunPath | None = None,
    *,
    out: RunPath | None = None,
    resume: bool = False,
) -> Plan:
    """The plan that `train` would carry out with these arguments. Nothing is trained or written."""
    earlier = EarlierRun.found_in(_run_folder(source, out, resume)) if resume else None
    request, begun = _request(source, settings, test, validation, start, earlier)
    corpus = read_corpus(source, request, test, validation, begun, needs_holdout=False)
    if earlier:
        earlier.check(_identity(corpus, request))
    plan = _planned(corpus, request, settings, earlier)
    check_budget(plan, corpus)
    return plan


def claim_devices(request: Settings) -> None:
    """Set up several devices now, which cannot be done once TensorFlow has read a TFDS set."""
    asked = Config.from_recipe(**request)
    has_several = os.environ.get("TF_CONFIG") or (asked.replicas or 1) > 1
    if has_several and asked.kind.network and asked.effort != "quick":
        start_tensorflow()
        from clue_tf.engine.devices import strategy_for

        strategy_for(asked.replicas)


def _run_folder(source: Source, out: RunPath | None, resume: bool) -> Path:
    """Without `out`, a new run takes the first free number after this name."""
    if out:
        return Path(out).expanduser()
    path = Path("runs", short_name(name_of(source)))
    return last_numbered(path) if resume else path


def _request(
    source: Source,
    given: Settings,
    test: Source | None,
    validation: Source | None,
    start: RunPath | None,
    earlier: EarlierRun | None,
) -> tuple[Settings, Start | None]:
    """The settings to plan from, and the run that `start` names."""
    given = with_classes_read(given)
    if classes := classes_of_projects(paths_of(source)):
        given = {"classes": classes} | given
    begun = None if start is None else read_start(start, given)
    if earlier:
        return earlier.request(given), begun
    return full_request(given, test, validation, begun), begun


def _planned(
    corpus: Corpus, request: Settings, given: Settings, earlier: EarlierRun | None
) -> Plan:
    plan_afresh = partial(make_plan, corpus, request)
    plan = earlier.plan_for(request, plan_afresh) if earlier else plan_afresh()
    announce(plan, corpus, given)
    if corpus.split.start:
        announce_start(corpus.split.start, plan.candidates[0], corpus)
    return plan


def _identity(corpus: Corpus, request: Settings) -> dict[str, Any]:
    """What inputs.json holds. Models are known by their digests, since a path may be reused."""
    split, teacher = corpus.split, request.get("teacher", "auto")
    digests = {"start_digest": split.start and _digest(split.start.folder)}
    if teacher not in ("auto", "none") and model_path(teacher).is_file():
        digests["teacher_digest"] = _digest(teacher)
    return inputs_of(
        [split.train, split.validation or split.holdout, split.test], request | digests
    )


def _digest(model: str | Path) -> str:
    return blake2b(model_path(model).read_bytes(), digest_size=16).hexdigest()
