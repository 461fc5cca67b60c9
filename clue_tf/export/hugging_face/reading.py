"""One text within the graph, in the forms that a model's parts read."""

from functools import cached_property

from clue_tf.export.hugging_face.ops import Value
from clue_tf.export.hugging_face.tokenizer import ExportedTokenizer
from clue_tf.export.hugging_face.words import Alphabet, Words
from clue_tf.text.tokenizer import Tokenizer


class Text:
    """`ids` are the exported tokenizer's, without padding and the special tokens at either end."""

    def __init__(self, ids: Value, exported: ExportedTokenizer, words: Tokenizer) -> None:
        self._ids, self._exported = ids, exported
        self._alphabet = Alphabet(exported.spellings, words)

    @property
    def pieces(self) -> Value:
        """As `PieceFeaturizer` numbers them."""
        return self._exported.encoder_ids(self._ids) + 1

    def words(self, most: int) -> Words:
        return Words(self._alphabet, self._characters, most)

    @cached_property
    def _characters(self) -> Value:
        return self._alphabet.text_of(self._ids)
