"""The linear classifier over n-grams whose scores the default recipe adds to the network's."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.datasets.splits import sample_rows
from clue_tf.linear.counts import Counts
from clue_tf.linear.search import Choice, coordinate_search, from_the_middle
from clue_tf.linear.sparse import MANY_CLASSES
from clue_tf.linear.teacher import Teacher, Teachers
from clue_tf.linear.tfidf_svm import fit_svm
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.recipes import NGRAM_LENGTH, VECTOR_WIDTH
from clue_tf.runtime.classifier import Classifier, raw_scores
from clue_tf.runtime.ngrams import LinearPath
from clue_tf.tasks import Targets, Task
from clue_tf.text.featurizers import CharacterFeaturizer
from clue_tf.text.sequences import Floats
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors import with_unseen_words
from clue_tf.text.vocabulary import fit_vocabulary

PathFitter = Callable[[Examples], Weights]

# About seven million tokens. More would take gigabytes, and by then the network is the better one.
_MOST_CHARACTERS = 36_000_000
_MOST_SCORES = 100_000_000  # rows × classes
_MOST_WEIGHTS = 5_000_000  # fewer than under a budget, since the network is in memory too
_MOST_SPELLED = 6_000_000  # characters, each of which is in up to five runs
_CHARACTERS: Choice = {"characters": True}
_MOST_BYTES = 6_000_000  # which keeps a file with the English encoder under 25 MiB
_BYTES_A_KEY = 4  # and one more for each class
BUDGET_BITS = 6  # of a path's weights under a budget, whatever the network's are
_SHARES = np.linspace(0.05, 0.95, 19)


def usual_path(corpus: Corpus, config: Config) -> PathFitter:
    """The holdout chooses the settings in the first fit, and later fits keep them."""
    choice = None

    def fit(train: Examples) -> Weights:
        nonlocal choice
        path, choice = fit_linear_path(train, corpus, config, choice)
        return path

    return fit


def fit_linear_path(
    train: Examples, corpus: Corpus, config: Config, choice: Choice | None = None
) -> tuple[Weights, Choice]:
    """The `linear.` arrays of a model file, and their settings: `choice`, or the holdout's."""
    holdout, characters = corpus.holdout, _characters(train)
    fitted: list[tuple[float, Weights, Choice]] = []

    def fit(choice: Choice) -> Weights:
        if choice == _CHARACTERS:
            return character_path(
                _sample(train, _MOST_SPELLED / characters, config), corpus, config
            )
        # With several threads the sums, and so the model, would differ from run to run.
        with threadpool_limits(1):
            return _arrays(teachers().fit(**choice))

    def loss_of(choice: Choice) -> float:
        scores = linear_scores(path := fit(choice), holdout.tokens, corpus)
        fitted.append((corpus.task.calibration(scores, holdout.targets)[1], path, choice))
        return fitted[-1][0]

    @cache
    def teachers() -> Teachers:
        share = min(_MOST_CHARACTERS / characters, _MOST_SCORES / len(corpus.labels) / len(train))
        with threadpool_limits(1):
            return _teachers(_sample(train, share, config), corpus, config)

    if config.character_ngrams and len(corpus.labels) > MANY_CLASSES:
        choice = _CHARACTERS  # whose weights are sparse
    if choice:
        return fit(choice), choice
    # The other axes would triple the time, for little that the network does not give.
    axes = teachers().axes
    coordinate_search(from_the_middle(axes)[0], {"penalty": axes["penalty"]}, loss_of)
    # Without pretrained vectors, only its spelling can relate a word to others.
    if config.character_ngrams and config.vectors == "none" and characters <= _MOST_SPELLED:
        loss_of(_CHARACTERS)
    return min(fitted, key=lambda each: each[0])[1:]


