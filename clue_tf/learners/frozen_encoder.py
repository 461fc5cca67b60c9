"""A logistic regression over the vectors of a frozen encoder, which is called a probe."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clue_tf.encoders.progress import progress
from clue_tf.learners.learner import Learner
from clue_tf.learners.pseudo_labels import propagated, surest_of_each_class
from clue_tf.linear.probe import fit_probe
from clue_tf.linear.sampling import sample
from clue_tf.model_file.saved_model import Part, Weights
from clue_tf.plan import thresholds
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.recipes import ENCODER_LENGTH
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.parts import Scorer
from clue_tf.runtime.transformer import TransformerEncoder
from clue_tf.settings import AddedEncoderSettings, FrozenEncoderSettings
from clue_tf.text.sequences import Floats
from clue_tf.text.tokens import Tokens

log = logging.getLogger(__name__)

_SHARPENING = 2  # the probe's penalty leaves it less sure than it is right
_SMALL_AND_SENSITIVE = ("classes.kernel", "encoder.positions")  # which keep at least 8 bits


class TextVectors:
    """A frozen encoder's vector of each text, which is computed once however often it is asked for.

    The encoder runs as it will from a model file, with its weights rounded.
    """

    def __init__(self, corpus: Corpus, encoder: Part) -> None:
        self.corpus = corpus
        self.stored = corpus.saved("", encoder).as_stored().parts[0]
        self._encoder = TransformerEncoder(self.stored, corpus.piece_featurizer).with_cache()
        self._vector_of: dict[str, Floats] = {}

    def __call__(self, tokens: Tokens) -> Floats:
        new = {text: at for at, text in enumerate(tokens.texts) if text not in self._vector_of}
        if new:
            pieces = self.corpus.pieces(tokens.take(np.array([*new.values()])))
            with progress("Encoding the texts", total=1) as advance:
                vectors = self._encoder.vectors(pieces, advance=advance)
            self._vector_of.update(zip(new, vectors, strict=True))
        return np.array([self._vector_of[text] for text in tokens.texts])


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
        self._encoder = frozen_part(corpus, corpus.encoder_arrays(settings), settings)
        self._vectors = TextVectors(corpus, self._encoder)

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        self.facts["encoder"] = encoder_facts(self.corpus, trained_layers=0)
        return self._part(rows)

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part | None:
        return self._part(rows)

    def fold(self, rows: Examples, recorder: Recorder) -> Scorer:
        return Probe(self._vectors, rows)

    def pseudo_labelled(self, rows: Examples, others: Sequence[Learner[Any]]) -> Examples | None:
        return labelled_by_neighbours(self._vectors, rows, self.settings.seed)

    def _part(self, rows: Examples) -> Part:
        probe, encoder = Probe(self._vectors, rows), self._encoder
        classes = {"classes.kernel": probe.kernel, "classes.bias": probe.bias}
        weights, encodings = rounded_by_column(classes, self.settings.weight_bits)
        return replace(
            encoder, weights=encoder.weights | weights, encodings=encoder.encodings | encodings
        )


class AddedEncoder(FrozenEncoder):
    """A frozen encoder beside an LSTM, for a corpus that is too large to fine-tune on."""

    settings_type = AddedEncoderSettings
    description = "the frozen encoder's linear layer"
    is_optional = True

    def __init__(self, corpus: Corpus, settings: AddedEncoderSettings) -> None:
        super().__init__(corpus.with_encoder(settings.frozen_encoder), settings)

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        return super().fit(sample(rows, _share_probed(rows), self.settings.seed), recorder)

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part | None:
        """Another sample would teach it no more than the first."""
        return super().refit(rows, recorder, corpus) if _share_probed(rows) >= 1 else None


def _share_probed(rows: Examples) -> float:
    return thresholds.MOST_TOKENS_PROBED / (1 + rows.tokens.lengths.clip(max=ENCODER_LENGTH).sum())


def frozen_part(corpus: Corpus, arrays: Weights, settings: FrozenEncoderSettings) -> Part:
    """The corpus's encoder with these arrays, as a part that has no classifier yet."""
    encoder, length = corpus.encoder, corpus.max_length
    weights, encodings = rounded_by_column(arrays, settings.weight_bits)
    return Part("frozen", encoder.facts_for(length), weights, encoder.length(length), encodings)


def labelled_by_neighbours(vectors: TextVectors, rows: Examples, seed: int) -> Examples | None:
    """The surest of the unlabelled texts, by the probe's guesses and their neighbours' labels."""
    corpus = vectors.corpus
    if not corpus.task.is_exclusive:  # a pseudo-label names one class, and so rules out the others
        return None
    order = np.random.default_rng(seed).permutation(len(corpus.unlabelled))
    tokens = corpus.unlabelled.take(np.sort(order[: thresholds.MOST_UNLABELLED_ENCODED]))
    guesses = corpus.task.probabilities(_SHARPENING * Probe(vectors, rows)(tokens))
    spread = propagated(vectors(rows.tokens), rows.indicators.toarray(), vectors(tokens), guesses)
    scores = corpus.task.scores_of(spread)
    kept, labels = surest_of_each_class(scores, thresholds.PSEUDO_LABELLED_BY_ENCODER)
    return corpus.examples_of(tokens.take(kept), [corpus.labels[label] for label in labels])


def encoder_facts(corpus: Corpus, trained_layers: int) -> dict[str, Any]:
    """What metrics.json says of the encoder."""
    length = corpus.encoder.length(corpus.max_length)
    cut = sum(corpus.piece_featurizer.cuts(corpus.labelled.tokens.texts))
    if cut:
        log.warning(
            f"{cut:,} training texts go on past the {length:,} pieces that the encoder reads. "
            "A higher max_length reads further."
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
