"""A search over a small grid, one axis at a time."""

from collections.abc import Callable
from itertools import product
from typing import Any

Axes = dict[str, tuple[Any, ...]]  # each setting's values, in order
Choice = dict[str, Any]


def from_the_middle(axes: Axes) -> list[Choice]:
    """Every choice, the fewest steps from the middle of the axes first."""

    def steps(choice: Choice) -> int:
        return sum(abs(axis.index(choice[name]) - len(axis) // 2) for name, axis in axes.items())

    choices = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return sorted(choices, key=steps)


def coordinate_search(start: Choice, axes: Axes, loss_of: Callable[[Choice], Any]) -> None:
    """Walk along each axis in turn, for as long as the loss falls."""
    best, lowest = start, loss_of(start)
    for name, axis in axes.items():
        place = axis.index(best[name])
        for onwards in (axis[place + 1 :], axis[:place][::-1]):
            for value in onwards:
                if (loss := loss_of(best | {name: value})) >= lowest:
                    break
                best, lowest = best | {name: value}, loss
            if best[name] != axis[place]:
                break
