"""A pretrained encoder's own word pieces."""

import json
from itertools import chain, pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clue_tf.text.featurizers import Featurizer, Inputs, WordIds
from clue_tf.text.piece_tokenizer import PieceTokenizer
from clue_tf.text.sequences import Floats, Integers, Sequences
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens
from clue_tf.text.windows import Windows

# No piece is nearly this long, so the rest of a huge text can be dropped before it is split.
_CHARACTERS_A_PIECE = 50
_CHARACTERS_OF_CONTEXT = 64  # before a word, which may change how it is split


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
        windows: Windows | None = None,
    ) -> None:
        """Make the featurizer of an encoder.

        Args:
            description: The bytes of its tokenizer.json.
            length: The most pieces that it reads of a text, counting the special tokens.
            prefix: What is put before every text.
            words: The tokenizer that cleans each text first.
            windows: How a long text is divided. By default it is one window.
        """
        self._json, self._length, self._prefix = description, length, prefix
        self._most_characters = _CHARACTERS_A_PIECE * length
        self._tokenizer = PieceTokenizer(description.tobytes(), length)
        self._cleaned = (words or Tokenizer()).cleaned
        self.size = self._tokenizer.size
        self.windows = windows or Windows(length)

    def __call__(self, tokens: Tokens) -> WordIds:
        """Each text's windows, end to end."""
        return WordIds({"pieces": self.windows.laid_out(self._whole(tokens))}, [])

    def _whole(self, tokens: Tokens) -> Sequences:
        ids = self._ids([self._cleaned(text)[: self._most_characters] for text in tokens.texts])
        lengths = np.fromiter(map(len, ids), np.intp, len(ids))
        pieces = Sequences.of(np.fromiter(chain.from_iterable(ids), np.int32) + 1, lengths)
        return pieces.never_empty()

    def openings(self, texts: list[str]) -> Integers:
        """A window (texts, pieces) that holds as much of each text as the shortest one has."""
        each = self._ids(texts)
        length = min(self.windows.size, *map(len, each))
        return np.array([ids[: length - 1] + ids[-1:] for ids in each]) + 1

    def cuts(self, texts: list[str]) -> list[bool]:
        """Whether each text has more pieces than are read."""
        most = self._most_characters
        cleaned = [*map(self._cleaned, texts)]
        # Without its special tokens a text is cut a little later, which shows whether it goes on.
        openings = [self._prefix + text[:most] for text in cleaned]
        pieces = self._tokenizer.of_texts(openings, special=False)
        room = self._length - len(self._tokenizer.of_texts([""])[0])
        return [
            len(ids) > room or len(text) > most for text, ids in zip(cleaned, pieces, strict=True)
        ]

    def of_words(self, words: list[str]) -> list[list[int]]:
        """Each word's pieces, leaving out the unknown piece."""
        pieces = self._tokenizer.of_words([*map(self._cleaned, words)])
        return [[piece + 1 for piece in word] for word in pieces]

    def with_digits(self) -> list[int]:
        """The encoder's own ids of the pieces that have a digit."""
        pieces = self._tokenizer.pieces()
        return [self._tokenizer.id_of(each) for each in pieces if any(map(str.isdigit, each))]

    def known(self, words: list[str]) -> list[bool]:
        """Whether each word is a single piece."""
        return [len(pieces) == 1 for pieces in self.of_words(words)]

    def averaging(self, text: str, spans: list[tuple[int, int]]) -> Floats:
        """The matrix (spans, pieces) that averages over the pieces of each span of a cleaned text.

        The library gives no offsets, so this counts the pieces that each span adds to the text.
        """
        total = len(self._ids([text[: self._most_characters]])[0])
        text, shift = self._prefix + text, len(self._prefix)
        bounds = [len(self._prefix.rstrip()), *(shift + end for _, end in spans[: self._length])]
        before, after = [], []
        for start, end in pairwise(bounds):
            earliest = max(start - _CHARACTERS_OF_CONTEXT, 0)
            context = max(text.rfind(" ", earliest, start), earliest)
            before.append(text[context:start])
            after.append(text[context:end])
        sizes = [*map(len, self._tokenizer.of_texts(before + after, special=False))]
        added = np.subtract(sizes[len(before) :], sizes[: len(before)])
        counts = np.cumsum([self._tokenizer.opening(self._prefix), *added])
        # The last piece is the closing special token, which belongs to no span.
        ends = np.minimum(np.maximum.accumulate(counts), total - 1)
        matrix = np.zeros((len(spans), total), np.float32)
        for row, start, end in zip(matrix, ends, ends[1:], strict=False):
            is_cut_off = total >= self._length and end == total - 1
            if end > start:
                row[start:end] = 1 / (end - start)
            elif not is_cut_off:  # the span adds no piece, so it shares the one before it
                row[end - 1 : end] = 1
        return matrix

    def export_inputs(self, tokens: Tokens) -> Inputs:
        pieces = self._whole(tokens)  # since an exported graph makes the windows itself
        padded = pieces.padded(np.arange(len(tokens)), int(pieces.lengths.max(initial=1)))
        return {"pieces": padded.astype(np.int32)}

    def export_facts(self) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        facts = {"network_length": self._length, "prefix": self._prefix}
        return facts, {"tokenizer.json": [self.standalone_tokenizer()]}

    def standalone_tokenizer(self) -> str:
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
