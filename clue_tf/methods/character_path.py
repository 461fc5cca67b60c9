"""The linear path beside a pretrained encoder: an SVM over words, pairs and runs of characters."""

from collections.abc import Callable, Sequence

import numpy as np

from clue_tf.config import Config
from clue_tf.datasets.splits import digests
from clue_tf.linear.tfidf_svm import fit_svm
from clue_tf.methods.linear_path import path_length
from clue_tf.model_file.saved_model import Weights
from clue_tf.preparation.corpus import Corpus, Examples
from clue_tf.runtime.functions import Floats
from clue_tf.text.featurizers import CharacterFeaturizer
from clue_tf.text.sequences import Integers

_MOST_BYTES = 6_000_000  # which keeps a file with the English encoder under 25 MiB
_BYTES_A_KEY = 4  # and one more for each class
_FOLDS = 5


def character_path(train: Examples, corpus: Corpus, config: Config) -> Weights:
    classes = len(corpus.labels)
    most = _MOST_BYTES // (_BYTES_A_KEY + classes) * classes
    arrays = fit_svm(train, path_length(corpus), config.seed, CharacterFeaturizer, most)
    return {f"linear.{name.removeprefix('classes.')}": array for name, array in arrays.items()}


def out_of_fold(
    examples: Examples, scores: Callable[[Integers, Integers], Sequence[Floats]], seed: int
) -> list[np.ndarray]:
    """The rows that were scored, then each kind of score that `scores(fitted, scored)` gives.

    Repeats of a text share a fold. One text of each class is never scored, so that every fit knows
    every class.
    """
    texts, strata = digests(examples.rows.texts, seed + 1), examples.rows.strata()
    order = np.lexsort((texts, strata))
    _, first, text_of_row = np.unique(texts[order], return_index=True, return_inverse=True)
    folds = (np.argsort(np.argsort(first)) % _FOLDS)[text_of_row]
    folds[np.isin(text_of_row, text_of_row[np.unique(strata[order], return_index=True)[1]])] = -1
    parts = [
        (order[folds == fold], *scores(order[folds != fold], order[folds == fold]))
        for fold in np.unique(folds[folds >= 0])
    ]
    return [np.concatenate(each) for each in zip(*parts, strict=True)]
