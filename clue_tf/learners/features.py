"""A logistic regression over a row's feature columns, whose scores are added to the text's."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from threadpoolctl import threadpool_limits

from clue_tf.learners.learner import Learner
from clue_tf.linear.fitting import fit_linear, logistic, ridge
from clue_tf.model_file.saved_model import Part
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.preparation.feature_columns import KNOTS, feature_columns, with_features
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.features import FIRST_VALUE, Column, interpolation
from clue_tf.settings import LearnerSettings
from clue_tf.text.sequences import Floats

_PENALTIES = (0.03, 0.3, 3)  # among which the holdout chooses
# A number's curve is a smooth one, plus a step for each knot. The steps count this much.
_SHARE_OF_STEPS = 0.1


class FeatureLearner(Learner[LearnerSettings]):
    description = "the feature columns"
    refit_cost = 0

    def __init__(self, corpus: Corpus, settings: LearnerSettings) -> None:
        super().__init__(corpus, settings)
        self._columns = feature_columns(corpus)

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        self.facts["features"] = {x.name: x.kind if x.values else "unused" for x in self._columns}
        holdout, task = self.corpus.holdout, self.corpus.task
        parts = {penalty: self._part(rows, penalty) for penalty in _PENALTIES}

        def loss(penalty: float) -> float:
            scores = self.scores(parts[penalty], holdout.tokens) + _prior(rows)
            return task.calibration(scores, holdout.targets)[1]

        self._penalty = min(parts, key=loss)
        return parts[self._penalty]

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part:
        return self._part(rows, self._penalty)

    def _part(self, rows: Examples, penalty: float) -> Part:
        rows, classes = with_features(rows), len(self.corpus.labels)
        kernel = np.zeros((sum(each.rows for each in self._columns), classes), np.float32)
        bias = np.zeros(classes, np.float32)
        if len(rows) and any(column.values for column in self._columns):
            kernel, bias = self._fitted(rows, penalty)
        architecture = {"columns": [*map(asdict, self._columns)]}
        return Part("features", architecture, {"classes.kernel": kernel, "classes.bias": bias}, 1)

    def _fitted(self, rows: Examples, penalty: float) -> tuple[Floats, Floats]:
        shares = [_shares(x.positions(rows.rows.texts), x.rows) for x in self._columns]
        bases = [*map(_basis, self._columns)]
        matrix = hstack([each @ basis for each, basis in zip(shares, bases, strict=True)], "csr")
        prior = _prior(rows)
        frequencies = rows.rows.task.probabilities(prior[None].copy())

        penalties = np.r_[np.full(matrix.shape[1], penalty), 0].astype(np.float32)[:, None]
        curvatures = np.outer(np.r_[matrix.power(2).sum(axis=0), len(rows)], frequencies)
        start = np.vstack([np.zeros((matrix.shape[1], len(prior))), prior])
        loss, units = partial(logistic, examples=rows), (curvatures + penalties) ** -0.5
        with threadpool_limits(1):  # with several threads the sums would differ from run to run
            weights = fit_linear(matrix, loss, ridge(penalties), start, units, 200, 1e-5)

        # The text's scores hold the classes' prior already, and it must not count twice.
        kernels, bias = [], weights[-1] - prior
        each_ones = np.split(weights[:-1], np.cumsum([basis.shape[1] for basis in bases])[:-1])
        for own_shares, basis, own in zip(shares, bases, each_ones, strict=True):
            # A value that no row had, or a column that is left out, then counts as an average one.
            kernel, seen = basis @ own, own_shares.mean(axis=0)
            bias += seen @ kernel
            is_learned = (seen > 0) | (np.arange(len(seen)) >= FIRST_VALUE)
            kernels.append((kernel - seen @ kernel) * is_learned[:, None])
        return np.vstack(kernels).astype(np.float32), bias


def _prior(rows: Examples) -> Floats:
    """The scores that give each class its share of the rows."""
    shares = (rows.indicators.sum(axis=0) + 0.5) / (len(rows) + 1)
    return rows.rows.task.scores_of(shares[None].astype(np.float32))[0]


def _shares(positions: np.ndarray, size: int) -> csr_array:
    """How much of each of `size` rows each position takes."""
    below, above, shares = interpolation(positions)
    cells = np.tile(np.arange(len(positions)), 2), np.r_[below, above]
    return csr_array((np.r_[1 - shares, shares], cells), (len(positions), size))


def _basis(column: Column) -> csr_array:
    """The column's rows, in terms of the weights that are fitted."""
    own = eye_array(column.rows, dtype=np.float32, format="csr")
    if column.kind != "number" or len(column.values) <= KNOTS:
        return own
    smooth = np.linspace(FIRST_VALUE, FIRST_VALUE + KNOTS - 1, len(column.values))
    curve = _shares(np.r_[:FIRST_VALUE, smooth], FIRST_VALUE + KNOTS)
    return hstack([curve, own * _SHARE_OF_STEPS], "csr")
