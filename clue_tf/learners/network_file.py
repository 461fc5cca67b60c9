"""A Keras network as a part of a model file, which is checked to answer as the network does."""

from dataclasses import replace
from functools import cached_property, partial

import keras
import numpy as np

from clue_tf.encoders.frozen import rounded_by_column
from clue_tf.errors import not_in_numpy
from clue_tf.learners.clusters import cluster_names
from clue_tf.learners.learner import encodings_for
from clue_tf.learners.rare_words import PublicWords, reordered, shareable
from clue_tf.learners.word_budget import with_cluster_table, within_budget
from clue_tf.model_file.saved_model import Part
from clue_tf.models.clue import CluE
from clue_tf.models.keras_family import KerasFamily
from clue_tf.models.network import Network
from clue_tf.preparation.corpus import Corpus
from clue_tf.runtime.classifier import Classifier, probabilities_of
from clue_tf.settings import NetworkSettings
from clue_tf.text.sequences import Floats
from clue_tf.text.vectors import with_unseen_words
from clue_tf.text.vocabulary import FIRST_WORD, Vocabulary

# The gap allowed between the logarithms of their probabilities, as a share of those logarithms.
_TOLERANCE = {"float32": 0.01, "mixed_bfloat16": 0.2}
_TEXTS_COMPARED = 8
_TOKENS_COMPARED = 32
_WORDS_TO_NAME_CLUSTERS = 5000
_ROUNDING_ERROR = 1e-3


class NetworkFile:
    def __init__(self, corpus: Corpus, settings: NetworkSettings) -> None:
        self._corpus, self._settings = corpus, settings
        self._was_compared = False

    def part(self, network: keras.Model, *, is_interim: bool = False) -> Part:
        """Of the interim parts that are saved during training, only the first is checked."""
        if not isinstance(network, Network):
            raise not_in_numpy("it is not one that build_model gives")
        corpus, settings, axes = self._corpus, self._settings, network.file_axes()
        part = network.as_part(corpus.max_length)
        if isinstance(network, CluE) and network.autoencoder and not is_interim:
            names = {"cluster_names": cluster_names(network, corpus)}
            part = replace(part, architecture=part.architecture | names)
        encodings = encodings_for(part.weights, settings.weight_bits)
        part = replace(part, encodings=encodings, vocabulary=corpus.vocabulary)
        if not (is_interim and self._was_compared):
            self._compare(part, network)
            self._was_compared = True
        if not network.has_word_table:
            weights, encodings = rounded_by_column(part.weights, settings.weight_bits)
            words = Vocabulary(corpus.common_words[:_WORDS_TO_NAME_CLUSTERS])
            return replace(part, weights=weights, encodings=encodings, vocabulary=words)
        if settings.unseen_words:
            part = self._with_unseen_words(part)
        if settings.cluster_table:
            return with_cluster_table(part, self._public, corpus, settings)
        if settings.unseen_words:
            part = _without_words(part, self._rare_words_of_pieces)
        if settings.max_size:
            with_words = partial(shareable, part, self._public, axes)
            return within_budget(part, with_words, corpus, settings)
        return shareable(part, self._public, axes)

    @cached_property
    def _public(self) -> PublicWords:
        settings, pretrained = self._settings, list[str]()
        if settings.unseen_words:
            pretrained, _ = with_unseen_words(settings.vectors, [], settings.width, pieces=True)
        return PublicWords(self._corpus.common_words, pretrained)

    @cached_property
    def _rare_words_of_pieces(self) -> set[str]:
        """The rare words whose starting vector is the mean of pieces that the file has.

        Such a word's vector would give its pieces away, and they serve as well as it does.
        """
        words, vectors = self._corpus.all_vectors(self._settings)
        spelling = Vocabulary([*self._public.common, *self._public.pretrained])
        row_of = {word: row for row, word in enumerate(words)}
        row_of_id = np.array([row_of.get(word, 0) for word in spelling.by_id()])
        found = set()
        for word in self._corpus.vocabulary.words:
            if word not in spelling and (pieces := spelling.pieces(word)):
                mean = vectors.matrix[row_of_id[pieces]].mean(axis=0)
                if np.abs(mean - vectors.matrix[row_of[word]]).max() < _ROUNDING_ERROR:
                    found.add(word)
        return found

    def _with_unseen_words(self, part: Part) -> Part:
        words, vectors = self._corpus.all_vectors(self._settings)
        unseen = vectors.matrix[len(self._corpus.vocabulary.words) :, : self._settings.width]
        table = np.vstack([part.weights["words"], unseen])
        return replace(part, weights=part.weights | {"words": table}, vocabulary=Vocabulary(words))

    def _compare(self, part: Part, network: Network) -> None:
        """No weight is rounded and no word hashed yet, so any gap comes from other arithmetic."""
        corpus, name = self._corpus, self._settings.model
        tokens = corpus.holdout.tokens.take(slice(_TEXTS_COMPARED)).cut(_TOKENS_COMPARED)

        def logarithms(probabilities: Floats) -> Floats:
            return np.log(probabilities.clip(min=np.exp(-30)))

        in_keras = KerasFamily(part, corpus.saved(name, part), network)
        theirs = logarithms(corpus.task.probabilities(in_keras(tokens)))
        in_file = corpus.saved(name, reordered(part, self._public, network.file_axes()))
        in_file = in_file.in_float32()
        try:
            ours = logarithms(probabilities_of(Classifier(in_file), tokens))
        except (ValueError, LookupError) as error:
            raise not_in_numpy(f"its weights do not fit the usual layers ({error})") from error
        gap = np.abs(ours - theirs).max(axis=1) / np.maximum(-theirs.min(axis=1), 1)
        if not gap.mean() <= _TOLERANCE[network.spec.precision]:
            raise not_in_numpy("the file would answer differently, so a layer has been changed")


def _without_words(part: Part, unwanted: set[str]) -> Part:
    words = [word for word in part.vocabulary.words if word not in unwanted]
    table = part.weights["words"][np.r_[:FIRST_WORD, part.vocabulary.ids_of(words)]]
    return replace(part, weights=part.weights | {"words": table}, vocabulary=Vocabulary(words))
