"""CluE's classifier, equations 7 to 12 of its paper.

The autoencoder plays no part in prediction. In the shapes, N counts the tokens of a batch, K the
clusters and D the width.
"""

import numpy as np

from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.runtime.batches import InBatches, by_token
from clue_tf.runtime.functions import layer_norm, softmax
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.recurrent import Lstm
from clue_tf.runtime.threads import threads_for
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens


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
            _, layers = self._head(texts, self._states(texts, vectors, rows))
        return by_token(layers, len(self._weights["centroids"]), len(text.ids))

    def _text_vectors(self, texts: Packed, vectors: Floats, rows: Integers) -> Floats:
        return self._head(texts, self._states(texts, vectors, rows))[0]

    def _states(self, texts: Packed, vectors: Floats, rows: Integers) -> Floats:
        forward = self._forward(vectors, rows, texts.steps)
        backward = self._backward(vectors, rows[texts.mirror], texts.steps)
        return np.hstack([forward, backward[texts.mirror]])


class ClueHead:
    """Turns token states into a vector for each text, and each layer's alignments."""

    def __init__(self, part: Part) -> None:
        architecture, weights = part.architecture, part.weights
        self._weights = weights
        if architecture["num_layers"] > len(weights):
            raise ValueError("it has more layers than arrays")
        self._layers = [f"layer{index}" for index in range(architecture["num_layers"])]
        self._score = architecture["score"]
        self._epsilon = architecture["epsilon"]

    def __call__(self, texts: Packed, states: Floats) -> tuple[Floats, list[Floats]]:
        weights, context = self._weights, states  # (N, D)
        alignments = []
        for layer in self._layers:
            alignments.append(alignment := softmax(self._scores(layer, states)))  # (N, K)
            states = self._add_and_norm(layer, self._aggregate(layer, alignment, states), states)

        states = self._add_and_norm("output", states.copy(), context)
        # The bias and the ReLU keep the order of values, so they can wait for the maximum.
        pooled = texts.pool(states @ weights["output.kernel"], np.maximum)
        return np.maximum(pooled + weights["output.bias"], 0), alignments

    def _scores(self, layer: str, states: Floats) -> Floats:
        centroids = self._weights["centroids"]
        if self._score == "dot":
            return states @ centroids.T
        kernel = self._weights[f"{layer}.score_kernel"]
        if self._score == "general":
            return states @ (centroids @ kernel).T
        for_centroids, for_states = np.split(kernel, 2)
        hidden = np.tanh((states @ for_states)[:, None] + centroids @ for_centroids)  # (N, K, D)
        return hidden @ self._weights[f"{layer}.score_vector"][:, 0]

    def _aggregate(self, layer: str, alignment: Floats, states: Floats) -> Floats:
        kronecker = np.einsum("nk,nd->nkd", alignment, states).reshape(len(states), -1)
        return kronecker @ self._weights[f"{layer}.kernel"]

    def _add_and_norm(self, layer: str, values: Floats, residual: Floats) -> Floats:
        values += residual
        scale, shift = self._weights[f"{layer}.scale"], self._weights[f"{layer}.shift"]
        return layer_norm(values, scale, shift, self._epsilon)
