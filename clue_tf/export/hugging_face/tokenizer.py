"""The exported tokenizer.json, and what the graph must know about its ids."""

import html
import json
import unicodedata
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from clue_tf.export.hugging_face import ops
from clue_tf.export.hugging_face.ops import Value
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.tokenizer import OPTIONAL_MARK, Tokenizer

UNKNOWN_CHARACTER = "\ufffd"
_CODE_POINTS = 0x20000  # the planes after these hold only rare ideographs
_SPACE_PIECE = "\ue000"  # a private character, which BERT's normalizer removes from a text
# A tokenizer.json can only replace strings one by one, so it knows the entities that are common.
_ENTITIES = (
    *("&lt;", "&gt;", "&quot;", "&apos;", "&nbsp;", "&lsquo;", "&rsquo;", "&ldquo;", "&rdquo;"),
    *("&ndash;", "&mdash;", "&hellip;", "&#34;", "&#36;", "&#39;", "&#039;", "&#x27;", "&#8217;"),
    "&amp;",
)

Description = dict[str, Any]  # the content of a tokenizer.json
Known = Callable[[list[str]], list[bool]]  # whether the model has learned about each word


class ExportedTokenizer:
    """An encoder's own tokenizer, which also cleans a text as clue_tf does.

    Attributes:
        description: The content of tokenizer.json.
        spellings: For each id, the characters of the text that it stands for.
        padding: A piece to pad with. The graph goes by the attention mask, so any will do.
    """

    def __init__(self, description: Description, words: Tokenizer, length: int) -> None:
        steps = [*_cleaning(words), *filter(None, [description.get("normalizer")])]
        self.description = description
        self.description.setdefault("decoder", None)  # Transformers.js wants that key
        self.description["normalizer"] = {"type": "Sequence", "normalizers": steps}
        self.description["truncation"] = description["truncation"] | {"max_length": length}
        pieces = self._pieces()
        self.padding = next((each for each in pieces if "pad" in each.lower()[:6]), pieces[0])
        self.spellings = [*map(self._spelling, pieces)]

    def encoder_ids(self, ids: Value) -> Value:
        """The ids that the encoder's own tokenizer would have given."""
        return ids

    def _spelling(self, piece: str) -> str:
        if piece.strip() in ("<unk>", "[UNK]"):
            return UNKNOWN_CHARACTER
        if (self.description["decoder"] or {}).get("type") == "ByteLevel":
            return bytes(_BYTE_OF.get(each, ord(" ")) for each in piece).decode(errors="ignore")
        return piece.replace("▁", " ")

    def _pieces(self) -> list[str]:
        vocabulary = self.description["model"]["vocab"]
        if isinstance(vocabulary, list):  # a Unigram model lists each piece with its score
            piece_of = {number: piece for number, (piece, _) in enumerate(vocabulary)}
        else:
            piece_of = {number: piece for piece, number in vocabulary.items()}
        piece_of |= {each["id"]: each["content"] for each in self.description["added_tokens"]}
        return [piece_of.get(number, "") for number in range(max(piece_of) + 1)]


class ExportedWordPiece(ExportedTokenizer):
    """BERT's tokenizer drops the spaces, and turns a word with any unknown character into [UNK].

    The model's other parts need both. So this one has a piece for a space, and pieces for the
    characters that those parts know. The graph takes them out again for the encoder.
    """

    def __init__(
        self, description: Description, words: Tokenizer, length: int, known: Known
    ) -> None:
        vocabulary = description["model"]["vocab"]
        self._mark = description["model"]["continuing_subword_prefix"]
        self._unknown = vocabulary[description["model"]["unk_token"]]
        characters = _every_character()
        # Links and numbers are found by their characters, so all of ASCII is needed too.
        needed = sorted({*compress(characters, known(characters)), *map(chr, range(33, 127))})
        forms = (form for each in needed for form in (each, self._mark + each))
        added = [_SPACE_PIECE, *(form for form in forms if form not in vocabulary)]
        own_ids = [*vocabulary.values(), *(each["id"] for each in description["added_tokens"])]
        self._space = max(own_ids) + 1
        vocabulary |= {piece: number for number, piece in enumerate(added, self._space)}
        super().__init__(description, words, length)
        self.description["normalizer"]["normalizers"].append(_replace(" ", f" {_SPACE_PIECE} "))

    def encoder_ids(self, ids: Value) -> Value:
        continues = np.array([piece.startswith(self._mark) for piece in self._pieces()])
        is_within_word = ops.take(continues, ids)
        word = ops.maximum(ops.cumsum(~is_within_word) - 1, 0)
        is_unknown = ops.bincount(word, (ids > self._space).astype(ops.FLOAT))[word] > 0
        is_dropped = ids.equals(self._space) | (is_unknown & is_within_word)
        return ops.where(is_unknown, self._unknown, ids)[~is_dropped]

    def _spelling(self, piece: str) -> str:
        return " " if piece == _SPACE_PIECE else super()._spelling(piece.removeprefix(self._mark))


def exported_tokenizer(
    encoder: PieceFeaturizer | None, words: Tokenizer, length: int, known: Known
) -> ExportedTokenizer:
    """A tokenizer that gives at most `length` ids. Without an encoder, each is one character."""
    description = json.loads(encoder.standalone_tokenizer()) if encoder else _of_characters()
    if "max_input_chars_per_word" in description["model"]:  # an old file names no type
        description["model"]["type"] = "WordPiece"
        return ExportedWordPiece(description, words, length, known)
    return ExportedTokenizer(description, words, length)


def _of_characters() -> Description:
    pieces = ["<pad>", "<unk>", "<s>", "</s>", *_every_character()]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    return {
        "version": "1.0",
        "truncation": {"direction": "Right", "strategy": "LongestFirst", "stride": 0},
        "padding": None,
        "added_tokens": [],
        "normalizer": {"type": "NFKC"},
        "pre_tokenizer": None,
        "model": {"type": "BPE", "unk_token": "<unk>", "vocab": vocabulary, "merges": []},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 2], "sep": ["</s>", 3]},
    }


def _cleaning(words: Tokenizer) -> Sequence[Description]:
    """`Tokenizer.cleaned`, as normalizers."""
    steps = [_replace(entity, html.unescape(entity)) for entity in _ENTITIES]
    steps.append(_replace("<br ?/?>", " ", kind="Regex"))
    if words.version > 1:
        steps.append(_replace(OPTIONAL_MARK, "", kind="Regex"))
    steps.append(_replace(r"\s+", " ", kind="Regex"))
    return [*steps, {"type": "Strip", "strip_left": True, "strip_right": True}]


def _replace(pattern: str, content: str, kind: str = "String") -> Description:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def _every_character() -> list[str]:
    """Those that are assigned, other than control characters."""
    characters = map(chr, range(_CODE_POINTS))
    return [x for x in characters if unicodedata.category(x) not in ("Cc", "Cn", "Co", "Cs")]


def _bytes_of_characters() -> dict[str, int]:
    """GPT-2 writes a printable byte as itself, and the others as the characters from U+0100 on."""
    printable = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(x): x for x in printable} | {chr(256 + n): x for n, x in enumerate(others)}


_BYTE_OF = _bytes_of_characters()
