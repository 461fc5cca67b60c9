"""Generated corpora with the sizes of the CluE paper's, for timing. Their labels are noise."""

import csv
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


def write_corpus(path: Path, shape: Shape, rows: int, seed: int = 0) -> Path:
    """Write a CSV of texts with varied lengths, whose words follow Zipf's law and all occur."""
    rng = np.random.default_rng(seed)
    # Gamma-Poisson lengths: the standard deviation is about half the mean.
    spread = rng.poisson(rng.gamma(5, (shape.mean_length - 1) / 5, rows))
    lengths = np.minimum(1 + spread, shape.max_length)
    frequencies = 1 / np.arange(1, shape.words + 1)
    ids = rng.choice(shape.words, lengths.sum(), p=frequencies / frequencies.sum())
    missing = np.setdiff1d(np.arange(shape.words), ids)
    ids[rng.choice(len(ids), len(missing), replace=False)] = missing

    words = np.array([f"w{number:x}" for number in range(shape.words)], object)
    labels = rng.integers(shape.classes, size=rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for end, length, label in zip(lengths.cumsum(), lengths, labels, strict=True):
            writer.writerow([" ".join(words[ids[end - length : end]]), f"class{label}"])
    return path
