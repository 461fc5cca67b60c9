"""CluE's classifier, equations 7 to 12 of its paper.

The autoencoder plays no part in prediction. In the shapes, N counts the tokens of a batch, K the
clusters and D the width.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.runtime.batches import InBatches, by_token
from clue_tf.runtime.functions import layer_norm, softmax
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.recurrent import Lstm
from clue_tf.runtime.threads import threads_for
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens

Product = Callable[[Floats], Floats]


class ClueNetwork(InBatches):
    """CluE over a bidirectional LSTM."""

    # These are enough for fast matrix products, and few enough to stay in the processor's cache.
    tokens_at_once = 2048

    def __init__(self, part: Part, saved: SavedModel) -> None:
        super().__init__(part)
        self._forward = Lstm.named("forward", part.weights)
        self._backward = Lstm.named("backward", part.weights)
        self._head = ClueHead(part)

    def alignments(self, text: Tokens) -> Floats:
        inputs, pieces = self.featurizers[0](text)
        with threads_for(text):
            texts, vectors, rows = self._embedded(inputs["tokens"].ids[None], pieces)
            _, layers = self._head(self._states(texts, vectors, rows))
        return by_token(layers, len(self._weights["centroids"]), len(text.ids))

    def _text_vectors(self, texts: Packed, vectors: Floats, rows: Integers) -> Floats:
        outputs, _ = self._head(self._states(texts, vectors, rows))
        return self._head.activated(texts.pool(outputs, np.maximum))

    def _states(self, texts: Packed, vectors: Floats, rows: Integers) -> Floats:
        forward = self._forward(vectors, rows, texts.steps)
        backward = self._backward(vectors, rows[texts.mirror], texts.steps)
        return np.hstack([forward, backward[texts.mirror]])


class ClueHead:
    """Turns token states into outputs, whose maximum over a text makes its vector.

    The tokens may also come as (windows, places), in place of N.
    """

    def __init__(self, part: Part) -> None:
        architecture, weights = part.architecture, part.weights
        self._weights = weights
        if architecture["num_layers"] > len(weights):
            raise ValueError("it has more layers than arrays")
        self._layers = [f"layer{index}" for index in range(architecture["num_layers"])]
        self._score = architecture["score"]
        self._epsilon = architecture["epsilon"]
        self._times: dict[str, Product] = {
            name: partial(_times, weights[f"{name}.kernel"]) for name in (*self._layers, "output")
        }

    def use(self, product_with: Callable[[Floats, Floats], Product], sample: Floats) -> None:
        """Multiply as an `Engine` does from now on. `sample` has typical states."""

        def first_time(name: str, values: Floats) -> Floats:
            self._times[name] = product_with(self._weights[f"{name}.kernel"], values)
            return self._times[name](values)

        self._times = {name: partial(first_time, name) for name in self._times}
        self(sample)

    def __call__(self, states: Floats) -> tuple[Floats, list[Floats]]:
        """Each token's output (N, D), and each layer's alignments."""
        context = states  # (N, D)
        alignments = []
        for layer in self._layers:
            alignments.append(alignment := softmax(self._scores(layer, states)))  # (N, K)
            states = self._add_and_norm(layer, self._aggregate(layer, alignment, states), states)

        states = self._add_and_norm("output", states.copy(), context)
        return self._times["output"](states), alignments

    def activated(self, maxima: Floats) -> Floats:
        """The bias and the ReLU keep the order of values, so they can wait for the maximum."""
        return np.maximum(maxima + self._weights["output.bias"], 0)

    def _scores(self, layer: str, states: Floats) -> Floats:
        centroids = self._weights["centroids"]
        if self._score == "dot":
            return states @ centroids.T
        kernel = self._weights[f"{layer}.score_kernel"]
        if self._score == "general":
            return states @ (centroids @ kernel).T
        for_centroids, for_states = np.split(kernel, 2)
        hidden = np.tanh(
            (states @ for_states)[..., None, :] + centroids @ for_centroids
        )  # (N, K, D)
        return hidden @ self._weights[f"{layer}.score_vector"][:, 0]

    def _aggregate(self, layer: str, alignment: Floats, states: Floats) -> Floats:
        kronecker = np.einsum("...k,...d->...kd", alignment, states)
        return self._times[layer](kronecker.reshape(*states.shape[:-1], -1))

    def _add_and_norm(self, layer: str, values: Floats, residual: Floats) -> Floats:
        values += residual
        scale, shift = self._weights[f"{layer}.scale"], self._weights[f"{layer}.shift"]
        return layer_norm(values, scale, shift, self._epsilon)


def _times(kernel: Floats, values: Floats) -> Floats:
    return values @ kernel
