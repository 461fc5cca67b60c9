"""Keeping a pretrained encoder within `max_size`, by fewer bits, longer slices and fewer layers."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from clue_tf.config import Config
from clue_tf.encoders.table import coded_bytes, usual_slice
from clue_tf.methods.budget import too_small
from clue_tf.preparation.corpus import Corpus
from clue_tf.text.sequences import Floats

_PATH_SHARE = 0.03  # the least that the linear path gets
_WORDS_AND_MANIFEST = 8 * 5000 + 4096
# CluE's alignment grows with its clusters, and adds little accuracy to an encoder.
_FEW_CLUSTERS = 4
_MOST_OWN_PIECES = 3000


def encoder_shape(corpus: Corpus, config: Config) -> dict[str, Any]:
    """The settings of the largest encoder that fits. Those that the user has given stay."""
    assert config.max_size
    tokenizer, sizes = len(zlib.compress(corpus.checkpoint.tokenizer.tobytes())), []
    for shape in _shapes(corpus, config):
        shape = {key: value for key, value in shape.items() if key not in corpus.settings}
        stored = tokenizer + _bytes(corpus, config.changed(**shape))
        sizes.append(int(stored / (1 - _PATH_SHARE)) + 1)
        if sizes[-1] <= config.max_size:
            return shape
    raise too_small(config, min(sizes))


def _shapes(corpus: Corpus, config: Config) -> Iterator[dict[str, Any]]:
    """In the order of what they cost in accuracy. Under 4 bits, dropping layers costs less."""
    depth, width = corpus.checkpoint.facts["depth"], corpus.checkpoint.width
    half = -(-depth // 2)
    ladder = [(depth, bits, 4) for bits in (8, 6, 5, 4)]
    ladder += [(depth, 4, 8), (depth, 4, 16)]
    ladder += [(layers, 4, 8) for layers in range(depth - 1, half - 1, -1)]
    ladder += [(layers, 4, 16) for layers in range(half, 0, -1)]
    yield {}
    for layers, bits, size in ladder:
        yield {
            "encoder_layers": layers,
            "weight_bits": bits,
            "table_slice": max(each for each in range(1, size + 1) if width % each == 0),
            # Long slices blur the pieces, which matters most for those that the texts use.
            "own_pieces": min(len(corpus.frequent_pieces), _MOST_OWN_PIECES) * (size > 4),
            "num_clusters": min(config.num_clusters or 1, _FEW_CLUSTERS),
        }


def _bytes(corpus: Corpus, config: Config) -> int:
    """At most what the network takes, without its tokenizer."""
    checkpoint = corpus.checkpoint.reduced(config.encoder_layers, config.table_slice)
    bits, width, classes = config.weight_bits or 32, checkpoint.width, len(corpus.labels)

    def matrix(rows: int, columns: int, bits: int = bits) -> int:
        return rows * columns * bits // 8 + 8 * columns + 32

    def stored(name: str, array: Floats) -> int:
        if name.endswith("positions"):
            return matrix(checkpoint.length(corpus.max_length), width, max(bits, 8))
        return matrix(*array.shape) if name.endswith("kernel") else array.nbytes + 16

    table = checkpoint.table.nbytes
    if config.weight_bits:
        table = coded_bytes(checkpoint.table, config.table_slice or usual_slice(checkpoint.table))
    if own := config.own_pieces:
        table += matrix(own, width) + matrix(len(checkpoint.table), 1, own.bit_length())
    clusters = config.num_clusters or 0
    a_layer = matrix(
        (clusters + {"dot": 0, "general": 1, "concat": 2}[config.score]) * width, width
    )
    head = config.num_layers * (a_layer + 24 * width) + matrix(width, width)
    head += matrix(2 * width, classes, max(bits, 8)) + 4 * width * (clusters + 3)
    labels = sum(len(label.encode()) + 8 for label in corpus.labels)
    words = min(_WORDS_AND_MANIFEST, 4096 + len(" ".join(corpus.vocabulary.words).encode()))
    encoder = sum(stored(name, array) for name, array in checkpoint.weights.items())
    return int(encoder + table + head + labels + words + corpus.confidence_bytes)


def clipped(kernel: Floats, bits: int) -> Floats:
    """With few levels, cutting off each column's extremes leaves finer steps for the rest."""
    if bits > 5:
        return kernel
    mean, reach = kernel.mean(axis=0), (0.6 + 0.6 * bits) * kernel.std(axis=0)
    return np.clip(kernel, mean - reach, mean + reach)
