"""How the linear models save time and memory on a large corpus."""

import logging
import math

from clue_tf.datasets.splits import sample_rows
from clue_tf.preparation.examples import Examples

log = logging.getLogger(__name__)

_MOST_TOKENS_OF_A_QUICK_FIT = 1_000_000
# Settings are chosen on a sample of at most this size.
_TOKENS_SEARCHED = 7_000_000
_ROWS_SEARCHED = 200_000
_MOST_SCORES = 100_000_000  # rows × classes, of which a fit holds three arrays


def is_slow(examples: Examples) -> bool:
    return len(examples.tokens.ids) > _MOST_TOKENS_OF_A_QUICK_FIT


def has_many_tokens(examples: Examples) -> bool:
    return len(examples.tokens.ids) > _TOKENS_SEARCHED


def tolerance(examples: Examples) -> float:
    """When L-BFGS stops. A slow fit stops early, where more steps gained no holdout accuracy."""
    if not is_slow(examples):
        return 1e-4
    return 0.03 if len(examples.classes) < 20 else 0.005


def search_share(examples: Examples) -> float:
    """The share of the rows on which settings are chosen. It is under 1 for a large corpus."""
    return min(_TOKENS_SEARCHED / (1 + len(examples.tokens.ids)), _ROWS_SEARCHED / len(examples), 1)


def within_memory(examples: Examples, seed: int, most_tokens: float = math.inf) -> Examples:
    """As many of the rows as a fit has memory for, with a warning if that is not all."""
    scores = len(examples) * len(examples.classes)
    if (share := min(most_tokens / (1 + len(examples.tokens.ids)), _MOST_SCORES / scores)) < 1:
        log.warning("To bound its memory, the linear model sees %.0f%% of the rows.", 100 * share)
    return sample(examples, share, seed)


def sample(examples: Examples, share: float, seed: int) -> Examples:
    """A stratified sample of that share of the rows."""
    if share >= 1:
        return examples
    most = max(int(share * len(examples)), len(examples.classes))
    return examples.take(sample_rows(examples.rows, most, seed))
