"""What each feature column holds, and whether it tells anything about the label."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc

from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runtime.features import Column, checked_number
from clue_tf.text.features import BOOLEANS, TextWithFeatures, category_of, features_of, number_in
from clue_tf.text.vocabulary import FEWEST_ROWS_TO_SPELL

log = logging.getLogger(__name__)

KNOTS = 9  # of a column of numbers, at its quantiles
_MOST_VALUES = 1000
_SHARE_OF_NUMBERS = 0.75  # from which the other cells of a column count as mistakes
_SHARE_OF_COMMON_NUMBERS = 0.8  # from which each gets a knot, since they may be codes
_FEWEST_FOR_AN_ID = 20
_CHANCE = 0.01  # with which a column of pure noise is kept
_GIVEAWAY = 0.98  # the share of the labels that a column alone gets right


def feature_columns(corpus: Corpus) -> list[Column]:
    """A column that the model does not use has no values. Any fault is reported once."""
    if not corpus.split.train.columns.features:
        return []
    return corpus.cached("feature columns", lambda: _checked_columns(corpus))


def with_features(examples: Examples) -> Examples:
    """Without the rows that were made up, such as the names of the classes."""
    is_real = [isinstance(text, TextWithFeatures) for text in examples.rows.texts]
    return examples if all(is_real) else examples.take(np.flatnonzero(is_real))


def quantile_knots(numbers: np.ndarray) -> np.ndarray:
    """Each is the mean of several rows, so that a model file shows no one row's number."""
    size = min(FEWEST_ROWS_TO_SPELL, len(numbers))
    starts = np.linspace(0, len(numbers) - size, KNOTS).astype(int)
    return np.unique(np.sort(numbers)[starts[:, None] + np.arange(size)].mean(axis=1))


def _checked_columns(corpus: Corpus) -> list[Column]:
    split, rows, columns = corpus.split, with_features(corpus.labelled), []
    # The holdout may show what a column holds, but only the training rows show what it tells.
    texts = [*rows.rows.texts, *split.real_holdout.texts]
    others = [*split.train.unlabelled, *split.train.out_of_scope]
    others += split.test.texts if split.test else []
    for name in split.train.columns.features:
        column = _described(name, texts)
        if _is_id(column, texts):
            log.warning("The column %r seems to be an id, so the model leaves it out.", name)
            column = replace(column, values=())
        elif not _tells_of_label(column, rows):
            log.info("The column %r shows no link to the label, so the model leaves it out.", name)
            column = replace(column, values=())
        column.positions(others)  # which raises now, and not once the model has been trained
        columns.append(column)
    return columns


def _filled(name: str, texts: Sequence[str]) -> list[str]:
    return [text for text in texts if category_of(features_of(text).get(name, ""))]


def _described(name: str, texts: Sequence[str]) -> Column:
    texts = _filled(name, texts)
    cells = Counter(features_of(text)[name] for text in texts)
    counts = Counter(category_of(features_of(text)[name]) for text in texts)
    if counts.keys() <= BOOLEANS.keys():
        return Column(name, "boolean", ("no", "yes"))
    numeric = [cell for cell in cells if number_in(cell) is not None]
    has_mostly_numbers = sum(map(cells.__getitem__, numeric)) >= _SHARE_OF_NUMBERS * len(texts)
    if not (has_mostly_numbers and 2 * len(numeric) > len(cells)):
        common = [x for x, n in counts.most_common(_MOST_VALUES) if n >= FEWEST_ROWS_TO_SPELL]
        return Column(name, "category", tuple(sorted(common)))

    column = Column(name, "number", point=_decimal_mark(numeric))
    numbers = np.array([checked_number(column, text) for text in texts])
    values, times = np.unique(numbers, return_counts=True)
    is_common = times >= FEWEST_ROWS_TO_SPELL
    knots = quantile_knots(numbers)
    if times[is_common].sum() >= _SHARE_OF_COMMON_NUMBERS * len(numbers):
        knots = values[is_common] if is_common.sum() <= _MOST_VALUES else knots
    return replace(column, values=tuple(knots.tolist()))


