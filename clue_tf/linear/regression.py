"""The full linear model over n-grams, before any compression to a byte budget."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from clue_tf.linear.blocks import RowBlocks
from clue_tf.linear.counts import Counts, commonest, idf_of
from clue_tf.linear.fitting import Loss, fit_linear, hinge, ridge, units_for
from clue_tf.linear.sampling import tolerance
from clue_tf.linear.search import Axes
from clue_tf.preparation.examples import Examples
from clue_tf.text.ngrams import WORD, Hashes, KeyIndex, word_hashes
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.vectors import WordVectors

# Each kind of feature is scaled against the words, and a smaller scale means a higher penalty.
_SCALE_OF_STEMS = 0.6
_SCALE_OF_NEARBY = 0.45
_SCALE_OF_BIAS = 0.1
_FEWEST_TEXTS = np.array([1, 2, 2, 4], np.int8)  # for a word, a stem, a pair and a nearby pair
_SHARE_IN_MARGIN = 0.3  # roughly the share of the scores at which the hinge loss is not flat
_MOST_WEIGHTS = 8_000_000  # L-BFGS holds some twenty copies


@dataclass(frozen=True)
class NgramWeights:
    """A fitted `NgramRegression`, with what its compression needs to know."""

    hashes: Hashes  # ascending, one for each row below
    weights: Floats  # (n-grams, classes)
    pretrained: Floats  # the part of the weights that word vectors explain
    of_vectors: Floats  # (dimensions, classes), which turns those vectors into that part
    penalties: Floats  # on each row's squared distance from `pretrained`
    usefulness: Floats  # how much each n-gram moves the training texts' scores
    bias: Floats
    training_scores: Floats
    examples: Examples


class NgramRegression:
    """A linear model over n-grams, in which words with similar vectors get similar weights.

    A word's weights are its own plus a linear function of its pretrained vector. So those of
    `words` that no training text holds still get weights, from their vectors alone.
    """

    def __init__(
        self,
        examples: Examples,
        counts: Counts,
        words: list[str],
        vectors: WordVectors,
        most_weights: int = _MOST_WEIGHTS,
        loss: Loss = hinge,
    ) -> None:
        self._examples, self._loss = examples, loss
        hashes, kinds, texts = counts.frequencies()
        eligible = np.flatnonzero(texts >= _FEWEST_TEXTS[kinds])
        kept = eligible[commonest(texts[eligible], most_weights // len(examples.classes), examples)]
        self._hashes, self._kinds = hashes[kept], kinds[kept]
        self._matrix = counts.blocks(self._hashes)
        self._squares = self._matrix.squared_columns()
        holding, divergence = _class_divergence(self._matrix, examples)
        idf = idf_of(np.append(holding, np.float32(0)), len(examples))
        self._scales = np.sqrt(idf[:-1]) * divergence

        hashes = word_hashes(words)[vectors.found]
        places = KeyIndex(self._hashes)(hashes)  # -1 for an unseen word, whose idf is the last
        seen = places >= 0
        self._word_rows, self._unseen_hashes = places[seen], hashes[~seen]
        seen_first = np.argsort(~seen, kind="stable")
        table = vectors.matrix[np.flatnonzero(vectors.found)[seen_first]]
        self._table_squares = _scale(table, idf[places[seen_first]], self._matrix, self._word_rows)
        self._table, self._unseen_table = np.split(table, [len(self._word_rows)])
        # By Good and Turing, unseen words together are about as frequent as the words seen once.
        # Zipf's law divides that total among them, since they come in order of frequency.
        is_word = self._kinds == WORD
        self._rarest = is_word & (holding == holding[is_word].min())
        unseen_total = (1 + int(np.sum(is_word & (holding == 1)))) / 2  # half have no vector
        zipf = 1 / (1000 + np.arange(len(self._unseen_hashes), dtype=np.float32))
        self._unseen_counts = (unseen_total * zipf / (zipf.sum() or 1)).clip(max=1)

        self.axes: Axes = {
            "penalty": (0.04, 0.1, 0.25, 0.6, 1.5),
            "vectors": (0.07, 0.15, 0.3, 0.6, 1.2) if seen.any() else (0,),
            "pairs": (0.4, 0.65, 1.0),
        }

    def fit(
        self,
        penalty: float,
        vectors: float,
        pairs: float,
        iterations: int = 100,
        start_from: NgramWeights | None = None,
    ) -> NgramWeights:
        """Fit the model. `vectors` and `pairs` are the scales of those features.

        `start_from` may have other settings and rows, but has the same classes and word vectors.
        """
        examples, classes = self._examples, len(self._examples.classes)
        of_kinds = np.array([1, _SCALE_OF_STEMS, pairs, _SCALE_OF_NEARBY], np.float32)
        scales = self._scales * of_kinds[self._kinds]
        scales /= np.sqrt(self._squares @ scales**2 / len(examples))
        # The fitted rows are the n-grams' own weights, the vectors' dimensions' and the bias.
        # Scaling a feature is the same as dividing its penalty by the square of that scale.
        features = _WithVectors(self._matrix, self._word_rows, self._table, vectors)
        all_scales = np.r_[scales, np.ones(self._table.shape[1]), _SCALE_OF_BIAS].astype(np.float32)
        squares = np.r_[self._squares, vectors**2 * self._table_squares, len(examples)]
        penalties = (penalty / all_scales**2)[:, None]
        units = units_for(penalty + _SHARE_IN_MARGIN * squares * all_scales**2)

        start = np.zeros((len(all_scales), classes), np.float32)
        if start_from:
            places = KeyIndex(start_from.hashes)(self._hashes)
            found = np.flatnonzero(places >= 0)
            start[found] = (start_from.weights - start_from.pretrained)[places[found]]
            start[len(scales) : -1] = start_from.of_vectors / vectors if vectors else 0
            start[-1] = start_from.bias
        fitted = fit_linear(
            features,
            lambda scores: self._loss(scores, examples),
            ridge(penalties.repeat(classes, axis=1)),
            start,
            units * all_scales[:, None],
            iterations,
            tolerance(examples),
        )
        weights, of_vectors = fitted[: len(scales)], vectors * fitted[len(scales) : -1]
        pretrained, bias = np.zeros_like(weights), fitted[-1].copy()
        pretrained[self._word_rows] = self._table @ of_vectors
        weights += pretrained
        unseen = self._unseen_table @ of_vectors
        hashes, order = np.unique(np.r_[self._hashes, self._unseen_hashes], return_index=True)

        def with_unseen(values: np.ndarray) -> Floats:
            """An unseen word gets a rare word's value, as far as it is likely to occur."""
            return np.r_[values, values[self._rarest].mean() * self._unseen_counts][order]

        all_weights = np.vstack([weights, unseen])[order]
        return NgramWeights(
            hashes=hashes,
            weights=all_weights,
            pretrained=np.vstack([pretrained, unseen])[order],
            of_vectors=of_vectors,
            penalties=with_unseen(penalty / scales**2)[:, None],
            usefulness=all_weights.var(axis=1) * with_unseen(np.sqrt(self._squares)),
            bias=bias,
            training_scores=self._matrix @ weights + bias,
            examples=examples,
        )


