"""The linear path that fills what a network leaves of `max_size`."""

from clue_tf.config import Config
from clue_tf.linear.sparse import SparseBudget
from clue_tf.methods.budget import MANIFEST_SLACK
from clue_tf.methods.linear_path import BUDGET_BITS, PathFitter, character_path, path_length
from clue_tf.methods.sparse_weights import SparseWeights
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder

_ENOUGH_FOR_CHARACTERS = 2**21


def budget_path(
    network: SavedModel, corpus: Corpus, config: Config, recorder: Recorder
) -> PathFitter:
    assert config.max_size
    classes = len(corpus.labels)
    # The path's bias, and its arrays' and factors' entries in the manifest.
    reserved = 4 * classes + 4 * MANIFEST_SLACK + corpus.confidence_bytes
    room = config.max_size - network.size() - reserved
    if config.vectors == "none" and room >= _ENOUGH_FOR_CHARACTERS:
        return lambda examples: character_path(examples, corpus, config, room)
    weights = SparseWeights(corpus, config, recorder, path_length(corpus))

    def fit(examples: Examples) -> Weights:
        arrays, _ = weights.fit(examples, SparseBudget(room, classes, BUDGET_BITS))
        return arrays

    return fit
