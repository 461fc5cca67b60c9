"""A linear classifier over a frozen encoder's vectors."""

import warnings

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from clue_tf.preparation.examples import Examples
from clue_tf.text.sequences import Floats


def fit_probe(means: Floats, examples: Examples) -> tuple[Floats, Floats]:
    """The kernel and the bias of a logistic regression."""
    # With several threads the sums, and so the model, would differ from run to run.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return examples.rows.task.fit_logistic(means, examples.targets, examples.weights)