def character_path(
    train: Examples, corpus: Corpus, config: Config, most_bytes: int = _MOST_BYTES
) -> Weights:
    """An SVM over words, pairs and runs of characters."""
    classes = len(corpus.labels)
    most = min(most_bytes, _MOST_BYTES) // (_BYTES_A_KEY + classes) * classes
    arrays = fit_svm(train, path_length(corpus), config.seed, CharacterFeaturizer, most)
    return {f"linear.{name.removeprefix('classes.')}": array for name, array in arrays.items()}


def _characters(examples: Examples) -> int:
    return max(sum(map(len, examples.rows.texts)), 1)


def _sample(train: Examples, share: float, config: Config) -> Examples:
    if share >= 1:
        return train
    most = max(int(share * len(train)), len(train.classes))
    return train.take(sample_rows(train.rows, most, config.seed))


def _teachers(train: Examples, corpus: Corpus, config: Config) -> Teachers:
    tokens = train.tokens.cut(path_length(corpus))
    vocabulary, _ = fit_vocabulary(tokens, 1, config.max_words)
    words, vectors = with_unseen_words(config.vectors, vocabulary.words, VECTOR_WIDTH)
    return Teachers(train, Counts(tokens, vocabulary=vocabulary), words, vectors, _MOST_WEIGHTS)


def _arrays(teacher: Teacher) -> Weights:
    return {
        "linear.keys": teacher.hashes.astype(np.int64),
        "linear.kernel": teacher.weights,
        "linear.bias": teacher.bias,
    }


def linear_scores(path: Weights, tokens: Tokens, corpus: Corpus) -> Floats:
    return np.vstack([*map(LinearPath(path), tokens.cut(path_length(corpus)).parts(4096))])


def joined(network: SavedModel, path: Weights, corpus: Corpus, config: Config) -> SavedModel:
    """The network and the path as one model, each weighted as suits the holdout."""
    tokens, targets = corpus.holdout.tokens, corpus.holdout.targets
    parts = raw_scores(Classifier(network), tokens), linear_scores(path, tokens, corpus)
    factors = mixing_factors(*parts, corpus.task, targets, config.select_by)
    return with_path(network, path, factors, corpus, config)


def with_path(
    network: SavedModel, path: Weights, factors: tuple[float, float], corpus: Corpus, config: Config
) -> SavedModel:
    bits = config.weight_bits
    if config.max_size:
        bits = 8 if "linear.idf" in path else BUDGET_BITS
    rounded = path.keys() & {"linear.kernel", "linear.idf"} if bits else ()
    is_keras = network.architecture["family"] == "keras"
    return replace(
        network,
        architecture=network.architecture
        | {"network_length": network.network_length}
        | dict(zip(("network_factor", "linear_factor"), factors, strict=True)),
        weights=network.weights | path,
        max_length=path_length(corpus),
        requires=network.requires + ("keras.network_length",) * is_keras,
        encodings=network.encodings
        | dict.fromkeys(("linear.keys", "linear.cells"), "ascending")
        | dict.fromkeys(rounded, f"linear{bits}"),
    )


def mixing_factors(
    network: Floats, linear: Floats, task: Task, targets: Targets, select_by: str
) -> tuple[float, float]:
    """What to multiply each one's scores by. A small holdout leaves them about equal shares."""
    of_network, of_linear = (task.calibration(each, targets)[0] for each in (network, linear))

    def factors(share: float) -> tuple[float, float]:
        return round(share * of_network, 4), round((1 - share) * of_linear, 4)

    def loss(share: float) -> tuple[float, float]:
        first, second = factors(share)
        scores = first * network + second * linear
        f1 = task.quality(select_by, scores, targets) if select_by == "macro_f1" else 0
        prior = np.log(share * (1 - share)) * 2 / len(network)
        return -f1, task.calibration(scores, targets)[1] - prior

    return factors(min(_SHARES.tolist(), key=loss))


def path_length(corpus: Corpus) -> int:
    return max(NGRAM_LENGTH, corpus.max_length)
