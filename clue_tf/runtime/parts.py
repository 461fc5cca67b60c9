"""The kinds of part that a model file can hold, and the sum of a model's parts.

A new kind is a subclass of `Scorer` and an entry in `PART_KINDS`.
"""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.model_file.container import TooNewError
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.startup import start_tensorflow
from clue_tf.text.featurizers import Featurizer
from clue_tf.text.sequences import Floats
from clue_tf.text.tokens import Tokens


class PartKind(NamedTuple):
    """Code is named as "module:attribute", so that it is imported only when it is needed."""

    scorer: str  # a `Scorer`, whose constructor takes the `Part` and its `SavedModel`
    # A function of the part, its model and the Keras inputs, which builds the part's scores from
    # stock Keras layers. A kind that has none cannot be exported.
    export: str | None = None
    # A function of the part, its model and an `export.hugging_face.reading.Text`, which adds the
    # part's scores to the graph of the `transformers` format.
    graph: str | None = None
    uses_tensorflow: bool = False


_KERAS, _GRAPH = "clue_tf.export.", "clue_tf.export.hugging_face."


def _of_ngrams(scorer: str) -> PartKind:
    exports = _KERAS + "portable:ngram_scores", _GRAPH + "ngrams:scores"
    return PartKind(f"clue_tf.runtime.ngrams:{scorer}", *exports)


def _with_encoder(scorer: str, scores: str) -> PartKind:
    exports = f"{_KERAS}transformer:{scores}", f"{_GRAPH}encoder:{scores}"
    return PartKind(f"clue_tf.runtime.pretrained:{scorer}", *exports)


PART_KINDS = {
    "clue": PartKind(
        "clue_tf.runtime.clue:ClueNetwork", _KERAS + "portable:clue_scores", _GRAPH + "clue:scores"
    ),
    "compact": PartKind(
        "clue_tf.runtime.compact:CompactNetwork", _KERAS + "portable:compact_scores"
    ),
    "frozen": _with_encoder("MeanOfStates", "frozen_scores"),
    "aligned": _with_encoder("AlignedMean", "frozen_scores"),
    "pretrained": _with_encoder("PretrainedClue", "pretrained_scores"),
    "linear": _of_ngrams("LinearPath"),
    "ngrams": _of_ngrams("NgramSum"),
    "pruned": _of_ngrams("PrunedSum"),
    "tfidf": _of_ngrams("TfIdfLinear"),
    "features": PartKind("clue_tf.runtime.features:FeatureColumns"),
    "keras": PartKind("clue_tf.models.keras_family:KerasFamily", uses_tensorflow=True),
    "seen-texts": PartKind("clue_tf.runtime.seen_texts:SeenTexts"),
}


class Scorer:
    """Computes a part's scores. A subclass needs `__call__`, and `featurizers` or `known`."""

    featurizers: Sequence[Featurizer] = ()
    reads_new_texts = True
    reads_spelling = False  # whether it reads `Tokens.texts`, the texts as they were written

    def __call__(self, tokens: Tokens) -> Floats:
        """The scores as (texts, labels), from which the task makes probabilities."""
        raise NotImplementedError

    def known(self, words: list[str]) -> list[bool]:
        """Whether the part has learned anything about each word."""
        return self.featurizers[0].known(words)

    def vectors(self, tokens: Tokens) -> Floats:
        """Each text's vector before the last layer, or its scores if there is only one layer."""
        return self(tokens)

    def embeddings(self, tokens: Tokens) -> Floats:
        """Each text's vector of unit length, as `Classifier.embed` describes it."""
        vectors = self.vectors(tokens)
        vectors[~vectors.any(axis=1)] = 1  # a vector of zeros has no direction to keep
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def use_cache(self) -> None:
        """From now on, keep whatever is slow to compute of a text in the cache on disk."""

    def alignments(self, text: Tokens) -> Floats | None:
        """One text's alignments as (layers, clusters, tokens), if the part has CluE's layers."""
        return None

    def clusters(self, words: list[str]) -> list[int | None] | None:
        """Each word's cluster, if words share vectors."""
        return None

    def word_vectors(self, words: list[str]) -> Floats:
        """The words' vectors, in the space where CluE's centroids start."""
        raise NotImplementedError


def scorer_of(part: Part, saved: SavedModel) -> Scorer:
    """The code that runs one part of `saved`, without the part's factor."""
    if part.kind not in PART_KINDS:
        raise TooNewError(f"the architecture {part.kind!r}")
    kind = PART_KINDS[part.kind]
    try:
        if kind.uses_tensorflow:
            start_tensorflow()
        return resolve_name(kind.scorer)(part, saved)
    except ImportError as error:
        raise ClueError(f"A {saved.model} model needs {error.name} to predict.") from error


class SumOfParts(Scorer):
    """A whole model. Its vectors, alignments and clusters are those of its first part."""

    def __init__(self, saved: SavedModel) -> None:
        self._parts = saved.parts
        self.scorers = [scorer_of(part, saved) for part in saved.parts]
        self.featurizers = [each for scorer in self.scorers for each in scorer.featurizers]
        self.reads_new_texts = all(scorer.reads_new_texts for scorer in self.scorers)
        self.reads_spelling = any(scorer.reads_spelling for scorer in self.scorers)

    def __call__(self, tokens: Tokens) -> Floats:
        terms = [
            part.factor * scorer(tokens.cut(part.max_length))
            for part, scorer in zip(self._parts, self.scorers, strict=True)
        ]
        return sum(terms[1:], terms[0])

    def known(self, words: list[str]) -> list[bool]:
        """An encoder may lack the emoji, or a whole script, that a linear part has learned."""
        return np.any([scorer.known(words) for scorer in self.scorers], axis=0).tolist()

    def vectors(self, tokens: Tokens) -> Floats:
        return self.scorers[0].vectors(tokens.cut(self._parts[0].max_length))

    def embeddings(self, tokens: Tokens) -> Floats:
        """A pretrained encoder's, if one of the parts has one."""
        place = next((n for n, scorer in enumerate(self.scorers) if scorer.reads_spelling), 0)
        return self.scorers[place].embeddings(tokens.cut(self._parts[place].max_length))

    def use_cache(self) -> None:
        for scorer in self.scorers:
            scorer.use_cache()

    def alignments(self, text: Tokens) -> Floats | None:
        return self.scorers[0].alignments(text)

    def clusters(self, words: list[str]) -> list[int | None] | None:
        return self.scorers[0].clusters(words)

    def word_vectors(self, words: list[str]) -> Floats:
        return self.scorers[0].word_vectors(words)
