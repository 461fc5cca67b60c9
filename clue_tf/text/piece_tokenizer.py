"""A tokenizer.json, run by the `tokenizers` library.

That library's interface changed with its version 1. Both are supported, since `transformers` still
requires an earlier version, and users install the two side by side.
"""

import json
from collections.abc import Sequence
from typing import Any

from clue_tf.errors import ClueError

_WORDS_AT_ONCE = 4096  # each word's encoding takes over a kilobyte


class PieceTokenizer:
    """Splits texts into pieces. A special token that a text spells out, such as [SEP], is text."""

    def __init__(self, description: bytes, length: int | None = None) -> None:
        try:
            import tokenizers
        except ImportError as error:
            raise ClueError(
                "This model has a pretrained encoder, which needs one more package to predict: "
                "pip install tokenizers"
            ) from error
        try:
            loaded: Any = tokenizers.Tokenizer.from_str(description.decode())
            if hasattr(loaded, "compile"):  # version 1
                loaded.padding = None
                loaded.truncation = tokenizers.Truncation(max_length=length) if length else None
                self._tokenizer, self._options = loaded.compile(), {"encode_special_tokens": True}
            else:
                loaded.no_padding()
                loaded.no_truncation()
                if length:
                    loaded.enable_truncation(length)
                loaded.encode_special_tokens = True
                self._tokenizer, self._options = loaded, {}
        except Exception as error:  # tokenizers raises plain Exception
            raise ValueError(f"its tokenizer cannot be read ({error})") from error
        # `get_vocab_size` counts some added tokens twice, such as ModernBERT's runs of spaces.
        self.size = max(self._tokenizer.get_vocab().values()) + 1
        self.id_of = self._tokenizer.token_to_id

    def pieces(self) -> list[str]:
        """All the pieces, in the order of their ids."""
        ids = self._tokenizer.get_vocab()
        return sorted(ids, key=ids.__getitem__)

    def of_texts(self, texts: list[str], *, special: bool = True) -> list[list[int]]:
        """Each text's ids. If `special`, the special tokens that open and close it are added."""
        found = self._tokenizer.encode_batch(texts, add_special_tokens=special, **self._options)
        return [each.ids for each in found]

    def opening(self, prefix: str) -> int:
        """How many pieces come before every text: a special token, and those of the `prefix`."""
        return max(len(self.of_texts([prefix.rstrip()])[0]) - 1, 0)

    def of_words(self, words: Sequence[str]) -> list[list[int]]:
        """Each word's own pieces, without the unknown piece or a bare mark for a word's start."""
        meaningless = set(map(self.id_of, ("[UNK]", "<unk>", " <unk>", "▁", "Ġ")))
        # The space makes byte-level tokenizers choose the pieces that start a word.
        spaced = [" " + word for word in words]
        return [
            [piece for piece in ids if piece not in meaningless]
            for start in range(0, len(spaced), _WORDS_AT_ONCE)
            for ids in self.of_texts(spaced[start : start + _WORDS_AT_ONCE], special=False)
        ]


def prepared_description(description: bytes, *, lowercases: bool) -> bytes:
    """A tokenizer.json under which no text can spell a special token.

    A Unigram model finds any piece of its vocabulary in a text, even `<s>`. It never sees a space,
    so a space before such a piece hides it.
    """
    content = json.loads(description)
    if content["model"].get("type") != "Unigram" and not lowercases:
        return description
    if lowercases:
        steps = [{"type": "Lowercase"}, *filter(None, [content.get("normalizer")])]
        content["normalizer"] = {"type": "Sequence", "normalizers": steps}
    if content["model"].get("type") == "Unigram":
        vocabulary = content["model"]["vocab"]
        for token in content.get("added_tokens", []):
            if token["special"] and token["id"] < len(vocabulary):
                token["content"] = vocabulary[token["id"]][0] = " " + token["content"]
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()
