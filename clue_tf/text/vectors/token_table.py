"""Word vectors from a Hugging Face model's token table, read without PyTorch."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clue_tf.errors import ClueError
from clue_tf.text.hub_files import hub_file, read_tensors, revision_of
from clue_tf.text.piece_tokenizer import PieceTokenizer
from clue_tf.text.tokenizer import LINK, NUMBER
from clue_tf.text.vectors.word_vectors import WordVectors, narrowed
from clue_tf.text.vocabulary import CONTINUATION

# What BERT, ModernBERT, GPT-2, Llama, T5 and static embedding models call their token table.
_TABLE_NAME = re.compile(
    r"(.*\.)?(word_embeddings|tok_embeddings|wte|embed_tokens|shared|embedding)\.weight|embeddings"
)
_WORD_STARTS = "▁Ġ"
_SPOKEN = {LINK: "http", NUMBER: "number"}


def read_token_table(source: str, words: Sequence[str], width: int) -> WordVectors:
    """Give each word the mean of its pieces' vectors. `source` is a model id or a folder."""
    from scipy.sparse import csr_array

    try:
        pieces, table = split_into_pieces(source, words), _read_table(source)
        sizes = np.array([len(word) for word in pieces])
        ids = np.fromiter((piece for word in pieces for piece in word), np.int64)
        shares = np.repeat(1 / sizes.clip(min=1), sizes).astype(np.float32)
        means = csr_array((shares, ids, np.r_[0, sizes.cumsum()]), (len(words), len(table)))
        means.check_format()
    except ClueError:
        raise
    except Exception as error:  # safetensors raises plain Exception
        raise ClueError(f"Cannot read the token table of {source}: {error}.") from error
    found = sizes > 0
    matrix = narrowed(means @ table, found, width)
    return WordVectors(source, matrix, found, whole=sizes == 1, revision=revision_of(source))


def token_words(source: str) -> list[str]:
    """The model's tokens by id, which roughly follows their frequency, marked as WordPiece's."""
    tokens = _tokenizer(source).pieces()
    if not any(token[1:] and token[0] in _WORD_STARTS for token in tokens):
        return tokens
    return [token[1:] if token[0] in _WORD_STARTS else CONTINUATION + token for token in tokens]


def split_into_pieces(source: str, words: Sequence[str]) -> list[list[int]]:
    """Each word's piece ids. A cased model gets the spelling that takes the fewest pieces."""
    tokenizer = _tokenizer(source)
    pieces = tokenizer.of_words([_SPOKEN.get(word, word) for word in words])
    is_cased = any(piece != piece.lower() and piece[-1] not in "]>" for piece in tokenizer.pieces())
    broken = [place for place, word in enumerate(pieces) if is_cased and len(word) != 1]
    for spell in (str.capitalize, str.upper):
        others = tokenizer.of_words([spell(words[place]) for place in broken])
        for place, other in zip(broken, others, strict=True):
            if words[place].isalpha() and 0 < len(other) < (len(pieces[place]) or 99):
                pieces[place] = other
    for place, word in enumerate(words):
        if word.startswith(CONTINUATION):
            ids = map(tokenizer.id_of, (word, word.removeprefix(CONTINUATION)))
            pieces[place] = [id_ for id_ in ids if id_ is not None][:1]
    return pieces


def _tokenizer(source: str) -> PieceTokenizer:
    return PieceTokenizer(hub_file(source, "tokenizer.json").read_bytes())


def _read_table(source: str) -> NDArray[np.float32]:
    def wanted(name: str) -> object:
        return _TABLE_NAME.fullmatch(name) or name in ("mapping", "weights")

    tensors = read_tensors(source, wanted, "--vectors")
    if not (names := [*filter(_TABLE_NAME.fullmatch, tensors)]):
        raise ValueError("it has no tensor with the name of a token table")
    # Model2Vec's tokens may share rows, and each may have a weight.
    table = tensors[names[0]].astype(np.float32)[tensors.get("mapping", slice(None))]
    return table * tensors["weights"].astype(np.float32)[:, None] if "weights" in tensors else table