@dataclass(frozen=True)
class _WithVectors:
    """The n-grams' matrix, with more columns for the sum of the vectors of each text's words."""

    matrix: RowBlocks
    word_rows: Integers  # the n-gram that each row of `table` belongs to
    table: Floats
    scale: float

    def __matmul__(self, weights: Floats) -> Floats:
        own, of_vectors = np.split(weights, [self.matrix.shape[1]])
        total = own.copy()
        total[self.word_rows] += self.table @ (self.scale * of_vectors)
        return self.matrix @ total

    def transposed_times(self, errors: Floats) -> Floats:
        own = self.matrix.transposed_times(errors)
        return np.vstack([own, self.scale * (own[self.word_rows].T @ self.table).T])


def _class_divergence(matrix: RowBlocks, examples: Examples) -> tuple[Floats, Floats]:
    """For each n-gram, how many texts hold it, and how much it says about their classes.

    The latter comes from the KL divergence of its spread over the classes from that of all n-grams.
    """
    known, holding = examples.known, np.zeros(matrix.shape[1], np.float32)
    by_class, deciding = np.zeros((2, matrix.shape[1], len(examples.classes)), np.float32)
    for rows, part in matrix:
        present = part.sign()
        holding += present.sum(axis=0)
        by_class += (examples.indicators[rows].T @ present).toarray().T
        if known is not None:
            deciding += present.T @ known.mask[rows].astype(np.float32)
    expected = (1 + by_class.sum(axis=0)) / (1 + by_class.sum(axis=0)).sum()
    if known is not None:  # a class is not expected of the texts that leave it unknown
        usual = (known.totals() + 1) / (len(examples) + 1)
        expected = expected * (deciding + usual) / usual
        expected /= expected.sum(axis=1, keepdims=True)
    spread = (by_class + 2 * expected) / (by_class.sum(axis=1, keepdims=True) + 2)
    return holding, np.sqrt(rel_entr(spread, expected).sum(axis=1).clip(min=0)) + 0.02


def _scale(table: Floats, idf: Floats, matrix: RowBlocks, columns: Integers) -> Floats:
    """Scale the vectors by idf, in place, so that the texts' sums centre on zero with unit length.

    The first vectors are those of the matrix's `columns`. The result is the sum of squares of each
    dimension of the texts' sums, which is estimated from some 2,000 texts.
    """
    seen = len(columns)
    if not seen:
        return np.zeros(table.shape[1], np.float32)
    texts = matrix.shape[0]
    shares = matrix.transposed_times(np.ones(texts, np.float32))[columns] * idf[:seen]
    table -= shares @ table[:seen] / shares.sum()
    table *= idf[:, None]
    sums = matrix.every(math.ceil(texts / 2000))[:, columns] @ table[:seen]
    squares = np.square(sums).mean(axis=0)
    total = squares.sum() or 1
    table /= np.sqrt(total)
    return texts * squares / total
