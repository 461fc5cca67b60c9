"""Keras Tuner's ways to choose the next trial. Each value is known by its place on its axis."""

import math
import time
from typing import Any

import numpy as np
from keras_tuner import HyperParameters, Objective, Oracle, oracles

from clue_tf.tuning.space import Space

HYPERBAND_ROUNDS = 9  # a trial gets this many ninths of the steps
_SAMPLED_TRIALS = 20


class _Grid(Oracle):
    """Every combination in turn. Keras Tuner's own grid cannot resume (keras-tuner#1055)."""

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        axes = self.hyperparameters.space
        shape = [len(axis.values) for axis in axes]
        if len(self.trials) >= math.prod(shape):
            return {"status": "STOPPED"}
        places = np.unravel_index(len(self.trials), shape)
        values = {axis.name: int(place) for axis, place in zip(axes, places, strict=True)}
        return {"status": "RUNNING", "values": values}


def oracle_for(
    method: str, space: Space, seed: int, max_trials: int | None, time_limit: float | None
) -> Oracle:
    axes = HyperParameters()
    for key, values in space.items():
        axes.Choice(key, list(range(len(values))))
    options = {
        "objective": Objective("holdout_score", "max"),
        "hyperparameters": axes,
        "seed": seed + 1,  # it takes 0 for no seed
    }
    if method == "hyperband":
        oracle = oracles.HyperbandOracle(max_epochs=HYPERBAND_ROUNDS, **options)
    elif method == "grid":
        oracle = _Grid(**options)
    else:
        sampler = (
            oracles.RandomSearchOracle if method == "random" else oracles.BayesianOptimizationOracle
        )
        oracle, max_trials = sampler(**options), max_trials or _SAMPLED_TRIALS
    oracle.max_trials = max_trials
    choose, deadline = oracle.populate_space, time.monotonic() + (time_limit or math.inf)

    def choose_in_time(trial_id: str) -> dict[str, Any]:
        late = oracle.trials and time.monotonic() > deadline
        return {"status": "STOPPED"} if late else choose(trial_id)

    oracle.populate_space = choose_in_time
    return oracle
