"""Chen and Gimpel's classifier: the last state of one recurrent layer."""

from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.runtime.batches import InBatches
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.recurrent import RECURRENT
from clue_tf.text.sequences import Floats, Integers


class CompactNetwork(InBatches):
    # Its vectors are short, so each step of its loop needs many texts to be worth the overhead.
    tokens_at_once = 1 << 16

    def __init__(self, part: Part, saved: SavedModel) -> None:
        super().__init__(part)
        self._layer = RECURRENT[part.architecture["encoder"]].named("encoder", part.weights)

    def _text_vectors(self, texts: Packed, vectors: Floats, rows: Integers) -> Floats:
        last_tokens = texts.mirror[texts.steps[0]]
        return self._layer(vectors, rows, texts.steps)[last_tokens]
