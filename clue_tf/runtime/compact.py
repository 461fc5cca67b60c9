"""Chen and Gimpel's classifier."""

from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.runtime.batches import InBatches
from clue_tf.runtime.encoders import RecurrentEncoder
from clue_tf.runtime.packing import Packed
from clue_tf.text.sequences import Floats


class CompactNetwork(InBatches):
    # Its tokens are small, and each step of its loop should serve many texts.
    tokens_at_once = 1 << 16

    def __init__(self, part: Part, saved: SavedModel) -> None:
        super().__init__(part, RecurrentEncoder(part.architecture["encoder"], part.weights))

    def _head(self, texts: Packed, states: Floats) -> tuple[Floats, list[Floats]]:
        return states[texts.mirror[texts.steps[0]]], []  # each text's last state
