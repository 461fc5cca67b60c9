"""The weights of a sparse sum of n-grams, for a model of their own or for a linear path."""

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import logistic
from clue_tf.linear.pruning import pruned
from clue_tf.linear.regression import NgramRegression, NgramWeights
from clue_tf.linear.sampling import within_memory
from clue_tf.linear.sparse import MANY_CLASSES, SparseBudget, pruned_svm
from clue_tf.model_file.saved_model import Weights
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.recipes import NGRAM_LENGTH, VECTOR_WIDTH
from clue_tf.runs.recorder import Recorder
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors import read_vectors

_MOST_TOKENS_PRUNED = 40_000_000  # pruning holds its matrix in memory, twice
_PENALTIES = (0.03, 0.1, 0.3, 1.0)
_SCALE_OF_VECTORS, _SCALE_OF_PAIRS, _ITERATIONS = 0.6, 0.65, 50
# Nearby pairs nearly quadruple the n-grams. They help where a text is one short sentence.
_WINDOW, _LONGEST_MEDIAN, _MOST_TOKENS_WITH_WINDOW = 8, 24, 1_500_000
# The pruned weights also imitate the whole regression on copies of the texts that lack some words.
_DROPPED_SHARES, _MOST_ROWS, _MOST_TOKENS = (0.35, 0.2, 0.5), 40_000, 600_000


class SparseWeights:
    """The holdout chooses the penalty in the first fit, and later fits keep it."""

    def __init__(
        self, corpus: Corpus, config: Config, recorder: Recorder, length: int = NGRAM_LENGTH
    ) -> None:
        self._corpus, self._config, self._recorder, self._length = corpus, config, recorder, length
        self._penalty = 0.0  # not chosen yet
        tokens = corpus.labelled.tokens
        is_short = np.median(tokens.lengths) <= _LONGEST_MEDIAN
        self._window = _WINDOW * bool(is_short and len(tokens.ids) <= _MOST_TOKENS_WITH_WINDOW)

    def fit(self, examples: Examples, budget: SparseBudget) -> tuple[Weights, int]:
        """The arrays of the family `pruned`, and its buckets."""

        def with_facts() -> Weights:
            arrays, buckets = self._fit(examples, budget)
            return arrays | {"facts": np.array([buckets, self._penalty])}

        # Folds of the rows may be of one size.
        arrays = self._recorder.kept(f"pruned {examples.rows.digests.sum()}", with_facts)
        buckets, self._penalty = arrays.pop("facts").tolist()
        return arrays, int(buckets)

    def _fit(self, examples: Examples, budget: SparseBudget) -> tuple[Weights, int]:
        seed = self._config.seed
        if budget.classes > MANY_CLASSES:
            return pruned_svm(
                examples.hardened(), Counts(examples.tokens.cut(self._length)), budget, seed
            )
        examples = within_memory(examples, seed, _MOST_TOKENS_PRUNED)
        tokens = examples.tokens.cut(self._length)
        # With several threads the sums, and so the model, would differ from run to run.
        with threadpool_limits(1):
            regression = self._regression(examples, tokens)
            copies, row_weights = _without_some_words(tokens, seed), examples.weights
            if row_weights is not None:
                row_weights = np.tile(row_weights, 1 + len(copies))
            counts = self._counts(sum(copies, tokens))
            arrays, buckets = pruned(regression, counts, row_weights, budget)
        window = {"classes.window": np.array([self._window])} if self._window else {}
        return arrays | window, buckets

    def _counts(self, tokens: Tokens) -> Counts:
        return Counts(tokens, self._window)

    def _regression(self, examples: Examples, tokens: Tokens) -> NgramWeights:
        vectors = read_vectors(self._config.vectors, tokens.words, VECTOR_WIDTH)
        fits = NgramRegression(examples, self._counts(tokens), tokens.words, vectors, loss=logistic)

        def fitted(penalty: float) -> NgramWeights:
            return fits.fit(penalty, _SCALE_OF_VECTORS, _SCALE_OF_PAIRS, _ITERATIONS)

        if self._penalty:
            return fitted(self._penalty)
        holdout, lowest = self._corpus.holdout, np.inf
        counts = self._counts(holdout.tokens.cut(self._length))
        for penalty in _PENALTIES:
            regression = fitted(penalty)
            scores = counts.features(regression.hashes) @ regression.weights + regression.bias
            if (loss := self._corpus.task.calibration(scores, holdout.targets)[1]) >= lowest:
                break
            best, lowest, self._penalty = regression, loss, penalty
        return best


def _without_some_words(tokens: Tokens, seed: int) -> list[Tokens]:
    room = min(_MOST_ROWS // len(tokens), _MOST_TOKENS // max(len(tokens.ids), 1)) - 1
    rng, texts = np.random.default_rng(seed), np.arange(len(tokens)).repeat(tokens.lengths)
    masks = (rng.random(len(texts)) >= share for share in _DROPPED_SHARES[: max(room, 0)])
    return [
        Tokens(tokens.words, tokens.ids[kept], np.bincount(texts[kept], minlength=len(tokens)))
        for kept in masks
    ]
