"""The linear classifier over n-grams whose scores the default recipe adds to the network's."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.datasets.splits import sample_rows
from clue_tf.linear.counts import Counts
from clue_tf.linear.search import Choice, coordinate_search, from_the_middle
from clue_tf.linear.teacher import Teacher, Teachers
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.preparation.corpus import Corpus, Examples
from clue_tf.recipes import NGRAM_LENGTH, VECTOR_WIDTH
from clue_tf.runtime.classifier import Classifier, raw_scores
from clue_tf.runtime.functions import Floats
from clue_tf.runtime.ngrams import LinearPath
from clue_tf.tasks import Task
from clue_tf.text.sequences import Integers
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors import with_unseen_words
from clue_tf.text.vocabulary import fit_vocabulary

# About seven million tokens. More would take gigabytes, and by then the network is the better one.
_MOST_CHARACTERS = 36_000_000
_MOST_SCORES = 100_000_000  # rows × classes
_SHARES = np.linspace(0.05, 0.95, 19)


def fit_linear_path(
    train: Examples, corpus: Corpus, config: Config, choice: Choice | None = None
) -> tuple[Weights, Choice]:
    """The `linear.` arrays of a model file, and their settings: `choice`, or the holdout's."""
    holdout = corpus.holdout
    fitted: list[tuple[float, Weights, Choice]] = []

    def loss_of(choice: Choice) -> float:
        path = _arrays(teachers.fit(**choice))
        scores = linear_scores(path, holdout.tokens, corpus)
        fitted.append((corpus.task.calibration(scores, holdout.targets)[1], path, choice))
        return fitted[-1][0]

    # With several threads the sums, and so the model, would differ from run to run.
    with threadpool_limits(1):
        teachers = _teachers(train, corpus, config)
        if choice:
            return _arrays(teachers.fit(**choice)), choice
        # The other axes would triple the time, for little that the network does not give.
        coordinate_search(
            from_the_middle(teachers.axes)[0], {"penalty": teachers.axes["penalty"]}, loss_of
        )
    return min(fitted, key=lambda each: each[0])[1:]


def _teachers(train: Examples, corpus: Corpus, config: Config) -> Teachers:
    characters, classes = max(sum(map(len, train.rows.texts)), 1), len(corpus.labels)
    most = min(len(train) * _MOST_CHARACTERS // characters, _MOST_SCORES // classes)
    if most < len(train):
        train = train.take(sample_rows(train.rows, max(most, classes), config.seed))
    tokens = train.tokens.cut(path_length(corpus))
    vocabulary, _ = fit_vocabulary(tokens, 1, config.max_words)
    words, vectors = with_unseen_words(config.vectors, vocabulary.words, VECTOR_WIDTH)
    return Teachers(train, Counts.of_known_words(tokens, vocabulary), words, vectors)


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
    rounded = path.keys() & {"linear.kernel", "linear.idf"} if config.weight_bits else ()
    bits = dict.fromkeys(rounded, f"linear{config.weight_bits}")
    is_keras = network.architecture["family"] == "keras"
    return replace(
        network,
        architecture=network.architecture
        | {"network_length": network.network_length}
        | dict(zip(("network_factor", "linear_factor"), factors, strict=True)),
        weights=network.weights | path,
        max_length=path_length(corpus),
        requires=network.requires + ("keras.network_length",) * is_keras,
        encodings=network.encodings | {"linear.keys": "ascending"} | bits,
    )


def mixing_factors(
    network: Floats, linear: Floats, task: Task, targets: Integers, select_by: str
) -> tuple[float, float]:
    """What to multiply each one's scores by. A small holdout leaves them about equal shares."""
    of_network, of_linear = (task.calibration(each, targets)[0] for each in (network, linear))

    def factors(share: float) -> tuple[float, float]:
        return round(share * of_network, 4), round((1 - share) * of_linear, 4)

    def loss(share: float) -> tuple[float, float]:
        first, second = factors(share)
        scores = first * network + second * linear
        f1 = task.macro_f1(scores, targets) if select_by == "macro_f1" else 0
        prior = np.log(share * (1 - share)) * 2 / len(targets)
        return -f1, task.calibration(scores, targets)[1] - prior

    return factors(min(_SHARES.tolist(), key=loss))


def path_length(corpus: Corpus) -> int:
    return max(NGRAM_LENGTH, corpus.max_length)
