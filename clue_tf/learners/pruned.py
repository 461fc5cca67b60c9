"""`compact-pruned`, the n-gram model in which an n-gram has weights for only a few classes."""

from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.errors import too_small
from clue_tf.learners.learner import MANIFEST_SLACK, LinearLearner, encodings_for, name_of
from clue_tf.learners.rare_words import with_cluster_words
from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import logistic
from clue_tf.linear.pruning import pruned
from clue_tf.linear.regression import NgramRegression, NgramWeights
from clue_tf.linear.sampling import within_memory
from clue_tf.linear.shapes import SPELLING_SHARE
from clue_tf.linear.sparse import SparseBudget, pruned_svm
from clue_tf.model_file.saved_model import Part, Weights
from clue_tf.plan.thresholds import MANY_CLASSES
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.recipes import VECTOR_WIDTH
from clue_tf.runs.recorder import Recorder
from clue_tf.settings import NgramSettings
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors import read_vectors

_SIZE_WITHOUT_A_BUDGET = 2**20
_MOST_SPELLED_BYTES = 476
_MOST_TOKENS_PRUNED = 40_000_000  # pruning holds its matrix in memory, twice

_PENALTIES = (0.03, 0.1, 0.3, 1.0)
_REGRESSION: dict[str, Any] = {"vectors": 0.6, "pairs": 0.65, "iterations": 50}
# Pairs of nearby words nearly quadruple the n-grams. They help where a text is one short sentence.
_WINDOW = 8
_LONGEST_MEDIAN_WITH_WINDOW = 24
_MOST_TOKENS_WITH_WINDOW = 1_500_000
# The pruned weights also imitate the whole regression on copies of the texts that lack some words.
_DROPPED_SHARES = (0.35, 0.2, 0.5)
_MOST_ROWS_WITH_COPIES = 40_000
_MOST_TOKENS_WITH_COPIES = 600_000


class PrunedLearner(LinearLearner[NgramSettings]):
    settings_type = NgramSettings
    takes_soft_targets = True
    fit_cost = 5
    refit_cost = 3

    def __init__(self, corpus: Corpus, settings: NgramSettings) -> None:
        super().__init__(corpus, settings)
        self._size, classes = settings.max_size or _SIZE_WITHOUT_A_BUDGET, len(corpus.labels)
        # Finer weights and longer keys pay only once most of the useful weights fit.
        is_roomy = self._size > 1000 * classes
        self._bits = settings.weight_bits or (6 if is_roomy or classes > MANY_CLASSES else 4)
        self.settled = {"max_size": self._size, "weight_bits": self._bits}
        budget = SparseBudget(0, classes, self._bits, key_bits=14 if is_roomy else 10)
        budget = replace(budget, bytes=self._room(budget))
        self._weights = SparseWeights(corpus, settings, budget, corpus.max_length)

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part:
        part = self._part(*self._weights.fit(rows, recorder))
        return with_cluster_words(self.saved(part), corpus, self._size)

    def _room(self, budget: SparseBudget) -> int:
        """The bytes that the labels and the manifest leave. Raises if they are too few."""
        classes = budget.classes
        one = np.zeros(1, int)
        arrays: Weights = {"keys": one, "classes.cells": one, "classes.window": one}
        arrays |= {"classes.kernel": np.zeros(1), "classes.bias": np.zeros(classes)}
        # The arrays' shapes and sizes will take more digits in the manifest.
        slack = MANIFEST_SLACK + 32
        fixed = self.saved(self._part(arrays, 2**32)).size() + slack + self.corpus.confidence_bytes
        fewest = replace(budget, key_bits=10).size(classes, classes)
        if self._size < fixed + fewest:
            raise too_small(self.settings.model, self._size, fixed + fewest)
        spelling = int(min(SPELLING_SHARE * self._size, _MOST_SPELLED_BYTES + 2 * classes))
        return max(self._size - fixed - spelling, fewest)

    def _part(self, weights: Weights, buckets: int) -> Part:
        encodings = encodings_for(weights, self._bits) | {"classes.bias": "linear8"}
        return Part("pruned", {"buckets": buckets}, weights, self.corpus.max_length, encodings)


