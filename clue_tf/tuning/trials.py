"""The rows that a search trains on, and the plan of each of its trials."""

from pathlib import Path
from typing import Any

from clue_tf.config import Config
from clue_tf.datasets.sources import Source
from clue_tf.files import read_json
from clue_tf.plan.model_plans import fitted_config
from clue_tf.plan.plan import Plan, Settings
from clue_tf.plan.profile import Machine
from clue_tf.preparation.machine import this_machine
from clue_tf.runs.recorder import Recorder
from clue_tf.runs.resuming import BEFORE_THEY_WERE_SETTINGS
from clue_tf.training.execution import teacher_of
from clue_tf.training.planning import (
    full_request,
    make_plan,
    profile_for,
    read_corpus,
    warn_of_unused,
    warn_of_unused_rows,
)
from clue_tf.training.run import claim_devices
from clue_tf.tuning.space import search_space

# A search that resumes keeps its own values of these, whose defaults have changed between releases.
_KEPT = (*BEFORE_THEY_WERE_SETTINGS, "lazy_adam", "reconstruction_samples", "encoder")
# These follow the machine or its network, and so are stored as they were asked for.
_OF_THE_MACHINE = {"xla", "replicas", "vectors"}


class Trials:
    def __init__(
        self,
        source: Source,
        given: Settings,
        axes: list[str],
        out: Path,
        test: Source | None = None,
        validation: Source | None = None,
    ) -> None:
        request = full_request(given, test, validation)
        self.space = search_space(Config.from_recipe(**request), request, axes)
        earlier = _earlier_search(out / "search.json")
        request = {key: x for key, x in earlier["settings"].items() if key in _KEPT} | request
        claim_devices(request)
        self.corpus = read_corpus(source, request, test, validation)
        # The trials of one search must agree, on whichever machines they run.
        self.machine = Machine(**earlier["machine"]) if "machine" in earlier else this_machine()

        # Every trial has the same kind of model, so a searched setting counts as a named one.
        self._request = request
        first = self.plan({key: values[0] for key, values in self.space.items()})
        self._request = request | {"model": first.settings["model"]}
        if "encoder" not in self.space:
            self._request["encoder"] = first.candidates[0].config.encoder
        warn_of_unused(first, [*given, *self.space])
        warn_of_unused_rows(first, self.corpus)
        self.teacher = teacher_of(first, self.corpus, Recorder())

    def plan(self, values: Settings) -> Plan:
        return make_plan(self.corpus, self._request | values, self.machine, chooses=False)

    def settings(self, values: Settings) -> Settings:
        """All the settings of a trial, as search.json and inputs.json record them."""
        request = self._request | values
        profile = profile_for(self.corpus, request, self.machine, chooses=False)
        config, _ = fitted_config(profile, request)
        asked = Config.from_recipe(**request).model_dump(include=_OF_THE_MACHINE)
        return config.model_dump() | asked


def _earlier_search(file: Path) -> dict[str, Any]:
    if not file.exists():
        return {"settings": {}}
    stored = read_json(file, settings=dict)
    return stored | {"settings": BEFORE_THEY_WERE_SETTINGS | stored["settings"]}
