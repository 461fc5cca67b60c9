"""Prediction through Keras, for the networks that are not written again in NumPy."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numpy as np
from keras.ops import convert_to_numpy

from clue_tf.model_file.container import TooNewError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.model_kinds import KINDS
from clue_tf.runtime.batches import by_token
from clue_tf.runtime.family import Family
from clue_tf.runtime.functions import Floats
from clue_tf.startup import start_tensorflow
from clue_tf.text.featurizers import WordFeaturizer
from clue_tf.text.tokens import Tokens

_TOKENS_AT_ONCE = 8192
_FEW_TOKENS = 1024  # these are run in less time than tracing the network takes


class KerasFamily(Family):
    def __init__(self, saved: SavedModel, network: Any = None) -> None:
        if network is None:
            if (name := saved.architecture["network"]) not in KINDS:
                raise TooNewError(f"the network {name!r}")
            network = resolve_name(KINDS[name].network or "").from_file(saved)
        parser = saved.architecture.get("spec", {}).get("parser")
        self._network = network
        self.featurizers = [WordFeaturizer(saved.vocabulary, saved.network_length, parser)]

    def __call__(self, tokens: Tokens) -> Floats:
        is_few = len(tokens.ids) <= _FEW_TOKENS
        found = self._run(self._network if is_few else self._network.predict_on_batch, tokens)
        return np.log(found.clip(min=np.finfo(np.float32).tiny))

    def vectors(self, tokens: Tokens) -> Floats:
        return self._run(getattr(self._network, "encode", self._network), tokens)

    def alignments(self, tokens: list[str]) -> Floats | None:
        if not hasattr(self._network, "align"):
            return None
        ids = self.featurizers[0](Tokens.of([tokens]))[0]["tokens"].ids
        clusters, layers = self._network.spec.num_clusters, self._network.align(ids[None])[-1]
        each = [convert_to_numpy(layer).reshape(-1, clusters) for layer in layers]
        return by_token(each, clusters, len(tokens))

    def _run(self, function: Callable[[Any], Any], tokens: Tokens) -> Floats:
        start_tensorflow()  # raises in a forked process, which would hang
        inputs, _ = self.featurizers[0](tokens)
        return inputs["tokens"].in_batches(
            lambda rows: convert_to_numpy(function({k: v.padded(rows) for k, v in inputs.items()})),
            _TOKENS_AT_ONCE,
        )
