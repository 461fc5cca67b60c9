"""Prediction through Keras, for the networks that are not written again in NumPy."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numpy as np
from keras.ops import convert_to_numpy

from clue_tf.model_file.container import TooNewError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.model_kinds import KINDS
from clue_tf.runtime.family import Family
from clue_tf.runtime.functions import Floats
from clue_tf.startup import start_tensorflow
from clue_tf.text.parsing import heads

_TOKENS_AT_ONCE = 8192
_FEW_TOKENS = 1024  # these are run in less time than tracing the network takes


class KerasFamily(Family):
    def __init__(self, saved: SavedModel, network: Any = None) -> None:
        if network is None:
            if (name := saved.architecture["network"]) not in KINDS:
                raise TooNewError(f"the network {name!r}")
            network = resolve_name(KINDS[name].network or "").from_file(saved)
        self._saved, self._network = saved, network

    def __call__(self, tokenized: list[list[str]]) -> Floats:
        is_few = sum(map(len, tokenized)) <= _FEW_TOKENS
        found = self._run(self._network if is_few else self._network.predict_on_batch, tokenized)
        return np.log(found.clip(min=np.finfo(np.float32).tiny))

    def known(self, words: list[str]) -> list[bool]:
        return [word in self._saved.vocabulary for word in words]

    def vectors(self, tokenized: list[list[str]]) -> Floats:
        return self._run(getattr(self._network, "encode", self._network), tokenized)

    def _run(self, function: Callable[[Any], Any], tokenized: list[list[str]]) -> Floats:
        start_tensorflow()  # raises in a forked process, which would hang
        saved = self._saved
        tokenized = [tokens[: saved.network_length] for tokens in tokenized]
        inputs = {"tokens": saved.vocabulary.encode(tokenized, saved.network_length)}
        if parser := saved.architecture["spec"].get("parser"):
            inputs["heads"] = heads(parser, tokenized)
        return inputs["tokens"].in_batches(
            lambda rows: convert_to_numpy(function({k: v.padded(rows) for k, v in inputs.items()})),
            _TOKENS_AT_ONCE,
        )
