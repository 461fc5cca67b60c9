"""A model as a function of Spark's columns."""

import hashlib
import os
from typing import Any

from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.corpus import join
from clue_tf.errors import ClueError, listing
from clue_tf.model_file.container import read_bytes
from clue_tf.model_file.saved_model import model_path
from clue_tf.runtime.answers import answers, layout_of, predicted
from clue_tf.runtime.classifier import Classifier, load
from clue_tf.text.features import TextWithFeatures

_TYPES = {"probability": "double", "labels": "array<string>", "probabilities": "array<double>"}
_MODELS_KEPT = 4
_loaded: dict[str, Classifier] = {}  # in a worker, by the digest of the file


def spark_udf(
    model: str | os.PathLike[str] | bytes | Classifier,
    *,
    threshold: float | None = None,
    min_precision: float | None = None,
) -> Any:
    """Make a Spark function that labels a column of texts.

    The model travels with the job, and each Python worker loads it once. The workers need clue_tf,
    pandas and pyarrow, but neither TensorFlow nor the model's file.

    Args:
        model: A `.clue` file, a run folder, the bytes of such a file, or a loaded model.
        threshold: Give no label whose probability is below this.
        min_precision: Abstain so that this share of answers is right.

    Returns:
        A function of one or more text columns, which are joined as in training, and then of the
        model's `feature_columns` in their order. It gives a struct of `label`, `probability` and
        `note`. With several labels to a text, the first two are the arrays `labels` and
        `probabilities`. A null counts as an empty cell.
    """
    import pandas as pd
    from pyspark.sql.functions import pandas_udf

    if isinstance(model, Classifier):
        content = model.saved.to_bytes()
    else:
        content = model if isinstance(model, bytes) else read_bytes(model_path(model))
    saved, digest = load(content).saved, hashlib.sha256(content).hexdigest()
    threshold = saved.confidence.chosen_threshold(threshold, min_precision)
    layout = layout_of(saved)
    names = [*layout.header(0), "note"]

    def label(*columns: pd.Series) -> pd.DataFrame:
        classifier = _loaded_once(digest, content)
        texts = _texts(columns, classifier.feature_columns)
        found = answers(classifier.saved, predicted(classifier, texts), 1, threshold)
        rows = [[*layout.values(x)[: len(names) - 1], x.note or None] for x in found]
        return pd.DataFrame(rows, columns=names)

    struct = ", ".join(f"{name} {_TYPES.get(name, 'string')}" for name in names)
    return pandas_udf(label, struct)


def _loaded_once(digest: str, content: bytes) -> Classifier:
    if digest not in _loaded:
        if len(_loaded) == _MODELS_KEPT:
            del _loaded[next(iter(_loaded))]
        _loaded[digest] = load(content)
    return _loaded[digest]


def _texts(columns: tuple[Any, ...], features: list[str]) -> list[str]:
    if (count := len(columns) - len(features)) < 1:
        raise ClueError(f"After the text, this model needs the columns {listing(features)}.")
    values = (column.astype(object).where(column.notna(), None) for column in columns)
    rows = ([as_cell(value).strip() for value in row] for row in zip(*values, strict=True))
    return [
        TextWithFeatures.of(join(row[:count]), dict(zip(features, row[count:], strict=True)))
        for row in rows
    ]
