"""A pretrained encoder's own word pieces."""

import json
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clue_tf.text.featurizers import Featurizer, Inputs, WordIds
from clue_tf.text.piece_tokenizer import PieceTokenizer
from clue_tf.text.sequences import Floats, Sequences
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens

_CHARACTERS_A_PIECE = 50  # far more than any has, so that a huge text need not be split in full


class PieceFeaturizer(Featurizer):
    """Reads texts as they were written. Its ids are the encoder's plus 1, so that 0 is padding."""

    descriptions: ClassVar = {
        "pieces": "int32 (texts, pieces), padded with 0. One more than each id that tokenizer.json "
        "gives for the prefix and the cleaned text. That file adds the marks around a text, cuts "
        "it at network_length and pads nothing. clue_tf's docs/reference/export.md has the steps."
    }

    def __init__(
        self,
        description: NDArray[np.uint8],
        length: int,
        prefix: str = "",
        words: Tokenizer | None = None,
    ) -> None:
        """`description` holds the bytes of a tokenizer.json, and `words` cleans the texts."""
        self._json, self._length, self._prefix = description, length, prefix
        self._tokenizer = PieceTokenizer(description.tobytes(), length)
        self.size, self._cleaned = self._tokenizer.size, (words or Tokenizer()).cleaned

    def __call__(self, tokens: Tokens) -> WordIds:
        most = _CHARACTERS_A_PIECE * self._length
        ids = self._ids([self._cleaned(text)[:most] for text in tokens.texts])
        lengths = np.fromiter(map(len, ids), np.intp, len(ids))
        pieces = Sequences.of(np.fromiter(chain.from_iterable(ids), np.int32) + 1, lengths)
        return WordIds({"pieces": pieces.never_empty()}, [])

    def cuts(self, texts: list[str]) -> list[bool]:
        """Whether each text has more pieces than are read."""
        most = _CHARACTERS_A_PIECE * self._length
        cleaned = [*map(self._cleaned, texts)]
        # Without the marks around it, a text is cut a little later, which shows that it goes on.
        openings = [self._prefix + text[:most] for text in cleaned]
        pieces = self._tokenizer.of_texts(openings, with_marks=False)
        room = self._length - len(self._tokenizer.of_texts([""])[0])
        return [
            len(ids) > room or len(text) > most for text, ids in zip(cleaned, pieces, strict=True)
        ]

    def of_words(self, words: list[str]) -> list[list[int]]:
        pieces = self._tokenizer.of_words([*map(self._cleaned, words)])
        return [[piece + 1 for piece in word] for word in pieces]

    def with_digits(self) -> list[int]:
        """The encoder's own ids of the pieces that have a digit."""
        pieces = self._tokenizer.pieces()
        return [self._tokenizer.id_of(each) for each in pieces if any(map(str.isdigit, each))]

    def known(self, words: list[str]) -> list[bool]:
        return [len(pieces) == 1 for pieces in self.of_words(words)]

    def averaging(self, text: str, spans: list[tuple[int, int]]) -> Floats:
        """(spans, pieces): the mean over the pieces of each span of a `cleaned` text.

        The library gives no offsets, so the pieces are counted in each beginning of the text.
        """
        read = [end for _, end in spans[: self._length]]
        counts = [*map(len, self._ids([text[:end] for end in [0, *read]] + [text]))]
        ends = np.minimum(np.maximum.accumulate(counts[:-1]), counts[-1]) - 1  # before [SEP]
        matrix = np.zeros((len(spans), counts[-1]), np.float32)
        for row, start, end in zip(matrix, ends, ends[1:], strict=False):
            if end > start or counts[-1] < self._length or end < counts[-1] - 1:
                row[min(start, end - 1) : end] = 1 / max(end - start, 1)  # words may share a piece
        return matrix

    def export_inputs(self, tokens: Tokens) -> Inputs:
        pieces = self(tokens).inputs["pieces"]
        padded = pieces.padded(np.arange(len(tokens)), int(pieces.lengths.max(initial=1)))
        return {"pieces": padded.astype(np.int32)}

    def export_facts(self) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        facts = {"network_length": self._length, "prefix": self._prefix}
        return facts, {"tokenizer.json": [self._standalone_tokenizer()]}

    def _standalone_tokenizer(self) -> str:
        """A tokenizer.json that splits texts as this class does, with no option to be set.

        An encoder's own file often pads and cuts every text to a length that is not the model's.
        """
        description = json.loads(self._json.tobytes())
        description["padding"] = None
        description["truncation"] = {
            "max_length": self._length,
            "direction": "Right",
            "strategy": "LongestFirst",
            "stride": 0,
        }
        # A special token is looked for in texts only if it is listed here, and a typed [SEP] must
        # stay text. One that the vocabulary lacks stays listed, since later ids depend on it.
        size = len(description["model"]["vocab"])
        description["added_tokens"] = [
            token
            for token in description.get("added_tokens", [])
            if not token["special"] or token["id"] >= size
        ]
        return json.dumps(description, ensure_ascii=False)

    def _ids(self, texts: list[str]) -> list[list[int]]:
        return self._tokenizer.of_texts([self._prefix + text for text in texts])
