"""A Keras network as a model file, which is checked to answer as the network does."""

from functools import partial

import keras
import numpy as np

from clue_tf.config import Config
from clue_tf.errors import not_in_numpy
from clue_tf.methods.budget import within_budget
from clue_tf.methods.cluster_table import with_cluster_table
from clue_tf.methods.encoder_budget import clipped
from clue_tf.methods.rare_words import PublicWords, reordered, shareable
from clue_tf.methods.saving import saved_model
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.models.keras_family import KerasFamily
from clue_tf.models.network import Network
from clue_tf.models.specs import Spec
from clue_tf.preparation.corpus import Corpus
from clue_tf.runtime.classifier import Classifier, probabilities_of
from clue_tf.text.sequences import Floats
from clue_tf.text.vocabulary import FIRST_WORD, Vocabulary

# The gap allowed between the logarithms of their probabilities, as a share of those logarithms.
_TOLERANCE = {"float32": 0.01, "mixed_bfloat16": 0.2}
_WORDS_TO_NAME_CLUSTERS = 5000
_SMALL_AND_SENSITIVE = ("classes.kernel", "encoder.positions")
_TEXTS_COMPARED, _TOKENS_COMPARED = 8, 32


def saved_network(network: keras.Model, corpus: Corpus, config: Config) -> SavedModel:
    if not isinstance(network, Network):
        raise not_in_numpy("it is not one that build_model gives")
    saved = saved_model(corpus, config, *network.for_runtime())
    public = PublicWords(corpus.common_words, corpus.pretrained_words(config))
    axes = network.file_axes()
    # Before any word is hashed, the file must answer exactly as the network does.
    _compare(
        reordered(saved, public, axes),
        KerasFamily(saved.parts[0], saved, network),
        corpus,
        network.spec,
    )
    if "encoder.tokenizer" in saved.parts[0].weights:
        return _with_encoder(saved, corpus, config)
    if config.knows_unseen_words:
        saved = _with_unseen_words(saved, corpus, config)
    if config.has_cluster_table:
        return with_cluster_table(saved, public, config, corpus.confidence_bytes)
    if config.knows_unseen_words:
        # Such a word's vector would give its pieces away, and they serve as well as it does.
        saved = _without_words(saved, corpus.rare_words_of_pieces(config))
    if config.max_size:
        return within_budget(saved, partial(shareable, saved, public, axes), corpus, config)
    return shareable(saved, public, axes)


def _with_unseen_words(saved: SavedModel, corpus: Corpus, config: Config) -> SavedModel:
    words, vectors = corpus.all_vectors(config)
    unseen = vectors.matrix[len(corpus.vocabulary.words) :, : config.width]
    table = np.vstack([saved.parts[0].weights["words"], unseen])
    return saved.with_first_part(
        weights=saved.parts[0].weights | {"words": table}, vocabulary=Vocabulary(words)
    )


def _without_words(saved: SavedModel, unwanted: set[str]) -> SavedModel:
    words = [word for word in saved.vocabulary.words if word not in unwanted]
    table = saved.parts[0].weights["words"][np.r_[:FIRST_WORD, saved.vocabulary.ids_of(words)]]
    return saved.with_first_part(
        weights=saved.parts[0].weights | {"words": table}, vocabulary=Vocabulary(words)
    )


def _with_encoder(saved: SavedModel, corpus: Corpus, config: Config) -> SavedModel:
    """An encoder's weights have outliers, so each column is rounded within its own range."""
    encodings, weights = {"encoder.tokenizer": "zlib"}, dict(saved.parts[0].weights)
    for name, array in saved.parts[0].weights.items():
        if name.endswith("pointers"):
            encodings[name] = "bytes"
        elif config.weight_bits and name.endswith(("kernel", "positions", "table.own")):
            bits = max(config.weight_bits, 8 * (name in _SMALL_AND_SENSITIVE))
            encodings[name], weights[name] = f"columns{bits}", clipped(array, bits)
        elif config.weight_bits and name.endswith("scales"):
            encodings[name] = "linear16"
    words = Vocabulary(corpus.common_words[:_WORDS_TO_NAME_CLUSTERS])
    return saved.with_first_part(weights=weights, vocabulary=words, encodings=encodings)


def _compare(saved: SavedModel, network: KerasFamily, corpus: Corpus, spec: Spec) -> None:
    """The weights are not rounded yet, so any gap comes from other arithmetic."""
    tokens = corpus.holdout.tokens.take(slice(_TEXTS_COMPARED)).cut(_TOKENS_COMPARED)

    def logarithms(probabilities: Floats) -> Floats:
        return np.log(probabilities.clip(min=np.exp(-30)))

    theirs = logarithms(saved.task.probabilities(network(tokens)))
    try:
        ours = logarithms(probabilities_of(Classifier(saved), tokens))
    except (ValueError, LookupError) as error:
        raise not_in_numpy(f"its weights do not fit the usual layers ({error})") from error
    gap = np.abs(ours - theirs).max(axis=1) / np.maximum(-theirs.min(axis=1), 1)
    if not gap.mean() <= _TOLERANCE[spec.precision]:
        raise not_in_numpy("the file would answer differently, so a layer has been changed")
