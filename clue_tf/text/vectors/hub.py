"""Word vectors from a Hugging Face model's token table, read without PyTorch."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clue_tf.errors import ClueError
from clue_tf.text.tokenizer import LINK, NUMBER
from clue_tf.text.vectors.word_vectors import WordVectors, narrowed
from clue_tf.text.vocabulary import CONTINUATION

_WEIGHTS = "model.safetensors"
# What BERT, GPT-2, Llama, T5 and static embedding models call their token table.
_TABLE_NAME = re.compile(
    r"(.*\.)?(word_embeddings|wte|embed_tokens|shared|embedding)\.weight|embeddings"
)
_WORDS_AT_ONCE = 4096  # each word's encoding takes over a kilobyte
_WORD_STARTS = "▁Ġ"
_SPOKEN = {LINK: "http", NUMBER: "number"}


def is_model_id(source: str) -> bool:
    """Tell `owner/model` from the path of a vectors file that is not there."""
    looks_like_a_file = source.lower().endswith((".txt", ".vec", ".gz", ".bin", ".zip"))
    return bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source)) and not looks_like_a_file


def read_token_table(source: str, words: Sequence[str], width: int) -> WordVectors:
    """Give each word the mean of its pieces' vectors. `source` is a model id or a folder."""
    from scipy.sparse import csr_array

    tokenizer_file, weights_file = (
        hub_file(source, "tokenizer.json"),
        hub_file(source, _WEIGHTS),
    )
    try:
        pieces = split_into_pieces(tokenizer_file, words)
        table = _read_table(weights_file)
        sizes = np.array([len(word) for word in pieces])
        ids = np.fromiter((piece for word in pieces for piece in word), np.int64)
        shares = np.repeat(1 / sizes.clip(min=1), sizes).astype(np.float32)
        means = csr_array((shares, ids, np.r_[0, sizes.cumsum()]), (len(words), len(table)))
        means.check_format()
    except Exception as error:  # tokenizers and safetensors raise plain Exception
        raise ClueError(f"Cannot read the token table of {source}: {error}.") from error
    found = sizes > 0
    return WordVectors(source, narrowed(means @ table, found, width), found, whole=sizes == 1)


def token_words(source: str) -> list[str]:
    """The model's tokens by id, which roughly follows their frequency, marked as WordPiece's."""
    from tokenizers import Tokenizer

    ids = Tokenizer.from_file(hub_file(source, "tokenizer.json")).compile().get_vocab()
    tokens = sorted(ids, key=ids.__getitem__)
    if not any(token[1:] and token[0] in _WORD_STARTS for token in tokens):
        return tokens
    return [token[1:] if token[0] in _WORD_STARTS else CONTINUATION + token for token in tokens]


def hub_file(source: str, name: str, flag: str = "--vectors") -> Path:
    """A file of a model, from its folder, the cache or Hugging Face."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise ClueError(f"{folder} has no {name}, which {flag} needs.")
        return folder / name

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(source, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(source, name))
    except Exception as error:  # the hub passes on its HTTP client's errors, which share no base
        reason = str(error).strip().split("\n")[0].rstrip(".")
        raise ClueError(
            f"Could not get {name} of {source} from Hugging Face ({reason}). To supply it by "
            f"hand, put config.json, tokenizer.json and {_WEIGHTS} in a folder and pass {flag} "
            "FOLDER."
        ) from error


def split_into_pieces(path: Path, words: Sequence[str]) -> list[list[int]]:
    """Return each word's piece ids, without the model's unknown token and word-start mark."""
    from tokenizers import Tokenizer

    description = Tokenizer.from_file(path)
    description.padding = description.truncation = None
    tokenizer = description.compile()
    meaningless = {tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>", "▁", "Ġ")}
    meaningless |= {id_ for id_, token in tokenizer.added_tokens.items() if token.special}
    # The space makes byte-level tokenizers choose the pieces that start a word.
    spaced = [" " + _SPOKEN.get(word, word) for word in words]
    pieces = [
        [piece for piece in encoding.ids if piece not in meaningless]
        for start in range(0, len(spaced), _WORDS_AT_ONCE)
        for encoding in tokenizer.encode_batch(
            spaced[start : start + _WORDS_AT_ONCE], add_special_tokens=False
        )
    ]
    for place, word in enumerate(words):
        if word.startswith(CONTINUATION):
            ids = map(tokenizer.token_to_id, (word, word.removeprefix(CONTINUATION)))
            pieces[place] = [id_ for id_ in ids if id_ is not None][:1]
    return pieces


def _read_table(path: Path) -> NDArray[np.float32]:
    import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
    from safetensors import safe_open

    with safe_open(path, framework="numpy") as weights:
        names = [name for name in weights.keys() if _TABLE_NAME.fullmatch(name)]  # noqa: SIM118
        if not names:
            raise ValueError(f"{_WEIGHTS} has no tensor with the name of a token table")
        return weights.get_tensor(names[0]).astype(np.float32)
