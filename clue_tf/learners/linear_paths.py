"""The linear path: a linear model over n-grams, whose scores are added to a network's."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.learners.learner import (
    MANIFEST_SLACK,
    LinearLearner,
    encodings_for,
    fit_seconds,
    name_of,
)
from clue_tf.learners.pruned import SparseWeights
from clue_tf.linear.counts import Counts, without_rare_numbers
from clue_tf.linear.regression import NgramRegression
from clue_tf.linear.sampling import sample, search_share, within_memory
from clue_tf.linear.search import Choice, coordinate_search, from_the_middle
from clue_tf.linear.sparse import SparseBudget
from clue_tf.linear.tfidf_svm import TfIdfSvm
from clue_tf.model_file.saved_model import Part, Weights
from clue_tf.plan.thresholds import MANY_CLASSES
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.recipes import NGRAM_LENGTH, VECTOR_WIDTH
from clue_tf.runs.recorder import Recorder
from clue_tf.settings import NgramSettings
from clue_tf.text.featurizers import CharacterFeaturizer
from clue_tf.text.vectors import with_unseen_words
from clue_tf.text.vocabulary import fit_vocabulary

_MOST_WEIGHTS = 5_000_000  # fewer than an n-gram model has, since the network is in memory too
MOST_CHARACTERS = 6_000_000  # each of which is in up to five runs
_MOST_BYTES = 6_000_000  # which keeps a file with the English encoder under 25 MiB
_BYTES_A_KEY = 4  # and one more for each class
_BYTES_FOR_CHARACTERS = 2**21  # under a budget. With fewer, the pruned words and pairs are better
_BITS_OF_PRUNED_WEIGHTS = 6
_FITS_AFTER_A_CHOICE = 4  # for which a time limit must have room, if another penalty is tried
_CHARACTERS: Choice = {"characters": True}


class CharacterPath(LinearLearner[NgramSettings]):
    """An SVM over words, pairs and runs of characters."""

    settings_type = NgramSettings

    def __init__(self, corpus: Corpus, settings: NgramSettings) -> None:
        super().__init__(corpus, settings)
        self.length = max(NGRAM_LENGTH, corpus.max_length)
        self._svm, self._bits = self._svm_within(_MOST_BYTES), settings.weight_bits

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part:
        return self._part(self._svm.fit(rows))

    def _svm_within(self, most_bytes: int) -> TfIdfSvm:
        classes = len(self.corpus.labels)
        most_weights = most_bytes // (_BYTES_A_KEY + classes) * classes
        return TfIdfSvm(self.length, self.settings.seed, CharacterFeaturizer, most_weights)

    def _part(self, weights: Weights) -> Part:
        encodings = encodings_for(weights, self._bits)
        encodings.pop("classes.bias", None)  # which is small, and stays exact
        return Part("linear", {}, weights, self.length, encodings)


class BudgetPath(CharacterPath):
    """Fills what the other parts leave of `max_size`."""

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        assert self.settings.max_size
        classes = len(self.corpus.labels)
        # The path's bias, and its entries in the manifest.
        reserved = 4 * classes + 4 * MANIFEST_SLACK + self.corpus.confidence_bytes
        room = self.settings.max_size - self.saved(*beside).size() - reserved
        self._sparse: SparseWeights | None = None
        if self.settings.vectors == "none" and room >= _BYTES_FOR_CHARACTERS:
            self._svm, self._bits = self._svm_within(min(room, _MOST_BYTES)), 8
        else:
            self._bits = _BITS_OF_PRUNED_WEIGHTS
            budget = SparseBudget(room, classes, self._bits)
            self._sparse = SparseWeights(self.corpus, self.settings, budget, self.length)
        return super().fit(rows, recorder)

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part:
        if self._sparse is None:
            return super().refit(rows, recorder, corpus)
        return self._part(self._sparse.fit(rows, recorder)[0])


class SearchedPath(CharacterPath):
    """A regression that draws on word vectors, or the SVM over characters if that is better."""

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        rows, settings = self.affordable(rows, recorder.clock), self.settings
        if settings.character_ngrams and len(self.corpus.labels) > MANY_CLASSES:
            self._choice = _CHARACTERS
            return self.refit(rows, recorder, self.corpus)

        searched = sample(rows, search_share(rows), settings.seed)
        regression = cache(partial(self._regression, searched))
        task, holdout = self.corpus.task, self.corpus.holdout
        best, lowest = None, math.inf

        def loss_of(choice: Choice) -> float:
            nonlocal best, lowest
            if best and not recorder.clock.allows(_FITS_AFTER_A_CHOICE * fit_seconds(rows)):
                return math.inf
            part = self._fitted(searched, choice, regression, recorder)
            _, loss = task.calibration(self.scores(part, holdout.tokens), holdout.targets)
            if not best or loss < lowest:
                best, lowest, self._choice = part, loss, choice
            return loss

        # The other axes would triple the time, for little that the network does not give.
        axes = regression().axes
        coordinate_search(from_the_middle(axes)[0], {"penalty": axes["penalty"]}, loss_of)
        # Without pretrained vectors, only its spelling can relate a word to others.
        may_spell = settings.character_ngrams and settings.vectors == "none"
        if may_spell and _characters(self.corpus.train) <= MOST_CHARACTERS:
            loss_of(_CHARACTERS)
        assert best
        regression.cache_clear()  # the fit to all rows needs the memory
        return best if searched is rows else self.refit(rows, recorder, self.corpus)

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part:
        return self._fitted(rows, self._choice, partial(self._regression, rows), recorder)

    def _fitted(
        self,
        rows: Examples,
        choice: Choice,
        regression: Callable[[], NgramRegression],
        recorder: Recorder,
    ) -> Part:
        def fit() -> Weights:
            if choice == _CHARACTERS:
                share = MOST_CHARACTERS / _characters(rows)
                return self._svm.fit(sample(rows, share, self.settings.seed))
            # With several threads the sums, and so the model, would differ from run to run.
            with threadpool_limits(1):
                found = regression().fit(**choice)
            keys = found.hashes.astype(np.int64)
            return {"keys": keys, "classes.kernel": found.weights, "classes.bias": found.bias}

        return self._part(recorder.kept(f"linear part {name_of(rows)} {choice}", fit))

    def _regression(self, rows: Examples) -> NgramRegression:
        rows = within_memory(rows, self.settings.seed)
        tokens = without_rare_numbers(rows.tokens.cut(self.length))
        vocabulary, _ = fit_vocabulary(tokens, 1, self.corpus.settings.max_words)
        with threadpool_limits(1):
            vectors = with_unseen_words(self.settings.vectors, vocabulary.words, VECTOR_WIDTH)
            counts = Counts(tokens, vocabulary=vocabulary)
            return NgramRegression(rows, counts, *vectors, _MOST_WEIGHTS)


def _characters(rows: Examples) -> int:
    return max(sum(map(len, rows.rows.texts)), 1)
