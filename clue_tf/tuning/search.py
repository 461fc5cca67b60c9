"""Running a search, in one process or in several that Keras Tuner's environment variables join.

To resume, Keras Tuner starts afresh from the same seed, and finished trials answer from disk.
"""

import gc
import logging
import os
import socket
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from keras_tuner.engine.base_tuner import BaseTuner
from keras_tuner.errors import FatalError

from clue_tf.config import Config
from clue_tf.errors import ClueError
from clue_tf.plots.sweeps import save_sweeps
from clue_tf.runs.clock import Clock
from clue_tf.runs.folder import RUN_FILES, locked, newest_run, replaceable, staging
from clue_tf.runs.recorder import Recorder
from clue_tf.runs.resuming import EarlierRun, differences, inputs_of
from clue_tf.training.execution import carry_out
from clue_tf.tuning.oracles import HYPERBAND_ROUNDS, oracle_for
from clue_tf.tuning.search_folder import SearchFolder, Trial
from clue_tf.tuning.trials import Trials

log = logging.getLogger(__name__)

_FIGURES = (
    *("network_score", "holdout_accuracy", "holdout_micro_f1", "holdout_macro_f1"),
    *("holdout_rows", "model_bytes", "train_seconds", "stopped_by"),
)
_LONGEST_WAIT = 3600  # seconds, of a worker for its chief


def search(
    trials: Trials,
    out: Path,
    method: str,
    max_trials: int | None = None,
    time_limit: float | None = None,
) -> Trial | None:
    """Return the best trial, whose whole run is then in `out`. A worker returns None."""
    corpus, space, settings = trials.corpus, trials.space, trials.settings({})
    if method == "hyperband" and (not Config(**settings).kind.network or "max_steps" in space):
        raise ClueError("Hyperband shares out max_steps, so it needs a network and no such axis.")
    is_worker = _join_search()
    with nullcontext() if is_worker else locked(out):
        names = [*RUN_FILES, "search.json", "trials.csv", *(f"{key}.png" for key in space)]
        found = replaceable(out, names, corpus.split.paths)
        if found and "search.json" not in found:
            raise ClueError(f"{out} already holds a run. Choose another --out.")
        fixed = {key: x for key, x in settings.items() if key not in (*space, "text_columns")}
        folder = SearchFolder(out, corpus.split, fixed, trials.machine)
        trials.machine = folder.machine
        oracle = oracle_for(method, space, settings["seed"], max_trials, time_limit)
        if is_worker:
            _wait_for_chief()
        with TemporaryDirectory() as scratch:
            try:
                _Tuner(oracle, scratch, trials, folder).search(verbose=0)
            except FatalError as error:
                raise error.__cause__ or error from None
        return None if is_worker else _finish(trials, folder)


def _finish(trials: Trials, folder: SearchFolder) -> Trial:
    """Plot the trials and train the best in full, unless the folder already holds that run."""
    if (best := folder.best()) is None:
        errors = [trial["error"] for trial in folder.trials()] or ["Do the workers share --out?"]
        raise ClueError(f"No trial finished. {errors[0]}")
    out, split, settings = folder.path, trials.corpus.split, trials.settings(best["values"])
    save_sweeps(folder.table(), list(trials.space), settings["select_by"], len(split.holdout), out)
    inputs = inputs_of([split.train, split.validation or split.holdout, split.test], settings)
    earlier = newest_run(out) / "inputs.json"
    resume = earlier.exists() and not differences(earlier, inputs)
    if not (resume and earlier.with_name("metrics.json").exists()):
        log.info("Training the best settings in full")
        plan = trials.plan(best["values"])
        if resume:
            EarlierRun(earlier.parent).drop_unusable_work(plan)
        with staging(out, resume=resume) as working:
            recorder = Recorder(working, clock=Clock.of(plan.time_limit))
            with recorder.begun(split, plan, inputs):
                carry_out(plan, trials.corpus, recorder, trials.teacher)
    return best


class _Tuner(BaseTuner):
    def __init__(self, oracle: Any, scratch: str, trials: Trials, folder: SearchFolder) -> None:
        super().__init__(oracle, directory=scratch)
        self._trials, self._folder = trials, folder
        # No trial sees the test rows.
        self._corpus = trials.corpus.with_settings(trials.corpus.settings, test=None)

    def pre_create_trial(self) -> None:
        time.sleep(0.02)  # a worker with nothing to do asks again at once

    def run_trial(self, trial: Any, **_: Any) -> float:
        places = trial.hyperparameters.values
        values = {key: axis[places[key]] for key, axis in self._trials.space.items()}
        try:
            trial = {"values": values, "worker": self.tuner_id}
            if ninths := places.get("tuner/epochs"):
                steps = self._trials.plan(values).settings["max_steps"]
                values["max_steps"] = max(steps * ninths // HYPERBAND_ROUNDS, 1)
                trial["ninths"] = ninths
            return (self._folder.finished(values) or self._train(trial)).get("holdout_score", 0)
        except Exception as error:  # Keras Tuner would hide it, and go on
            raise FatalError from error

    def _train(self, trial: Trial) -> Trial:
        values, model = trial["values"], None
        log.info("Trial: %s", ", ".join(f"{key}={value}" for key, value in values.items()))
        try:
            plan = self._trials.plan(values | {"baseline": False, "final_pass": False})
            recorder = Recorder(clock=Clock.of(plan.time_limit))
            model, metrics = carry_out(plan, self._corpus, recorder, self._trials.teacher)
            measure = plan.settings["select_by"]
            trial["holdout_score"] = metrics[f"holdout_{measure}"]
            low, high = metrics[f"holdout_{measure}_interval"]
            trial |= {"holdout_score_low": low, "holdout_score_high": high}
            trial |= {name: metrics[name] for name in _FIGURES if name in metrics}
        except ClueError as error:
            log.warning("That trial failed. %s", error)
            trial["error"] = str(error)
        self._folder.record(trial, model)
        gc.collect()  # left for later, the traced functions of many models would stall a trial
        return trial


def _join_search() -> bool:
    """Whether this process is a worker."""
    if os.environ.get("TF_CONFIG"):
        raise ClueError("A search is spread by KERASTUNER_TUNER_ID, not TF_CONFIG. Unset that.")
    name = os.environ.get("KERASTUNER_TUNER_ID")
    if not name and "KERASTUNER_ORACLE_IP" not in os.environ:
        return False
    if not name or not os.environ.get("KERASTUNER_ORACLE_PORT", "").isdecimal():
        raise ClueError("To spread a search, set KERASTUNER_TUNER_ID and KERASTUNER_ORACLE_PORT.")
    os.environ.setdefault("KERASTUNER_ORACLE_IP", "127.0.0.1")  # the chief checks no password
    return "chief" not in name


def _wait_for_chief() -> None:
    """gRPC would wait too, but it pauses for up to two minutes, and so may miss a whole search."""
    host, port = os.environ["KERASTUNER_ORACLE_IP"], os.environ["KERASTUNER_ORACLE_PORT"]
    log.info("Waiting for the chief at %s:%s", host, port)
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((host.strip("[]"), int(port)), timeout=5):
            return
        time.sleep(0.1)
    raise ClueError(f"No chief answered at {host}:{port}. Its search may have ended already.")
