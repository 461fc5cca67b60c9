"""Generated corpora with the sizes of the CluE paper's, for timing."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Shape:
    words: int
    mean_length: int
    max_length: int
    classes: int


# Table 1 of the paper.
SHAPES = {
    "AG News titles": Shape(13_464, 7, 20, 4),
    "DBpedia titles": Shape(35_165, 3, 20, 14),
    "AG News descriptions": Shape(25_537, 32, 120, 4),
    "DBpedia content": Shape(132_251, 48, 120, 14),
}


def generated(
    shape: Shape, rows: int, seed: int = 0, telling: float = 0, spellings: Sequence[str] = ()
) -> Iterator[tuple[list[str], int]]:
    """Texts of varied length, whose words follow Zipf's law and all occur, and their classes.

    The share `telling` of the words depends on the class. Without it the labels are noise.
    """
    rng = np.random.default_rng(seed)
    # Gamma-Poisson lengths: the standard deviation is about half the mean.
    spread = rng.poisson(rng.gamma(5, (shape.mean_length - 1) / 5, rows))
    lengths = np.minimum(1 + spread, shape.max_length)
    frequencies = 1 / np.arange(1, shape.words + 1)
    ids = rng.choice(shape.words, lengths.sum(), p=frequencies / frequencies.sum())
    missing = np.setdiff1d(np.arange(shape.words), ids)
    ids[rng.choice(len(ids), len(missing), replace=False)] = missing

    words = np.array(spellings or [f"w{number:x}" for number in range(shape.words)], object)
    labels = rng.integers(shape.classes, size=rows)
    ids += (rng.random(len(ids)) < telling) * 300 * (1 + labels.repeat(lengths))
    for end, length, label in zip(lengths.cumsum(), lengths, labels, strict=True):
        yield words.take(ids[end - length : end], mode="wrap").tolist(), label


def write_corpus(path: Path, shape: Shape, rows: int) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        writer.writerows((" ".join(words), f"class{n}") for words, n in generated(shape, rows))
    return path
