"""A linear classifier for each class by itself."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from clue_tf.tasks.task import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def one_vs_rest(
    estimator: Any, features: Any, indicators: "csr_array", weights: Array | None
) -> Iterator[tuple[Array, float]]:
    """Each class's weights and bias. scikit-learn's own wrapper takes no weights for the rows."""
    for members in indicators.T.tocsr():
        has = members.toarray().ravel() > 0
        if has.all() or not has.any():  # which scikit-learn refuses
            yield np.zeros(features.shape[1], np.float32), 5.0 if has.any() else -5.0
        else:
            estimator.fit(features, has, sample_weight=weights)
            yield estimator.coef_[0].astype(np.float32), float(estimator.intercept_[0])
