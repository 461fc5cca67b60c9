"""Choosing the texts that are most worth labelling."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from clue_tf.clustering.choosing import (
    CANDIDATES_A_CHOICE,
    little_is_known,
    typical_texts,
    unlike_each_other,
)
from clue_tf.clustering.guessing import by_nearest_name, name_vectors
from clue_tf.clustering.space import MOST_TEXTS, TextSpace
from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.classes import says_something
from clue_tf.datasets.digests import digests
from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.review.labelled_rows import ModelPath
from clue_tf.runs.overlap import labelled_rows, texts_trained_on
from clue_tf.runtime.classifier import (
    Classifier,
    checked_texts,
    open_model,
    vectors_of_texts,
    with_cache,
)
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens


def suggest(model: ModelPath, texts: Iterable[str], count: int) -> pd.DataFrame:
    """Choose the texts that are most worth labelling, as `clue-tf suggest` does.

    While the model has had few labels, they are typical texts. Later they are texts that it is
    unsure of, and that are unlike each other. Empty texts, repeats, and those that the model's run
    already had labels for are never chosen.

    Args:
        model: A `.clue` file or a run folder.
        texts: The texts to choose from, or a DataFrame with the model's text columns.
        count: The most texts to choose.

    Returns:
        A table with each chosen `text` and the label that the model `suggested`, the most useful
        first. Its index is each text's place in `texts`.
    """
    if count < 1:
        raise ClueError(f"The count must be at least 1, not {count}.")
    saved, classifier = open_model(Path(model))
    texts = checked_texts(texts, saved.columns)
    texts = [well_formed(text) if isinstance(text, str) else text for text in texts]
    probabilities = with_cache(classifier).predict_proba(texts)
    hashes, rows = np.unique(digests(texts), return_index=True)
    labelled = texts_trained_on(Path(model), with_holdout=True)
    is_labelled = np.isin(hashes, [] if labelled is None else labelled)
    rows = rows[(hashes != digests([""])) & ~is_labelled]
    doubts = saved.task.doubts(probabilities[rows], saved.confidence)
    if len(rows) > count and _knows_little(saved, Path(model)):
        sample = slice(MOST_TEXTS)  # the rows are in the order of their hashes
        own = [texts[row] for row in rows[sample]]
        rows = rows[_typical(classifier, own, probabilities[rows[sample]], doubts[sample], count)]
    else:
        order = np.argsort(-doubts, kind="stable")[: CANDIDATES_A_CHOICE * count]
        rows = rows[order]
        if len(rows) > count:
            vectors = vectors_of_texts(classifier, [texts[row] for row in rows])
            rows = rows[unlike_each_other(vectors, doubts[order], count)]
    suggested = saved.task.answers(probabilities[rows], saved.labels, saved.confidence)
    return pd.DataFrame({"text": [texts[row] for row in rows], "suggested": suggested}, rows)


def _knows_little(saved: SavedModel, path: Path) -> bool:
    """A model that had a holdout is calibrated, so its doubts can be trusted."""
    if saved.confidence.scope or saved.confidence.thresholds:
        return False
    return little_is_known(labelled_rows(path), len(saved.labels))


def _typical(
    model: Classifier, texts: list[str], probabilities: Floats, doubts: Floats, count: int
) -> Integers:
    """A model that had few labels is often sure and wrong, where its texts are unlike its names."""
    space = TextSpace(model.embed(texts), Tokens.of([]))
    if not model.multi_label and all(map(says_something, model.labels)):
        names = name_vectors(dict.fromkeys(model.labels, ""), model.embed)
        doubts = 1 - np.sum(probabilities * by_nearest_name(space.vectors, names), axis=1)
    return typical_texts(space, doubts, count, len(model.labels))
