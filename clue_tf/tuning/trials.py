"""What a search tries: the settings that it varies, and the rows and the plan of each trial."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from clue_tf.config import Config, parsed
from clue_tf.datasets.sources import Source
from clue_tf.errors import ClueError
from clue_tf.model_kinds import DEFAULT_MODEL, KINDS
from clue_tf.plan.encoder_choice import chosen_model, usual_model
from clue_tf.plan.model_plans import fitted_config
from clue_tf.plan.plan import Plan, Settings
from clue_tf.preparation.machine import this_machine
from clue_tf.runs.recorder import Recorder
from clue_tf.settings import DATA_SETTINGS
from clue_tf.training import planning
from clue_tf.training.execution import teacher_of
from clue_tf.training.run import claim_devices
from clue_tf.tuning.search_folder import earlier_search

Space = dict[str, list[Any]]

# These decide the holdout or its score, so trials that differ in them cannot be compared.
_FIXED = (
    *("recipe", "field", "text_columns", "label_column", "encoding", "split", "max_rows"),
    *("holdout", "holdout_by", "max_holdout_rows", "select_by", "model", "effort"),
    *("multi_label", "label_separator", "empty_is_unlabelled", "label_map", "header", "test_by"),
    *("teacher", "classes", "id_column", "group_column", "date_column"),
)
_MOST_VALUES = 1000
# These follow the machine or its network, so search.json records them as they were asked for.
_OF_THE_MACHINE = {"xla", "replicas", "vectors"}


class Trials:
    """The trials of one search, which share their rows, their teacher and their kind of model."""

    def __init__(
        self,
        source: Source,
        given: Settings,
        axes: list[str],
        out: Path,
        test: Source | None = None,
        validation: Source | None = None,
    ) -> None:
        request = planning.full_request(given, test, validation)
        self.space = search_space(request, axes)
        kept, machine = earlier_search(out)
        self._request = kept | request
        claim_devices(self._request)
        self.corpus = planning.read_corpus(source, self._request, test, validation)
        self.machine = machine or this_machine()
        self._request |= self._chosen_model()

        plan = self.plan({})
        named = plan.model_copy(update={"request": plan.request | self.space})
        planning.warn_of_unused(named, [*given, *self.space])
        planning.warn_of_unused_rows(plan, self.corpus)
        self.teacher = teacher_of(plan, self.corpus, Recorder())

    def plan(self, values: Settings) -> Plan:
        return planning.make_plan(self.corpus, self._request | values, self.machine, chooses=False)

    def settings(self, values: Settings) -> Settings:
        """All the settings of a trial, as search.json and inputs.json record them."""
        request = self._request | values
        profile = planning.profile_for(self.corpus, request, self.machine, chooses=False)
        config, _ = fitted_config(profile, request)
        asked = Config.from_recipe(**request).model_dump(include=_OF_THE_MACHINE)
        return config.model_dump() | asked

    def _chosen_model(self) -> Settings:
        """The model and the encoder that `train` would choose if the axes were named settings."""
        if "max_size" in self.space or self._request.get("max_size"):
            return {}
        if "encoder" in self.space:  # each trial names its own, so none is looked for
            model = _model_of(self._request)
            encoder = self.space["encoder"][0] if KINDS[model].needs_encoder else "lstm"
            return {"model": model, "encoder": encoder}
        # Settings of the data choose no model, and a bad value must fail only its own trial.
        firsts = {key: axis[0] for key, axis in self.space.items() if key not in DATA_SETTINGS}
        request = self._request | parsed(firsts)
        profile = planning.profile_for(self.corpus, request, self.machine, chooses=False)
        chosen, _ = chosen_model(profile, request)
        config = Config.from_recipe(**request | chosen)
        return {"model": config.model, "encoder": config.encoder}


def search_space(settings: Settings, named: list[str]) -> Space:
    """The model's usual axes, less those that `settings` fix, and the `named` ones.

    Those that shape the data come first, so that a grid varies them least often.
    """
    config = Config.from_recipe(**{"model": _model_of(settings)} | settings)
    space = {key: values for key, values in config.kind.axes.items() if key not in settings}
    for key, values in map(_axis, named):
        if key in settings:
            raise ClueError(f"{key} is both set and searched. Choose one.")
        checked = (getattr(config.changed(**{key: value}), key) for value in values)
        space[key] = list(dict.fromkeys(checked))
    if not space:
        raise ClueError(
            "There is nothing to search. Add an axis, such as --search dropout=0.2,0.5."
        )
    return dict(sorted(space.items(), key=lambda axis: axis[0] not in DATA_SETTINGS))


def _model_of(settings: Settings) -> str:
    model = Config.from_recipe(**settings).model
    return settings.get("model", usual_model(settings) if model == DEFAULT_MODEL else model)


def _axis(assignment: str) -> tuple[str, list[Any]]:
    key, _, values = (part.strip() for part in assignment.partition("="))
    if key in _FIXED:
        raise ClueError(f"{key} cannot be searched, since every trial must be scored alike.")
    listed: Any = [value.strip() for value in values.split(",")] if values else []
    if ends := re.fullmatch(r"(\d{1,9})\.\.(\d{1,9})", values):
        listed = range(int(ends[1]), int(ends[2]) + 1)
    elif ends := re.fullmatch(r"({0})\.\.({0})".format(r"\d*\.?\d+(?:e-?\d)?"), values):
        low, high = float(ends[1]), float(ends[2])
        spaced = np.geomspace if 0 < 10 * low <= high else np.linspace
        listed = [f"{value:.3g}" for value in spaced(low, high, 5)] if low <= high else []
    if not 0 < len(listed) <= _MOST_VALUES:
        raise ClueError(
            f"--search takes KEY=A,B,C or KEY=LOW..HIGH, with at most {_MOST_VALUES:,} values, "
            f"not {assignment!r}."
        )
    return key, list(listed)
