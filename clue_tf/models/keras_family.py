"""Prediction through Keras, for the networks that are not written again in NumPy."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from keras.activations import linear
from keras.ops import convert_to_numpy

from clue_tf.model_file.container import TooNewError
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.model_kinds import KINDS
from clue_tf.runtime.batches import by_token
from clue_tf.runtime.embeddings import Embeddings
from clue_tf.runtime.parts import Scorer
from clue_tf.runtime.pretrained import by_word, piece_featurizer, word_vectors
from clue_tf.startup import start_tensorflow
from clue_tf.text.featurizers import WordFeaturizer
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens

_TOKENS_AT_ONCE = 8192
_FEW_TOKENS = 1024  # these are run in less time than tracing the network takes


class KerasFamily(Scorer):
    def __init__(self, part: Part, saved: SavedModel, network: Any = None) -> None:
        self._gives_scores = network is None
        if network is None:
            if (name := part.architecture["network"]) not in KINDS:
                raise TooNewError(f"the network {name!r}")
            network = resolve_name(KINDS[name].network or "").from_file(part, saved)
            # A sure probability rounds to 1, and then no word's deletion would change it.
            network.classify.activation = linear
        parser = part.architecture.get("spec", {}).get("parser")
        self._part, self._saved, self._network = part, saved, network
        self.featurizers = [WordFeaturizer(part.vocabulary, part.max_length, parser)]
        if "encoder.tokenizer" in part.weights:
            self.featurizers, self.reads_spelling = [piece_featurizer(part, saved.tokenizer)], True

    def __call__(self, tokens: Tokens) -> Floats:
        is_few = len(tokens.ids) <= _FEW_TOKENS
        found = self._run(self._network if is_few else self._network.predict_on_batch, tokens)
        return found if self._gives_scores else self._saved.task.scores_of(found)

    def vectors(self, tokens: Tokens) -> Floats:
        return self._run(getattr(self._network, "encode", self._network), tokens)

    def alignments(self, text: Tokens) -> Floats | None:
        if not hasattr(network := self._network, "align"):
            return None
        pieces, clusters = self.featurizers[0], network.spec.num_clusters
        name, ids = next(iter(pieces(text)[0].items()))

        def align(padded: Integers) -> list[Floats]:
            layers = network.align(*network.read({name: padded}))[-1]
            return [convert_to_numpy(layer).reshape(-1, clusters) for layer in layers]

        if isinstance(pieces, PieceFeaturizer):
            return by_word(align, pieces, self._saved.tokenizer, text, clusters)
        return by_token(align(ids.ids[None]), clusters, len(text.ids))

    def word_vectors(self, words: list[str]) -> Floats:
        if isinstance(pieces := self.featurizers[0], PieceFeaturizer):
            return word_vectors(pieces, self._part.weights, words)
        ids = self._part.vocabulary.encode(Tokens.of([words])).ids
        return Embeddings(self._part.weights)(ids)

    def _run(self, function: Callable[[Any], Any], tokens: Tokens) -> Floats:
        start_tensorflow()  # raises in a forked process, which would hang
        inputs, _ = self.featurizers[0](tokens)
        return next(iter(inputs.values())).in_batches(
            lambda rows: convert_to_numpy(function({k: v.padded(rows) for k, v in inputs.items()})),
            _TOKENS_AT_ONCE,
        )
