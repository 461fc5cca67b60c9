"""A logistic regression over the vectors of a frozen encoder, which is called a probe."""

import logging
from collections.abc import Sequence
from typing import Any

from clue_tf.encoders.frozen import TextVectors, frozen_part
from clue_tf.learners.learner import Learner
from clue_tf.linear.probe import fit_probe
from clue_tf.linear.sampling import sample
from clue_tf.model_file.saved_model import Part, Weights
from clue_tf.plan import thresholds
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.recipes import ENCODER_LENGTH
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.parts import Scorer
from clue_tf.settings import AddedEncoderSettings, FrozenEncoderSettings
from clue_tf.text.sequences import Floats
from clue_tf.text.tokens import Tokens

log = logging.getLogger(__name__)


class Probe(Scorer):
    def __init__(self, vectors: TextVectors, rows: Examples) -> None:
        self._vectors, self.featurizers = vectors, [vectors.featurizer]
        self.kernel, self.bias = fit_probe(vectors(rows.tokens), rows)

    def __call__(self, tokens: Tokens) -> Floats:
        return self._vectors(tokens) @ self.kernel + self.bias


class FrozenEncoder(Learner[FrozenEncoderSettings]):
    """`frozen-encoder`, which needs no TensorFlow."""

    settings_type = FrozenEncoderSettings
    refit_cost = 0

    def __init__(self, corpus: Corpus, settings: FrozenEncoderSettings) -> None:
        super().__init__(corpus, settings)
        self._vectors = vectors_for(corpus, corpus.encoder_arrays(settings), settings)

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        self.facts["encoder"] = encoder_facts(self.corpus, trained_layers=0)
        return self._part(rows)

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part | None:
        return self._part(rows)

    def fold(self, rows: Examples, recorder: Recorder) -> Scorer:
        return Probe(self._vectors, rows)

    def _part(self, rows: Examples) -> Part:
        probe = Probe(self._vectors, rows)
        return self._vectors.with_classes(probe.kernel, probe.bias, self.settings.weight_bits)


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


def vectors_for(corpus: Corpus, arrays: Weights, settings: FrozenEncoderSettings) -> TextVectors:
    """Of the corpus's encoder with these arrays."""
    part = frozen_part(corpus.encoder, arrays, corpus.max_length, settings.weight_bits)
    return TextVectors(part, corpus.tokenizer)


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
