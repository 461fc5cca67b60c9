"""A warm start: reading the run that `train --from` names."""

import logging
from pathlib import Path
from typing import Any

from clue_tf.config import Config, named
from clue_tf.errors import ClueError, listing
from clue_tf.model_file.saved_model import MODEL_FILE, SavedModel
from clue_tf.plan import thresholds
from clue_tf.plan.plan import ModelPlan
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.start import Start
from clue_tf.runs.finished import BEFORE_FINAL_PASS, FinishedRun, RunPath
from clue_tf.runs.overlap import texts_trained_on
from clue_tf.runs.resuming import FIRST_RELEASE, stored_config

log = logging.getLogger(__name__)

_SMALL_HOLDOUT = 50
_NAMES_THE_MODEL = ("model", "encoder", "max_size")
# These say what the texts and labels are, so they come from the model file, like its classes.
_OF_MEANING = (
    *("field", "text_columns", "label_column"),
    *("label_separator", "empty_is_unlabelled", "label_map"),
)
# The new rows may be in other files, which lack those columns or were saved in another way.
_OF_FILES = ("id_column", "group_column", "date_column", "header", "encoding", "max_rows")
# These belong to one run and its machine, so the new run decides them afresh.
_OF_ONE_RUN = (
    *("multi_label", "max_steps", "eval_every", "time_limit", "checkpoint_every", "baseline"),
    *("teacher", "precision", "xla", "replicas", "effort"),
)


def read_start(path: RunPath, given: dict[str, Any]) -> Start:
    """Read the run at `path`, and check it against the settings `given` for the new run."""
    path = Path(path).expanduser()
    run = FinishedRun(path.parent if path.name == MODEL_FILE else path)
    then = stored_config(FIRST_RELEASE | run.config)
    now = then.changed(**{k: x for k, x in named(given).items() if (k, x) != ("encoder", "auto")})
    for key in _NAMES_THE_MODEL:
        if getattr(now, key) != getattr(then, key):
            raise ClueError(
                f"--from keeps the {key} of {run.path}. To have it teach another kind of model, "
                "give --teacher instead."
            )
    if given.get("multi_label") is not None and now.multi_label == run.task.is_exclusive:
        raise ClueError(f"--from keeps the task of {run.path}, which is {run.task.name}.")
    usual = Config()
    if left := [k for k in _OF_FILES if k not in given and getattr(then, k) != getattr(usual, k)]:
        log.warning("%s read its rows with %s, which this run lacks.", run.path, listing(left))
    saved = SavedModel.read(run.path / MODEL_FILE)
    columns = saved.columns.of_labels(saved.labels)
    meaning = {
        "field": columns.field,
        "multi_label": True if not run.task.is_exclusive else columns.multi_label,
        "label_separator": columns.separator,
        "empty_is_unlabelled": columns.empty_is_unlabelled,
        "label_map": columns.label_map,
    }
    return Start(
        run.path,
        _inherited(run, then) | {key: x for key, x in meaning.items() if x != getattr(usual, key)},
        saved.labels,
        saved.vocabulary.words,
        network_texts=texts_trained_on(run.path / BEFORE_FINAL_PASS),
        model_texts=texts_trained_on(run.path),
        columns=columns,
    )


def _inherited(run: FinishedRun, then: Config) -> dict[str, Any]:
    """The earlier settings that differ from the recipe's. The new rows decide the others."""
    of_kind = then.model_dump(include={*_NAMES_THE_MODEL, "recipe"})
    usual = Config.from_recipe(**of_kind)
    keys = {key for key, value in then if then.takes(key) and value != getattr(usual, key)}
    keys -= {*_OF_MEANING, *_OF_FILES, *_OF_ONE_RUN, *then.kind.refused}
    if run.config.get("validation_source") or not run.metrics["holdout_rows"]:
        keys -= {"final_pass"}
    # A note says why the plan gave the earlier run no vectors.
    has_note = run.metrics.get("vectors", {}).get("note")
    if usual.vectors == "auto" and (then.vectors == thresholds.ENGLISH_ENCODER or has_note):
        keys -= {"vectors"}
    # A network must keep its width. An n-gram model has room for fewer vectors with more classes.
    keys = keys | {"width"} if then.kind.network else keys - {"own_words"}
    keys |= {"head"} if then.takes("head") else set()
    return of_kind | then.model_dump(include=keys)


def announce_start(start: Start, plan: ModelPlan, corpus: Corpus) -> None:
    if plan.warm_start:
        log.info("Starting from the network of %s", start.folder)
    else:
        log.info("Fitting %s anew, with the settings of %s", plan.name, start.folder)
    now, then = set(corpus.labels), set(start.labels)
    for change, labels in (("New classes", now - then), ("Classes that are gone", then - now)):
        if labels:
            log.info("%s: %s", change, listing(sorted(labels)))
    if 0 < (rows := len(corpus.split.real_holdout)) < _SMALL_HOLDOUT:
        log.warning(
            "The holdout has only %d rows, so its score and the model's probabilities are rough. "
            "`clue-tf calibrate` fits those to other rows.",
            rows,
        )
