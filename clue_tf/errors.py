"""The error that users are meant to see, and help with wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class ClueError(ValueError):
    """A problem with the input or the settings, described so that the user can mend it.

    It is a `ValueError`. The `clue-tf` command prints its message and exits with status 2.
    """


class BudgetError(ClueError):
    """A model does not fit in `max_size`."""

    def __init__(self, message: str, smallest: int = 0) -> None:
        super().__init__(message)
        self.smallest = smallest  # The smallest budget in which the model would fit.


def too_small(model: str, budget: int, smallest: int) -> BudgetError:
    return BudgetError(
        f"With these labels and settings, {model} does not fit in {budget:,} bytes. The smallest "
        f"budget that works is --max-size {smallest}.",
        smallest,
    )


class OfflineError(ClueError):
    """A download is needed, and the machine has no network or was told not to use it.

    This is the only failed download after which training may go on with a lesser model.
    """


def not_in_numpy(reason: str) -> ClueError:
    """The error for a network that a .clue file cannot hold, for the given `reason`."""
    return ClueError(
        f"A .clue file predicts in NumPy, and cannot hold this network: {reason}. "
        "Keep it with network.save, and predict, explain and plot with clue_tf.from_keras."
    )


def listing(names: Iterable[str], most: int = 12) -> str:
    """Quote the first `most` names and count the others."""
    quoted = [repr(name if len(name) <= 60 else name[:60] + "…") for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def counted(number: int, noun: str) -> str:
    """The number with its noun in the singular or the plural, as in "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def nearest(name: str, valid: Iterable[str]) -> str:
    """List the valid names that look most like a mistyped one."""
    return listing(get_close_matches(name, list(valid), n=3, cutoff=0))
