"""Keras Tuner's ways to choose the next trial. Each value is known by its place on its axis."""

import logging
import math
import time
from typing import Any

import numpy as np
from keras_tuner import HyperParameters, Objective, Oracle, oracles

from clue_tf.tuning.trials import Space

log = logging.getLogger(__name__)

HYPERBAND_ROUNDS = 9  # the rounds of a full trial. A shorter trial gets its share of the steps
_SAMPLED_TRIALS = 20


class _Grid(Oracle):
    """Every combination in turn. Keras Tuner's own grid cannot resume (keras-tuner#1055)."""

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        axes, shape = self.hyperparameters.space, _shape(self)
        if len(self.trials) >= math.prod(shape):
            return {"status": "STOPPED"}
        places = np.unravel_index(len(self.trials), shape)
        values = {axis.name: int(place) for axis, place in zip(axes, places, strict=True)}
        return {"status": "RUNNING", "values": values}


class _Hyperband(oracles.HyperbandOracle):
    """Hyperband with brackets no larger than the space.

    Keras Tuner's own stops before any trial is promoted if a bracket runs out of combinations.
    """

    def _get_size(self, bracket_num: int, round_num: int) -> int:
        usual, combinations = super()._get_size, math.prod(_shape(self))
        earlier = range(bracket_num + 1, self._get_num_brackets())
        left = max(combinations - sum(usual(bracket, 0) for bracket in earlier), 0)
        return min(usual(bracket_num, round_num), math.ceil(left / self.factor**round_num))

    def size(self) -> int:
        brackets = range(self._get_num_brackets())
        return sum(self._get_size(each, n) for each in brackets for n in range(each + 1))


def _shape(oracle: Oracle) -> list[int]:
    return [len(axis.values) for axis in oracle.hyperparameters.space]


def oracle_for(
    method: str, space: Space, seed: int, max_trials: int | None, time_limit: float | None
) -> Oracle:
    axes = HyperParameters()
    for key, values in space.items():
        axes.Choice(key, list(range(len(values))))
    options = {
        "objective": Objective("holdout_score", "max"),
        "hyperparameters": axes,
        "seed": seed + 1,  # since Keras Tuner takes 0 to mean no seed
    }
    if method == "hyperband":
        oracle = _Hyperband(max_epochs=HYPERBAND_ROUNDS, **options)
    elif method == "grid":
        oracle = _Grid(**options)
    else:
        sampler = (
            oracles.RandomSearchOracle if method == "random" else oracles.BayesianOptimizationOracle
        )
        oracle, max_trials = sampler(**options), max_trials or _SAMPLED_TRIALS
    # It gives up after 20 random draws that it has tried, even if some combinations are left.
    oracle.max_trials, oracle._max_collisions = max_trials, 500
    total = oracle.size() if method == "hyperband" else math.prod(_shape(oracle))
    axes = " × ".join(f"{len(values)} of {key}" for key, values in space.items())
    log.info("The search has %s trials, over %s", f"{min(total, max_trials or total):,}", axes)
    choose, deadline = oracle.populate_space, time.monotonic() + (time_limit or math.inf)

    def choose_in_time(trial_id: str) -> dict[str, Any]:
        late = oracle.trials and time.monotonic() > deadline
        return {"status": "STOPPED"} if late else choose(trial_id)

    oracle.populate_space = choose_in_time
    return oracle
