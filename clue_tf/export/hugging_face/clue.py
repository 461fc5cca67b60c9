"""CluE's head, and CluE over an LSTM, as `runtime.clue` computes them."""

from collections.abc import Callable

import numpy as np

from clue_tf.export.hugging_face import ops
from clue_tf.export.hugging_face.ops import Table, Value
from clue_tf.export.hugging_face.reading import Text
from clue_tf.export.hugging_face.words import NOTHING, Words, substrings
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.runtime.embeddings import Embeddings
from clue_tf.text.ngrams import LONGEST_WORD, word_hashes
from clue_tf.text.sequences import UNKNOWN, Floats
from clue_tf.text.vocabulary import CONTINUATION, Vocabulary

Product = Callable[[Value, Floats], Value]  # multiplies values by a kernel

_ONNX_GATES = [0, 3, 1, 2]  # Keras has input, forget, cell and output. ONNX has the output second


def scores(part: Part, saved: SavedModel, text: Text) -> Value:
    weights = part.weights
    states = _bidirectional_lstm(weights, _word_vectors(part, text.words(part.max_length)))
    vector = aligned(part, lambda values, kernel: values @ kernel, states[None])
    return vector @ weights["classes.kernel"] + weights["classes.bias"]


def aligned(part: Part, times: Product, context: Value) -> Value:
    """Equations 7 to 11, which turn the states of one text, (1, T, D), into its vector."""
    weights, states = part.weights, context

    def normalised(name: str, values: Value) -> Value:
        scale, shift = weights[f"{name}.scale"], weights[f"{name}.shift"]
        return values.then("LayerNormalization", scale, shift, epsilon=part.architecture["epsilon"])

    for layer in (f"layer{index}" for index in range(part.architecture["num_layers"])):
        alignment = _alignment_scores(part, layer, states).then("Softmax")
        kronecker = ops.expand_dims(alignment, 3) * ops.expand_dims(states, 2)
        flat = ops.reshape(kronecker, (1, ops.length(states, 1), -1))
        states = normalised(layer, times(flat, weights[f"{layer}.kernel"]) + states)
    outputs = times(normalised("output", states + context), weights["output.kernel"])
    return ops.maximum(ops.max(outputs[0]) + weights["output.bias"], 0)


def _alignment_scores(part: Part, layer: str, states: Value) -> Value:
    centroids, kernel = part.weights["centroids"], part.weights.get(f"{layer}.score_kernel")
    if part.architecture["score"] != "concat":
        return states @ (centroids if kernel is None else centroids @ kernel).T
    for_centroids, for_states = np.split(part.weights[f"{layer}.score_kernel"], 2)
    hidden = ops.expand_dims(states @ for_states, 2) + centroids @ for_centroids
    return hidden.then("Tanh") @ part.weights[f"{layer}.score_vector"][:, 0]


def _bidirectional_lstm(weights: Weights, vectors: Value) -> Value:
    """(T, D) -> (T, both directions' units)"""

    def both(name: str) -> Floats:
        each = (np.split(weights[f"{way}.{name}"].T, 4) for way in ("forward", "backward"))
        return np.array([np.concatenate([gates[n] for n in _ONNX_GATES]) for gates in each])

    units, bias = len(weights["forward.recurrent_kernel"]), both("bias")
    arrays = both("kernel"), both("recurrent_kernel"), np.hstack([bias, np.zeros_like(bias)])
    states = vectors[:, None].then("LSTM", *arrays, direction="bidirectional", hidden_size=units)
    return ops.reshape(states, (-1, 2 * units))


def _word_vectors(part: Part, words: Words) -> Value:
    vocabulary = part.vocabulary
    table = Table(words.lengths.graph, Embeddings(part.weights)(np.arange(len(vocabulary))))
    ids = _spelled_ids(vocabulary, words.hashes)
    if hashed := vocabulary.ids_by_hash:
        prefixes = words.hashes // 16 ** (8 - vocabulary.hash_digits)
        ids = ops.where(ids > UNKNOWN, ids, _looked_up(hashed, prefixes))
    ids = ops.where(words.lengths > 0, ids, UNKNOWN)
    if not any(word.startswith(CONTINUATION) for word in vocabulary.words):
        return table[ids]

    # The first word is spelled in any case, so that no array is empty.
    is_unknown = ids.equals(UNKNOWN) & (words.lengths > 0) & (words.lengths <= LONGEST_WORD)
    is_tried = is_unknown | ops.arange(ops.length(ids)).equals(0)
    means, is_spelled = _means_of_pieces(vocabulary, table, words, is_tried)
    rows = ops.cumsum(is_tried) - 1
    return ops.where((is_unknown & is_spelled[rows])[:, None], means[rows], table[ids])


def _means_of_pieces(
    vocabulary: Vocabulary, table: Table, words: Words, chosen: Value
) -> tuple[Value, Value]:
    """The mean vector of each chosen word's `Vocabulary.pieces`, and whether those spell it."""
    letters, lengths = words.letters[chosen], words.lengths[chosen]
    width = ops.length(letters, 1)
    # Each place of each word has a row, with the rest of the word from there.
    rests = ops.reshape(substrings(letters, width), (-1, width))
    rows = ops.arange(ops.length(rests))
    is_within_word = (rows - rows // width * width > 0).astype(ops.INTEGER)[:, None]
    marks = is_within_word * np.array([words.alphabet.number_of[x] for x in CONTINUATION])
    hashes = words.alphabet.hashes(ops.concatenate([marks, rests], axis=1))[:, len(CONTINUATION) :]
    ids = _spelled_ids(vocabulary, hashes)
    is_piece = (ids > UNKNOWN) & (rests > NOTHING)
    longest = ops.max(ops.where(is_piece, ops.arange(width) + 1, 0), axis=1)
    id_of_longest = ops.reshape(ids, (-1,))[rows * width + ops.maximum(longest - 1, 0)]

    def add_piece(_: Value, done: Value, total: Value, count: Value) -> list[Value]:
        row = ops.arange(ops.length(letters)) * width + ops.minimum(done, width - 1)
        size = ops.where(done < lengths, longest[row], 0)
        is_added = (size > 0).astype(ops.FLOAT)[:, None]
        return [done + size, total + is_added * table[id_of_longest[row]], count + is_added]

    zeros = lengths * 0
    start = zeros, table[zeros] * 0, zeros.astype(ops.FLOAT)[:, None]
    done, total, count = ops.loop(width, add_piece, *start)
    return total / ops.maximum(count, 1), done.equals(lengths)


def _spelled_ids(vocabulary: Vocabulary, hashes: Value) -> Value:
    """A graph has no strings, so it finds even the words that are spelled out by their hashes."""
    words = vocabulary.spelled[::-1]  # so that the commoner of two words keeps a shared hash
    pairs = zip(word_hashes(words).tolist(), vocabulary.ids_of(words).tolist(), strict=True)
    return _looked_up({0: UNKNOWN} | dict(pairs), hashes)


def _looked_up(id_of: dict[int, int], wanted: Value) -> Value:
    keys = sorted(id_of)
    ids = np.array([UNKNOWN, *map(id_of.__getitem__, keys)])
    return ops.take(ids, ops.places_among(np.array(keys), wanted) + 1)
