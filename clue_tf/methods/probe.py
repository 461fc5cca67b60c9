"""The frozen encoder: its states, which training reuses, and a linear classifier of their mean."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from rich.console import Console
from rich.progress import track

from clue_tf.layers import kernels
from clue_tf.layers.tensors import Tensor
from clue_tf.linear.probe import fit_probe
from clue_tf.models.pretrained import PretrainedCluE, unit_mean
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.streams.batches import Batches, padded_width
from clue_tf.text.sequences import Floats, Integers, Sequences

log = logging.getLogger(__name__)

_TOKENS_AT_ONCE = 2048


@dataclass(frozen=True)
class Encoded:
    states: Sequences  # after the frozen layers
    means: Floats  # of the last layer's states, before any training

    def __add__(self, other: Self) -> Self:
        states = np.vstack([self.states.end_to_end(), other.states.end_to_end()])
        lengths = np.r_[self.states.lengths, other.states.lengths]
        return type(self)(Sequences.of(states, lengths), np.vstack([self.means, other.means]))

    def take(self, rows: Integers) -> Self:
        return type(self)(self.states[rows], self.means[rows])


@dataclass(frozen=True)
class EncodedRows:
    """Examples, and what the frozen encoder made of them."""

    examples: Examples
    encoded: Encoded

    def __add__(self, other: Self) -> Self:
        return type(self)(self.examples + other.examples, self.encoded + other.encoded)

    def take(self, rows: Integers) -> Self:
        return type(self)(self.examples.take(rows), self.encoded.take(rows))

    @cached_property
    def probe(self) -> tuple[Any, Any]:
        return fit_probe(self.encoded.means, self.examples)

    def batches(self, corpus: Corpus, *, tfidf: bool) -> Batches:
        batches = Batches.of(corpus, self.examples, tfidf=tfidf)
        return replace(batches, inputs=batches.inputs | {"states": self.encoded.states})


class FrozenEncoder:
    def __init__(self, network: PretrainedCluE) -> None:
        self.network, any_shape = network, [tf.TensorSpec((None, None), tf.int32)]
        self._traced = tf.function(
            self._run, any_shape, autograph=False, jit_compile=network.jit_compile
        )

    def _run(self, pieces: Tensor) -> tuple[Tensor, Tensor]:
        texts, encoder = kernels.current().Texts(pieces), self.network._encoder
        states = encoder.frozen_states(texts)
        last = encoder.trained_states(texts, states, False)
        return keras.ops.cast(texts.padded(states), "float16"), unit_mean(texts, last)

    def rows(self, corpus: Corpus, examples: Examples) -> EncodedRows:
        pieces = corpus.pieces(examples.tokens).inputs["pieces"]
        return EncodedRows(examples, self.encode(pieces, "texts"))

    def encode(self, pieces: Sequences, name: str, *, keep_states: bool = True) -> Encoded:
        """The states are kept in half precision, to halve their memory."""
        width, batches = self.network.spec.width, pieces.batches(_TOKENS_AT_ONCE)
        states = np.empty((len(pieces.ids) * keep_states, width), np.float16)
        means, console = np.empty((len(pieces), width), np.float32), Console(stderr=True)
        quiet = not (log.isEnabledFor(logging.INFO) and console.is_terminal)
        options: dict[str, Any] = {"console": console, "transient": True, "disable": quiet}
        for rows in track(batches, f"Encoding the {name}", **options):
            ids = pieces.padded(rows)
            found, mean = (each.numpy() for each in self._traced(self._in_few_shapes(ids)))
            means[rows] = mean[: len(rows)]
            if keep_states:
                text, place = np.nonzero(ids)
                states[pieces.starts[rows][text] + place] = found[text, place]
        return Encoded(Sequences.of(states, pieces.lengths), means)

    def _in_few_shapes(self, ids: Integers) -> Any:
        if not self.network.jit_compile:
            return ids
        most = self.network.spec.shapes["encoder.positions"][0]
        ids = np.pad(ids, [(0, 0), (0, min(padded_width(ids.shape[1]), most) - ids.shape[1])])
        return np.resize(ids, (padded_width(len(ids)), ids.shape[1]))
