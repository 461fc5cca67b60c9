"""A random encoder in Hugging Face's layout, and its arithmetic written out plainly."""

import json
import string

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.encoders.frozen import rounded_by_column
from clue_tf.model_file.saved_model import Part
from clue_tf.runtime.transformer import TransformerEncoder
from clue_tf.text.tokenizer import Tokenizer
from tests.helpers import FILLERS, TOPICS, tokens_of

WIDTH, HEADS, DEPTH, POSITIONS = 12, 3, 2, 26
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *FILLERS, *(w for ws in TOPICS.values() for w in ws)]
PIECES += [*string.ascii_lowercase[1:], *(f"##{c}" for c in string.ascii_lowercase), *",.[]"]


def write_encoder(folder, model_type="bert", width=WIDTH, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    settings = {"model_type": model_type, "pad_token_id": 1, "layer_norm_eps": 1e-7} | settings
    settings |= {"num_hidden_layers": DEPTH, "num_attention_heads": HEADS}
    (folder / "config.json").write_text(json.dumps(settings))
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")

    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 100, "vocab": {p: n for n, p in enumerate(PIECES)}}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": 3, "content": "[SEP]", "special": True} | flags],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": model,
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    rng, tensors = np.random.default_rng(0), {}
    spread_of_kernels = 0.2 * (WIDTH / width) ** 0.5
    tables = {"word": (len(PIECES), 1), "position": (POSITIONS, 0.2), "token_type": (2, 0.2)}
    for name, (rows, spread) in tables.items():
        tensors[f"embeddings.{name}_embeddings.weight"] = rng.normal(0, spread, (rows, width))
    shapes = {f"attention.self.{name}": (width, width) for name in ("query", "key", "value")}
    shapes |= {"attention.output.dense": (width, width), "attention.output.LayerNorm": (width,)}
    shapes |= {"intermediate.dense": (20, width), "output.dense": (width, 20)}
    shapes |= {"output.LayerNorm": (width,)}
    named = {f"encoder.layer.{n}.{name}": s for n in range(DEPTH) for name, s in shapes.items()}
    for name, shape in (named | {"embeddings.LayerNorm": (width,)}).items():
        mean, spread = (1, 0.2) if len(shape) == 1 else (0, spread_of_kernels)
        tensors[f"{name}.weight"] = rng.normal(mean, spread, shape)
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])
    prefix = "" if model_type == "bert" else "roberta."
    tensors = {prefix + name: array.astype(np.float32) for name, array in tensors.items()}
    save_file(tensors, folder / "model.safetensors")
    return folder


def write_topical_encoder(folder):
    """Like a real one, it gives alike vectors to the words of a topic, and to the topic's name."""
    file = write_encoder(folder, width=48) / "model.safetensors"
    tensors, rng = load_file(file), np.random.default_rng(1)
    for name, words in TOPICS.items():
        rows = [PIECES.index(piece) for piece in (*words, name[0])]  # a name's first piece
        tensors["embeddings.word_embeddings.weight"][rows] += rng.normal(0, 3, 48)
    save_file(tensors, file)
    return folder


class Running:
    """An encoder as a model file would run it. With `bits`, a wide one runs in int8."""

    def __init__(self, source, max_length=4096, bits=None, exact_table=True):
        checkpoint = PretrainedEncoder.read(str(source))
        weights, encodings = rounded_by_column(
            checkpoint.arrays(max_length, exact=exact_table), bits
        )
        self.part = Part("frozen", checkpoint.facts_for(max_length), weights, max_length, encodings)
        self.featurizer = checkpoint.featurizer(max_length, Tokenizer())
        self.encoder = TransformerEncoder(self.part, self.featurizer)

    def pieces(self, texts):
        return self.featurizer(tokens_of(texts)).inputs["pieces"]

    def vectors(self, texts):
        return self.encoder.vectors(self.pieces(texts))


def states(folder, ids, first_position=0):
    """One text's last hidden states, as in Devlin et al."""
    found = load_file(folder / "model.safetensors")
    tensors = {name.removeprefix("roberta."): array.astype(float) for name, array in found.items()}

    def dense(name, x):
        return x @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-7)
        return x * tensors[f"{name}.LayerNorm.weight"] + tensors[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": first_position + np.arange(len(ids)), "token_type": 0}
    x = norm("embeddings", sum(tensors[f"embeddings.{n}_embeddings.weight"][rows[n]] for n in rows))
    for layer in (f"encoder.layer.{n}" for n in range(DEPTH)):
        parts = (dense(f"{layer}.attention.self.{name}", x) for name in ("query", "key", "value"))
        heads = zip(*(np.split(part, HEADS, axis=1) for part in parts), strict=True)
        attended = [softmax(q @ k.T / np.sqrt(WIDTH / HEADS), axis=1) @ v for q, k, v in heads]
        merged = dense(f"{layer}.attention.output.dense", np.hstack(attended))
        x = norm(f"{layer}.attention.output", x + merged)
        wide = dense(f"{layer}.intermediate.dense", x)
        wide *= (1 + erf(wide / np.sqrt(2))) / 2
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", wide))
    return x
