"""The classifier to beat: sublinear tf-idf of words and word pairs, and a linear SVM."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import vstack
from threadpoolctl import threadpool_limits

from clue_tf.linear.blocks import RowBlocks
from clue_tf.linear.counts import commonest, frequencies, idf_of, matrices, without_rare_numbers
from clue_tf.linear.fitting import fit_linear, hinge, ridge, units_for
from clue_tf.linear.liblinear import Svms
from clue_tf.linear.sampling import has_many_tokens, tolerance, within_memory
from clue_tf.linear.sparse import MANY_CLASSES, sparse_arrays
from clue_tf.model_file.saved_model import Weights
from clue_tf.preparation.examples import Examples
from clue_tf.text.featurizers import TfIdfFeaturizer
from clue_tf.text.sequences import Floats

# In a sparse model, each key and each weight counts as this many against `most_weights`.
_WEIGHTS_A_SPARSE_KEY = 20
_WEIGHTS_A_SPARSE_WEIGHT = 5
_MOST_WEIGHTS_IF_LARGE = 5_000_000  # L-BFGS holds some twenty copies
_TOLERANCE = 0.01  # liblinear's default is 0.1, and scikit-learn's 0.0001 takes twice as long
_PENALTY = 0.5  # which is a C of 1 in `LinearSVC`


@dataclass(frozen=True)
class TfIdfSvm:
    """An SVM over the commonest n-grams that `most_weights` has room for.

    With many classes, it keeps more n-grams, and of each class only the largest weights. Fits share
    nothing, so those to the folds of one corpus cannot leak labels to each other.
    """

    max_length: int
    seed: int
    features: type[TfIdfFeaturizer] = TfIdfFeaturizer
    most_weights: int = 20_000_000

    def fit(self, examples: Examples) -> Weights:
        """The arrays of a part of the kind "tfidf", or of a linear path."""
        classes, most_weights = len(examples.classes), self.most_weights
        is_sparse = classes > MANY_CLASSES
        is_large = has_many_tokens(examples) and not is_sparse
        if is_large:
            examples = within_memory(examples, self.seed)
            most_weights = min(most_weights, _MOST_WEIGHTS_IF_LARGE)
        tokens = examples.tokens.cut(self.max_length)
        keys, _, texts = frequencies(without_rare_numbers(tokens), self.features.ngrams)
        most_keys = most_weights // (_WEIGHTS_A_SPARSE_KEY if is_sparse else classes)
        kept = commonest(texts, most_keys, examples)
        keys, idf = keys[kept], idf_of(texts[kept], len(examples))
        rows = matrices(self.features(keys, idf), tokens)
        arrays: Weights = {"keys": keys.astype(np.int64), "idf": idf}
        if is_large:
            kernel, bias = _fit_in_blocks(RowBlocks(rows), examples)
        else:
            svms = Svms(examples, tol=_TOLERANCE, random_state=self.seed)
            matrix = vstack([*rows], "csr", float)  # or `LinearSVC` would copy it for each class
            if is_sparse:
                most_a_class = most_weights // _WEIGHTS_A_SPARSE_WEIGHT // classes
                return arrays | sparse_arrays(*svms.sparse(matrix, most_a_class))
            kernel, bias = svms.dense(matrix)
        return arrays | {"classes.kernel": kernel, "classes.bias": bias}


def _fit_in_blocks(matrix: RowBlocks, examples: Examples) -> tuple[Floats, Floats]:
    """Minimise `LinearSVC`'s objective. liblinear would hold the matrix 3.5 times over."""
    units = units_for(_PENALTY + np.r_[matrix.squared_columns(), len(examples)])
    start, loss = np.zeros((len(units), len(examples.classes))), partial(hinge, examples=examples)
    with threadpool_limits(1):  # with several threads the sums would differ from run to run
        weights = fit_linear(matrix, loss, ridge(_PENALTY), start, units, 100, tolerance(examples))
    return weights[:-1], weights[-1]
