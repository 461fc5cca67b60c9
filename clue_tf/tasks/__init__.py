"""What is asked of a model: its targets, its losses, its answers, and how they are scored.

Prediction imports this with NumPy alone, so the methods for training import SciPy themselves.
"""

from clue_tf.tasks.label_tree import LabelTree
from clue_tf.tasks.multi_label import MultiLabel
from clue_tf.tasks.ordered import Ordered
from clue_tf.tasks.single_label import SingleLabel
from clue_tf.tasks.task import Label, Targets, Task

__all__ = ["MULTI_LABEL", "ORDERED", "SINGLE_LABEL", "TASKS", "Label", "Targets", "Task"]

SINGLE_LABEL, MULTI_LABEL, ORDERED = SingleLabel(), MultiLabel(), Ordered()
TASKS: dict[str, Task] = {x.name: x for x in (SINGLE_LABEL, MULTI_LABEL, ORDERED, LabelTree())}


def task_named(name: str, level_separator: str | None = None) -> Task:
    """The task that a file names. Only a tree has a `level_separator`."""
    return LabelTree(level_separator) if level_separator else TASKS[name]
