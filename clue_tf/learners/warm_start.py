"""A warm start from an earlier run's network, with other words, classes and rows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any
from zipfile import BadZipFile

import keras
import numpy as np

from clue_tf.datasets.digests import digests
from clue_tf.engine.batches import Batches
from clue_tf.errors import ClueError, listing
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.preparation.start import Start
from clue_tf.settings import NetworkSettings
from clue_tf.text.sequences import Integers
from clue_tf.text.vocabulary import FIRST_WORD

_MOST_REPEATS = 5


def take_over_weights(network: Any, corpus: Corpus, start: Start) -> None:
    """New words and classes keep the weights that they would start from anyway."""
    file = start.folder / "network.keras"
    try:
        earlier = keras.saving.load_model(file, compile=False)
    except (OSError, ValueError, LookupError, TypeError, BadZipFile) as error:
        raise ClueError(f"--from needs {file}, which is missing or damaged.") from error
    earlier_words = earlier.word_digests
    if earlier_words is None:  # an earlier release, whose model file has the network's word ids
        earlier_words = digests(start.words)
    words = _places(network.word_digests.tolist(), earlier_words.tolist()) + FIRST_WORD
    # Padding and the unknown word have the same ids in every network.
    words = np.c_[np.tile(np.arange(FIRST_WORD), (2, 1)), words]
    classes, by_word = _places(corpus.labels, start.labels), network.word_axes()
    ours, theirs = network.learned_weights(), earlier.learned_weights()
    if len(ours) != len(theirs):
        raise _other_shape(network, earlier, start)
    for weight, source in zip(ours, theirs, strict=True):
        value, old = np.array(weight.numpy()), source.numpy()
        try:
            if any(weight is each for each in network.classify.weights):
                _copy(value, old, classes, axis=-1)
            elif id(weight) in by_word:
                _copy(value, old, words, by_word[id(weight)])
            else:
                value = old
            weight.assign(value)
        except ValueError as error:
            raise _other_shape(network, earlier, start) from error


def with_rows_repeated(batches: Batches, examples: Examples, is_new: np.ndarray) -> Batches:
    """Repeat the new rows, so that a few steps meet them all. Weights keep each class's share."""
    new = np.flatnonzero(is_new)
    if not len(new):
        return batches
    repeats = np.clip(len(examples) // len(new) - 2, 0, _MOST_REPEATS - 1)
    rows = np.r_[np.arange(len(examples)), np.tile(new, repeats)]
    strata = examples.rows.task.strata(examples.targets)
    weights = np.bincount(strata)[strata] / np.bincount(strata[rows])[strata]
    weights = (weights if batches.weights is None else weights * batches.weights)[rows]
    return replace(
        batches,
        inputs={name: each[rows] for name, each in batches.inputs.items()},
        targets=batches.targets[rows],
        weights=(weights / weights.mean()).astype(np.float32),
    )


def _places(names: Sequence[Hashable], earlier: Sequence[Hashable]) -> Integers:
    """(2, shared names): where each is now, and where it was."""
    then = {name: place for place, name in enumerate(earlier)}
    pairs = [(place, then[name]) for place, name in enumerate(names) if name in then]
    return np.array(pairs, int).reshape(-1, 2).T


def _copy(value: np.ndarray, old: np.ndarray, places: Integers, axis: int) -> None:
    """A table may hold only the commonest words."""
    now, then = places[:, (places[0] < value.shape[axis]) & (places[1] < old.shape[axis])]
    value.swapaxes(0, axis)[now] = old.swapaxes(0, axis)[then]


def _other_shape(network: Any, earlier: Any, start: Start) -> ClueError:
    now, then = vars(network.spec), vars(earlier.spec)
    changed = [
        key for key in now if key in NetworkSettings.model_fields and now[key] != then.get(key)
    ]
    return ClueError(
        f"The network of {start.folder} has another shape, so --from cannot start from it. "
        f"These settings differ: {listing(changed)}."
    )
