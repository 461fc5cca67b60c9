"""The linear classifier over n-grams whose scores the default recipe adds to the network's."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.linear.counts import Counts, without_rare_numbers
from clue_tf.linear.regression import NgramRegression, NgramWeights
from clue_tf.linear.sampling import sample, search_share, within_memory
from clue_tf.linear.search import Choice, coordinate_search, from_the_middle
from clue_tf.linear.sparse import MANY_CLASSES
from clue_tf.linear.tfidf_svm import fit_svm
from clue_tf.methods.durations import path_seconds
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.recipes import NGRAM_LENGTH, VECTOR_WIDTH
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, raw_scores
from clue_tf.runtime.ngrams import LinearPath
from clue_tf.tasks import Targets, Task
from clue_tf.text.featurizers import CharacterFeaturizer
from clue_tf.text.sequences import Floats
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors import with_unseen_words
from clue_tf.text.vocabulary import fit_vocabulary

PathFitter = Callable[[Examples], Weights]

_MOST_WEIGHTS = 5_000_000  # fewer than under a budget, since the network is in memory too
_MOST_SPELLED = 6_000_000  # characters, each of which is in up to five runs
_CHARACTERS: Choice = {"characters": True}
_MOST_BYTES = 6_000_000  # which keeps a file with the English encoder under 25 MiB
_BYTES_A_KEY = 4  # and one more for each class
BUDGET_BITS = 6  # of a path's weights under a budget, whatever the network's are
_SHARES = np.linspace(0.05, 0.95, 19)


def usual_path(corpus: Corpus, config: Config, recorder: Recorder) -> PathFitter:
    """The holdout chooses the settings in the first fit, and later fits keep them."""
    choice = _CHARACTERS if config.character_ngrams and len(corpus.labels) > MANY_CLASSES else None

    def fit(train: Examples) -> Weights:
        nonlocal choice
        fits = _Fits(train, corpus, config, recorder)
        if not choice and (share := search_share(train)) < 1:
            choice = _Fits(sample(train, share, config.seed), corpus, config, recorder).best()
        choice = choice or fits.best()
        return fits.path(choice)

    return fit


class _Fits:
    """The arrays of a linear part, for some rows and any settings."""

    def __init__(self, train: Examples, corpus: Corpus, config: Config, recorder: Recorder) -> None:
        self._train, self._corpus, self._config, self._recorder = train, corpus, config, recorder
        self._fitted: dict[str, Weights] = {}

    def best(self) -> Choice:
        corpus, config, holdout = self._corpus, self._config, self._corpus.holdout
        losses: list[tuple[float, Choice]] = []

        def loss_of(choice: Choice) -> float:
            if losses and not self._recorder.clock.allows(2 * path_seconds(corpus, config), config):
                return math.inf
            scores = linear_scores(self.path(choice), holdout.tokens, corpus)
            losses.append((corpus.task.calibration(scores, holdout.targets)[1], choice))
            return losses[-1][0]

        # The other axes would triple the time, for little that the network does not give.
        axes = self._teachers.axes
        coordinate_search(from_the_middle(axes)[0], {"penalty": axes["penalty"]}, loss_of)
        # Without pretrained vectors, only its spelling can relate a word to others.
        if (
            config.character_ngrams
            and config.vectors == "none"
            and _characters(corpus.train) <= _MOST_SPELLED
        ):
            loss_of(_CHARACTERS)
        return min(losses, key=lambda each: each[0])[1]

    def path(self, choice: Choice) -> Weights:
        # The rows' digests name the fit, since folds of the rows may be of one size.
        if (name := f"linear part {self._train.rows.digests.sum()} {choice}") not in self._fitted:
            self._fitted[name] = self._recorder.kept(name, partial(self._fit, choice))
        return self._fitted[name]

    def _fit(self, choice: Choice) -> Weights:
        if choice == _CHARACTERS:
            rows = sample(self._train, _MOST_SPELLED / _characters(self._train), self._config.seed)
            return character_path(rows, self._corpus, self._config)
        # With several threads the sums, and so the model, would differ from run to run.
        with threadpool_limits(1):
            return _arrays(self._teachers.fit(**choice))

    @cached_property
    def _teachers(self) -> NgramRegression:
        train, config = within_memory(self._train, self._config.seed), self._config
        tokens = without_rare_numbers(train.tokens.cut(path_length(self._corpus)))
        vocabulary, _ = fit_vocabulary(tokens, 1, config.max_words)
        with threadpool_limits(1):
            words, vectors = with_unseen_words(config.vectors, vocabulary.words, VECTOR_WIDTH)
            counts = Counts(tokens, vocabulary=vocabulary)
            return NgramRegression(train, counts, words, vectors, _MOST_WEIGHTS)


def character_path(
    train: Examples, corpus: Corpus, config: Config, most_bytes: int = _MOST_BYTES
) -> Weights:
    """An SVM over words, pairs and runs of characters."""
    classes = len(corpus.labels)
    most = min(most_bytes, _MOST_BYTES) // (_BYTES_A_KEY + classes) * classes
    return fit_svm(train, path_length(corpus), config.seed, CharacterFeaturizer, most)


def _characters(examples: Examples) -> int:
    return max(sum(map(len, examples.rows.texts)), 1)


def _arrays(teacher: NgramWeights) -> Weights:
    return {
        "keys": teacher.hashes.astype(np.int64),
        "classes.kernel": teacher.weights,
        "classes.bias": teacher.bias,
    }


def linear_scores(path: Weights, tokens: Tokens, corpus: Corpus) -> Floats:
    batches = tokens.cut(path_length(corpus)).parts(4096)
    return np.vstack([*map(path_scorer(path, corpus), batches)])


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
        bits = 8 if "idf" in path else BUDGET_BITS
    encodings = dict.fromkeys(("keys", "classes.cells"), "ascending")
    if bits:
        encodings |= dict.fromkeys(("classes.kernel", "idf"), f"linear{bits}")
    linear = Part("linear", {}, path, path_length(corpus), encodings, factor=factors[1])
    return replace(network, parts=(replace(network.parts[0], factor=factors[0]), linear))


def with_refitted_path(saved: SavedModel, path: Weights) -> SavedModel:
    network, linear = saved.parts
    return replace(saved, parts=(network, replace(linear, weights=path)))


def path_scorer(path: Weights, corpus: Corpus) -> LinearPath:
    return LinearPath(Part("linear", {}, path, path_length(corpus)))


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