def _decimal_mark(cells: list[str]) -> str:
    """Whether more cells use a point or a comma before their decimals.

    A cell such as 1,250 can be read both ways, and so is not counted.
    """
    votes = Counter[str]()
    for cell in cells:
        place = max(cell.rfind("."), cell.rfind(","))
        is_clear = sum(map(str.isdecimal, cell[place:])) != 3 or {*".,"} <= {*cell}
        votes[cell[place]] += place >= 0 and is_clear
    return "," if votes[","] > votes["."] else "."


def _is_id(column: Column, texts: Sequence[str]) -> bool:
    """Whether no two rows share a value, and the values are names or large whole numbers.

    Rows are often sorted by their labels, and then an id would seem to tell those.
    """
    filled = _filled(column.name, texts)
    cells = {features_of(text)[column.name] for text in filled}
    if len(cells) < max(_FEWEST_FOR_AN_ID, 0.98 * len(filled)):
        return False
    if column.kind != "number":
        return True
    if not all(category_of(cell).isdecimal() for cell in cells):
        return False
    numbers = [checked_number(column, text) for text in filled]
    is_counter = max(numbers) - min(numbers) < 20 * len(numbers)
    return is_counter or max(numbers) < 2 * min(numbers)


def _tells_of_label(column: Column, rows: Examples) -> bool:
    """By Pearson's chi-squared test. It also warns of a column that tells too much."""
    if not (column.values and len(rows)):
        return False
    positions = np.rint(column.positions(rows.rows.texts))
    counts = _contingency(positions, rows)
    _warn_if_given_away(column, counts, rows)
    tables = [counts]
    if column.kind == "number":  # a trend is easier to see in a few wide bins
        bins = np.searchsorted(np.quantile(positions, [0.25, 0.5, 0.75]), positions)
        tables.append(_contingency(bins, rows))
    return min(map(_chance_of, tables)) < _CHANCE / len(tables)


def _contingency(bins: np.ndarray, rows: Examples) -> np.ndarray:
    """How many rows of each bin have each class. With several labels, the last counts no class."""
    _, numbers = np.unique(bins, return_inverse=True)
    members = csr_array((np.ones(len(rows)), (numbers, np.arange(len(rows)))))
    unlabelled = members @ (rows.indicators.sum(axis=1) == 0)
    counts = np.c_[(members @ rows.indicators).toarray(), unlabelled]
    return counts[:, counts.any(axis=0)]


def _chance_of(counts: np.ndarray) -> float:
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(chdtrc(freedom, np.sum((counts - expected) ** 2 / expected))) if freedom else 1


def _warn_if_given_away(column: Column, counts: np.ndarray, rows: Examples) -> None:
    right = counts.max(axis=1).sum() / counts.sum()
    by_guessing = counts.sum(axis=0).max() / counts.sum()
    if column.kind == "number" and rows.rows.task.is_exclusive:
        right = max(right, _share_like_neighbour(column, rows))
    if 1 - right <= (1 - _GIVEAWAY) * min(1, 2 * (1 - by_guessing)):
        log.warning(
            f"The column {column.name!r} alone gives the label away, in {right:.0%} of the rows. "
            "If it is filled in only after the label is known, leave it out."
        )


def _share_like_neighbour(column: Column, rows: Examples) -> float:
    """How many rows have the label of the next higher number. Bins would hide such a cut."""
    # Equal numbers are shuffled, since the file may be sorted by its labels.
    shuffled = np.random.default_rng(0).permutation(len(rows))
    order = np.argsort(column.positions(rows.rows.texts)[shuffled], kind="stable")
    labels = rows.targets[shuffled[order]]
    return float(np.mean(labels[1:] == labels[:-1]))
