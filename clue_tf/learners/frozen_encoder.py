"""A logistic regression over the vectors of a frozen encoder, which is called a probe."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clue_tf.learners.learner import Learner
from clue_tf.learners.pseudo_labels import propagated, surest_of_each_class
from clue_tf.linear.probe import fit_probe
from clue_tf.model_file.saved_model import Part, Weights
from clue_tf.plan import thresholds
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.parts import Scorer
from clue_tf.settings import FrozenEncoderSettings
from clue_tf.text.sequences import Floats, Integers, Sequences
from clue_tf.text.tokens import Tokens

log = logging.getLogger(__name__)

_SHARPENING = 2  # the probe's penalty leaves it less sure than it is right
_SMALL_AND_SENSITIVE = ("classes.kernel", "encoder.positions")  # which keep at least 8 bits


class TextVectors:
    """An encoder's vector of each text, which is computed once however often it is asked for."""

    def __init__(self, corpus: Corpus, encode: Callable[[Sequences], Floats]) -> None:
        self.corpus, self._encode = corpus, encode
        self._row_of: dict[str, int] = {}
        self._vectors = np.empty((0, corpus.encoder.width), np.float32)

    def __call__(self, tokens: Tokens) -> Floats:
        rows = self.rows(tokens)
        return self._vectors[rows]

    def rows(self, tokens: Tokens) -> Integers:
        """Each text's place among all those that `encode` has been given."""
        new = {text: at for at, text in enumerate(tokens.texts) if text not in self._row_of}
        if new:
            pieces = self.corpus.pieces(tokens.take(np.array([*new.values()])))
            self._row_of |= {text: len(self._vectors) + at for at, text in enumerate(new)}
            self._vectors = np.vstack([self._vectors, self._encode(pieces)])
        return np.array([self._row_of[text] for text in tokens.texts], np.intp)


class Probe(Scorer):
    def __init__(self, vectors: TextVectors, rows: Examples) -> None:
        self._vectors, self.featurizers = vectors, [vectors.corpus.piece_featurizer]
        self.kernel, self.bias = fit_probe(vectors(rows.tokens), rows)

    def __call__(self, tokens: Tokens) -> Floats:
        return self._vectors(tokens) @ self.kernel + self.bias


class FrozenEncoder(Learner[FrozenEncoderSettings]):
    """`frozen-encoder`, which needs no TensorFlow."""

    settings_type = FrozenEncoderSettings
    refit_cost = 0

    def __init__(self, corpus: Corpus, settings: FrozenEncoderSettings) -> None:
        super().__init__(corpus, settings)
        self._vectors = TextVectors(corpus, corpus.encoder.vectors)

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        self.facts["encoder"] = encoder_facts(self.corpus, trained_layers=0)
        return self.refit(rows, recorder, self.corpus)

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part:
        probe, encoder = Probe(self._vectors, rows), self.corpus.encoder
        bits, length = self.settings.weight_bits, self.corpus.max_length
        own_pieces = self.settings.own_pieces
        kept_exact = self.corpus.frequent_pieces[:own_pieces] if own_pieces else None
        weights = encoder.arrays(length, exact=not bits, own_pieces=kept_exact)
        weights |= {"classes.kernel": probe.kernel, "classes.bias": probe.bias}
        weights, encodings = rounded_by_column(weights, bits)
        return Part("frozen", encoder.facts, weights, encoder.length(length), encodings)

    def fold(self, rows: Examples, recorder: Recorder) -> Scorer:
        return Probe(self._vectors, rows)

    def pseudo_labelled(self, rows: Examples, others: Sequence[Learner[Any]]) -> Examples | None:
        return labelled_by_neighbours(self._vectors, rows, self.settings.seed)


def labelled_by_neighbours(vectors: TextVectors, rows: Examples, seed: int) -> Examples | None:
    """The surest of the unlabelled texts, by the probe's guesses and their neighbours' labels."""
    corpus = vectors.corpus
    if not corpus.task.is_exclusive:  # a pseudo-label names one class, and so rules out the others
        return None
    sample = np.random.default_rng(seed).permutation(len(corpus.unlabelled))
    tokens = corpus.unlabelled.take(np.sort(sample[: thresholds.MOST_UNLABELLED_ENCODED]))
    guesses = corpus.task.probabilities(_SHARPENING * Probe(vectors, rows)(tokens))
    spread = propagated(vectors(rows.tokens), rows.indicators.toarray(), vectors(tokens), guesses)
    scores = corpus.task.scores_of(spread)
    kept, labels = surest_of_each_class(scores, thresholds.PSEUDO_LABELLED_BY_ENCODER)
    return corpus.examples_of(tokens.take(kept), [corpus.labels[label] for label in labels])


def encoder_facts(corpus: Corpus, trained_layers: int) -> dict[str, Any]:
    """What metrics.json says of the encoder."""
    length = corpus.encoder.length(corpus.max_length)
    cut = int(np.sum(corpus.pieces(corpus.labelled.tokens).lengths == length))
    if cut:
        log.warning(
            f"{cut:,} training texts fill the encoder's {length} pieces. "
            "Only a linear path reads further."
        )
    facts = {key: corpus.encoder.facts[key] for key in ("encoder", "revision", "licence", "depth")}
    return facts | {"trained_layers": trained_layers, "training_rows_cut": cut}


def rounded_by_column(weights: Weights, bits: int | None) -> tuple[Weights, dict[str, str]]:
    """The arrays of a part that has an encoder, and their encodings.

    An encoder's weights have outliers, so each column is rounded within its own range.
    """
    weights, encodings = dict(weights), {"encoder.tokenizer": "zlib"}
    for name, array in weights.items():
        if name.endswith("pointers"):
            encodings[name] = "bytes"
        elif bits and name.endswith(("kernel", "positions", "table.own")):
            own_bits = max(bits, 8) if name in _SMALL_AND_SENSITIVE else bits
            encodings[name], weights[name] = f"columns{own_bits}", _clipped(array, own_bits)
        elif bits and name.endswith("scales"):
            encodings[name] = "linear16"
    return weights, encodings


def _clipped(kernel: Floats, bits: int) -> Floats:
    """With few levels, cutting off each column's extremes leaves finer steps for the rest."""
    if bits > 5:
        return kernel
    mean, reach = kernel.mean(axis=0), (0.6 + 0.6 * bits) * kernel.std(axis=0)
    return np.clip(kernel, mean - reach, mean + reach)
