"""The linear classifier over all n-grams, with no limit on its size."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from clue_tf.linear.blocks import RowBlocks
from clue_tf.linear.cap import commonest
from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import Loss, hinge, inner, minimised, units_for
from clue_tf.linear.sampling import tolerance
from clue_tf.linear.search import Axes
from clue_tf.preparation.examples import Examples
from clue_tf.text.ngrams import WORD, Hashes, KeyIndex, word_hashes
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.vectors import WordVectors

_SCALE_OF_STEMS, _SCALE_OF_NEARBY = 0.6, 0.45
_FEWEST_TEXTS = np.array([1, 2, 2, 4], np.int8)  # for a word, a stem, a pair and a nearby pair
_SCALE_OF_BIAS = 0.1
_SHARE_IN_MARGIN = 0.3  # of the scores, roughly, where the loss curves
_MOST_WEIGHTS = 8_000_000  # L-BFGS holds some twenty copies


@dataclass(frozen=True)
class NgramWeights:
    hashes: Hashes  # ascending, one for each row below
    weights: Floats  # (n-grams, classes)
    pretrained: Floats  # the part of the weights that word vectors explain
    of_vectors: Floats  # (dimensions, classes), which turns those vectors into that part
    penalties: Floats  # on each row's squared distance from `pretrained`
    usefulness: Floats
    bias: Floats
    training_scores: Floats
    examples: Examples


class NgramRegression:
    """Linear classifiers in which words with like vectors are drawn to like weights.

    Those of `words` that no training text holds get their weights from their vectors alone.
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
        self._examples, self._loss, classes = examples, loss, len(examples.classes)
        self._hashes, self._kinds = _candidates(counts, most_weights // classes, examples)
        self._matrix = counts.blocks(self._hashes)
        self._squares = self._matrix.squared_columns()
        by_class, holding = _texts_holding(self._matrix, examples)
        idf = 1 + np.log((1 + len(examples)) / np.r_[1 + holding, 1], dtype=np.float32)
        exposure = _exposure(self._matrix, holding, examples)
        self._scales = np.sqrt(idf[:-1]) * _class_divergence(by_class, exposure)

        hashes = word_hashes(words)[vectors.found]
        places = KeyIndex(self._hashes)(hashes)  # -1 picks the idf of an unseen word
        seen = places >= 0
        self._word_rows, self._unseen_hashes = places[seen], hashes[~seen]
        rows = np.flatnonzero(vectors.found)
        table = vectors.matrix[np.r_[rows[seen], rows[~seen]]]
        self._table_squares = _scale(
            table, idf[np.r_[places[seen], places[~seen]]], self._matrix, self._word_rows
        )
        self._table, self._unseen_table = np.split(table, [len(self._word_rows)])
        # Good and Turing: unseen words together are about as frequent as the words seen once.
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
        """`vectors` and `pairs` scale those features against the words.

        `start_from` may have other settings and rows, but has the same classes and word vectors.
        """
        matrix, word_rows, table = self._matrix, self._word_rows, self._table
        scales = (
            self._scales
            * np.array([1, _SCALE_OF_STEMS, pairs, _SCALE_OF_NEARBY], np.float32)[self._kinds]
        )
        scales = scales[:, None] / np.sqrt(self._squares @ scales**2 / len(self._examples))
        of_bias = _SCALE_OF_BIAS**2 * len(self._examples)
        squares = np.r_[
            self._squares * scales[:, 0] ** 2, vectors**2 * self._table_squares, of_bias
        ]
        units = units_for(penalty + _SHARE_IN_MARGIN * squares)
        # Each row of parameters, times its factor, is an n-gram's weights, a vector's or the bias.
        each = np.r_[scales[:, 0], [vectors] * table.shape[1], _SCALE_OF_BIAS].astype(np.float32)
        # As whole matrices, since NumPy is slow to broadcast over a few classes.
        classes = len(self._examples.classes)
        factors, stiffness = (
            column.repeat(classes, axis=1) for column in (units * each[:, None], penalty * units**2)
        )

        def parts(parameters: Floats) -> tuple[Floats, Floats, Floats]:
            weights, of_vectors, bias = np.split(parameters * factors, [len(scales), -1])
            weights[word_rows] += table @ of_vectors
            return weights, of_vectors.copy(), bias[0].copy()  # views would keep all of it alive

        def objective(parameters: Floats) -> tuple[float, Floats]:
            weights, _, bias = parts(parameters)
            loss, errors = self._loss(matrix @ weights + bias, self._examples)
            of_weights = matrix.transposed_times(errors)
            gradient = np.vstack(
                [of_weights, (of_weights[word_rows].T @ table).T, errors.sum(axis=0)]
            )
            gradient *= factors
            gradient += (pull := parameters * stiffness)
            return loss + inner(parameters, pull) / 2, gradient

        start = np.zeros(factors.shape, np.float32)
        if start_from:
            places = KeyIndex(start_from.hashes)(self._hashes)
            own = (start_from.weights - start_from.pretrained)[places] * (places >= 0)[:, None]
            earlier = np.vstack([own, start_from.of_vectors, start_from.bias])
            np.divide(earlier, factors, out=start, where=factors > 0)
        weights, of_vectors, bias = parts(
            minimised(objective, start, iterations, tolerance(self._examples))
        )
        pretrained = np.zeros_like(weights)
        pretrained[word_rows] = table @ of_vectors
        unseen = self._unseen_table @ of_vectors
        penalties, sizes = penalty / scales[:, 0] ** 2, np.sqrt(self._squares)

        def with_unseen(values: Floats) -> Floats:
            """An unseen word gets a rare word's value, as far as it is likely to occur."""
            return np.r_[values, values[self._rarest].mean() * self._unseen_counts][order]

        hashes, order = np.unique(np.r_[self._hashes, self._unseen_hashes], return_index=True)
        all_weights = np.vstack([weights, unseen])[order]
        return NgramWeights(
            hashes=hashes,
            weights=all_weights,
            pretrained=np.vstack([pretrained, unseen])[order],
            of_vectors=of_vectors,
            penalties=with_unseen(penalties)[:, None],
            usefulness=all_weights.var(axis=1) * with_unseen(sizes),
            bias=bias,
            training_scores=matrix @ weights + bias,
            examples=self._examples,
        )


def _candidates(counts: Counts, most: int, examples: Examples) -> tuple[Hashes, Integers]:
    """The hashes and kinds of every word, and of the stems and pairs that several texts share."""
    hashes, kinds, texts = counts.frequencies()
    eligible = np.flatnonzero(texts >= _FEWEST_TEXTS[kinds])
    kept = eligible[commonest(texts[eligible], most, examples)]
    return hashes[kept], kinds[kept]


def _texts_holding(matrix: RowBlocks, examples: Examples) -> tuple[Floats, Floats]:
    """For each n-gram, how many of each class and how many in all."""
    by_class = np.zeros((matrix.shape[1], len(examples.classes)), np.float32)
    holding = np.zeros(matrix.shape[1], np.float32)
    for rows, part in matrix:
        by_class += (examples.indicators[rows].T @ (present := part.sign())).toarray().T
        holding += present.sum(axis=0)
    return by_class, holding


def _exposure(matrix: RowBlocks, holding: Floats, examples: Examples) -> Floats | None:
    """How often each n-gram's texts decide each class, against all texts. None if all decide."""
    if examples.known is None:
        return None
    deciding = np.zeros((matrix.shape[1], len(examples.classes)), np.float32)
    for rows, part in matrix:
        deciding += part.sign().T @ examples.known.mask[rows].astype(np.float32)
    usual = (examples.known.totals() + 1) / (len(examples) + 1)
    return ((deciding + usual) / (holding[:, None] + 1) / usual).astype(np.float32)


def _class_divergence(by_class: Floats, exposure: Floats | None) -> Floats:
    """How far each n-gram's spread over the classes is from that of all n-grams."""
    overall = (1 + by_class.sum(axis=0)) / (1 + by_class.sum(axis=0)).sum()
    if exposure is not None:  # a class is not expected of texts that leave it unknown
        overall = overall * exposure
        overall /= overall.sum(axis=1, keepdims=True)
    spread = (by_class + 2 * overall) / (by_class.sum(axis=1, keepdims=True) + 2)
    return np.sqrt(rel_entr(spread, overall).sum(axis=1).clip(min=0)) + 0.02


def _scale(table: Floats, idf: Floats, matrix: RowBlocks, columns: Integers) -> Floats:
    """Scale the vectors by idf, in place, so that the texts' sums centre on zero with unit length.

    The first are those of the `columns`. Returns the total of the sums' squares in each dimension.
    """
    if not (seen := len(columns)):
        return np.zeros(table.shape[1], np.float32)
    texts = matrix.shape[0]
    shares = matrix.transposed_times(np.ones(texts, np.float32))[columns] * idf[:seen]
    table -= shares @ table[:seen] / shares.sum()
    table *= idf[:, None]
    sums = matrix.every(-(-texts // 2000))[:, columns] @ table[:seen]
    total = (squares := np.square(sums).mean(axis=0)).sum() or 1
    table /= np.sqrt(total)
    return texts * squares / total
