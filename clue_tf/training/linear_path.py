"""The linear classifier over n-grams whose scores the default recipe adds to the network's."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.datasets.corpus import Rows
from clue_tf.datasets.splits import sample_rows
from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import calibration
from clue_tf.linear.search import Choice, climb, from_the_middle
from clue_tf.linear.teacher import Teacher, Teachers
from clue_tf.metrics import macro_f1
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.recipes import NGRAM_LENGTH, VECTOR_WIDTH
from clue_tf.runtime.classifier import Classifier, raw_scores
from clue_tf.runtime.functions import Floats
from clue_tf.runtime.ngrams import LinearPath
from clue_tf.text.sequences import Integers
from clue_tf.text.vectors import with_unseen_words
from clue_tf.text.vocabulary import fit_vocabulary
from clue_tf.training.data import Data

# About seven million tokens. More would take gigabytes, and by then the network is the better one.
_MOST_CHARACTERS = 36_000_000
_MOST_SCORES = 100_000_000  # rows × classes
_SHARES = np.linspace(0.05, 0.95, 19)


def fit_linear_path(
    rows: Rows, data: Data, config: Config, choice: Choice | None = None
) -> tuple[Weights, Choice]:
    """The `linear.` arrays of a model file, and their settings: `choice`, or the holdout's."""
    holdout = data.split.holdout
    truth = holdout.label_numbers(data.labels)
    fitted: list[tuple[float, Weights, Choice]] = []

    def loss_of(choice: Choice) -> float:
        path = _arrays(teachers.fit(**choice))
        _, loss = calibration(linear_scores(path, holdout.texts, data), truth)
        fitted.append((loss, path, choice))
        return loss

    # With several threads the sums, and so the model, would differ from run to run.
    with threadpool_limits(1):
        teachers = _teachers(rows, data, config)
        if choice:
            return _arrays(teachers.fit(**choice)), choice
        # The other axes would triple the time, for little that the network does not give.
        climb(from_the_middle(teachers.axes)[0], {"penalty": teachers.axes["penalty"]}, loss_of)
    return min(fitted, key=lambda each: each[0])[1:]


def _teachers(rows: Rows, data: Data, config: Config) -> Teachers:
    characters, classes = max(sum(map(len, rows.texts)), 1), len(data.labels)
    if (most := min(len(rows) * _MOST_CHARACTERS // characters, _MOST_SCORES // classes)) < len(
        rows
    ):
        rows = rows.take(sample_rows(rows, max(most, classes), config.seed))
    tokenized = (data.tokenizer(text)[: _length(data)] for text in rows.texts)
    vocabulary, _, texts = fit_vocabulary(tokenized, 1, config.max_words)
    counts = Counts.of_sequences(texts, ["", "", *vocabulary.words])
    words, vectors = with_unseen_words(config.vectors, vocabulary.words, VECTOR_WIDTH)
    labels, row_weights = rows.label_numbers(data.labels), data.row_weights(rows)
    return Teachers(counts, labels, len(data.labels), words, vectors, row_weights)


def _arrays(teacher: Teacher) -> Weights:
    return {
        "linear.keys": teacher.hashes.astype(np.int64),
        "linear.kernel": teacher.weights,
        "linear.bias": teacher.bias,
    }


def linear_scores(path: Weights, texts: list[str], data: Data) -> Floats:
    model, starts = LinearPath(path), range(0, len(texts), 4096)
    chunks = (map(data.tokenizer, texts[start : start + 4096]) for start in starts)
    return np.vstack([model([tokens[: _length(data)] for tokens in chunk]) for chunk in chunks])


def joined(network: SavedModel, path: Weights, data: Data, config: Config) -> SavedModel:
    """The network and the path as one model, each with the say that the holdout gives it."""
    holdout = data.split.holdout
    parts = (
        raw_scores(Classifier(network), holdout.texts),
        linear_scores(path, holdout.texts, data),
    )
    factors = mixing_factors(*parts, holdout.label_numbers(data.labels), config.select_by)
    bits = {"linear.kernel": f"linear{config.weight_bits}"} if config.weight_bits else {}
    return replace(
        network,
        architecture=network.architecture
        | {"network_length": network.max_length}
        | dict(zip(("network_factor", "linear_factor"), factors, strict=True)),
        weights=network.weights | path,
        max_length=_length(data),
        requires=("keras.network_length",) * (network.architecture["family"] == "keras"),
        encodings=network.encodings | {"linear.keys": "ascending"} | bits,
    )


def mixing_factors(
    network: Floats, linear: Floats, labels: Integers, select_by: str
) -> tuple[float, float]:
    """What to multiply each one's scores by. A small holdout leaves them about equal shares."""
    of_network, of_linear = calibration(network, labels)[0], calibration(linear, labels)[0]

    def factors(share: float) -> tuple[float, float]:
        return round(share * of_network, 4), round((1 - share) * of_linear, 4)

    def loss(share: float) -> tuple[float, float]:
        first, second = factors(share)
        scores = first * network + second * linear
        f1 = macro_f1(labels, scores.argmax(axis=1)) if select_by == "macro_f1" else 0
        return -f1, calibration(scores, labels)[1] - np.log(share * (1 - share)) * 2 / len(labels)

    return factors(min(_SHARES.tolist(), key=loss))


def _length(data: Data) -> int:
    return max(NGRAM_LENGTH, data.max_length)