class SparseWeights:
    """Fits a regression and prunes it to a budget. The holdout chooses the first fit's penalty."""

    def __init__(
        self, corpus: Corpus, settings: NgramSettings, budget: SparseBudget, length: int
    ) -> None:
        self._corpus, self._settings, self._budget, self._length = corpus, settings, budget, length
        self._penalty = 0.0  # not chosen yet
        tokens = corpus.labelled.tokens
        is_short = np.median(tokens.lengths) <= _LONGEST_MEDIAN_WITH_WINDOW
        self._window = _WINDOW if is_short and len(tokens.ids) <= _MOST_TOKENS_WITH_WINDOW else 0

    def fit(self, rows: Examples, recorder: Recorder) -> tuple[Weights, int]:
        """The arrays of a pruned part, and the number of buckets that its keys are among."""

        def with_choices() -> Weights:
            arrays, buckets = self._fit(rows)
            return arrays | {"choices": np.array([buckets, self._penalty])}

        arrays = recorder.kept(f"sparse {name_of(rows)}", with_choices)
        buckets, self._penalty = arrays.pop("choices").tolist()
        return arrays, int(buckets)

    def _fit(self, rows: Examples) -> tuple[Weights, int]:
        seed, budget = self._settings.seed, self._budget
        if budget.classes > MANY_CLASSES:
            rows = rows.hardened()
            return pruned_svm(rows, Counts(rows.tokens.cut(self._length)), budget, seed)
        rows = within_memory(rows, seed, _MOST_TOKENS_PRUNED)
        tokens = rows.tokens.cut(self._length)
        # With several threads the sums, and so the model, would differ from run to run.
        with threadpool_limits(1):
            regression = self._regression(rows, tokens)
            copies, row_weights = _without_some_words(tokens, seed), rows.weights
            if row_weights is not None:
                row_weights = np.tile(row_weights, 1 + len(copies))
            counts = Counts(sum(copies, tokens), self._window)
            arrays, buckets = pruned(regression, counts, row_weights, budget)
        window = {"classes.window": np.array([self._window])} if self._window else {}
        return arrays | window, buckets

    def _regression(self, rows: Examples, tokens: Tokens) -> NgramWeights:
        vectors = read_vectors(self._settings.vectors, tokens.words, VECTOR_WIDTH)
        counts = Counts(tokens, self._window)
        regression = NgramRegression(rows, counts, tokens.words, vectors, loss=logistic)
        if self._penalty:
            return regression.fit(self._penalty, **_REGRESSION)
        holdout, lowest = self._corpus.holdout, np.inf
        counts = Counts(holdout.tokens.cut(self._length), self._window)
        for penalty in _PENALTIES:
            found = regression.fit(penalty, **_REGRESSION)
            scores = counts.features(found.hashes) @ found.weights + found.bias
            if (loss := self._corpus.task.calibration(scores, holdout.targets)[1]) >= lowest:
                break
            best, lowest, self._penalty = found, loss, penalty
        return best


def _without_some_words(tokens: Tokens, seed: int) -> list[Tokens]:
    """As many copies of the texts as there is room for, each without a share of the tokens."""
    by_tokens = _MOST_TOKENS_WITH_COPIES // max(len(tokens.ids), 1)
    copies = max(min(_MOST_ROWS_WITH_COPIES // len(tokens), by_tokens) - 1, 0)
    rng, texts = np.random.default_rng(seed), np.arange(len(tokens)).repeat(tokens.lengths)
    masks = (rng.random(len(texts)) >= share for share in _DROPPED_SHARES[:copies])
    return [
        Tokens(tokens.words, tokens.ids[kept], np.bincount(texts[kept], minlength=len(tokens)))
        for kept in masks
    ]
