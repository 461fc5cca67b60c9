"""What is asked of a model: its targets, its losses, its answers, and how they are scored.

Prediction imports this with NumPy alone, so the methods for training import SciPy themselves.
"""

from clue_tf.tasks.multi_label import MultiLabel
from clue_tf.tasks.single_label import SingleLabel
from clue_tf.tasks.task import Label, Targets, Task

__all__ = ["MULTI_LABEL", "SINGLE_LABEL", "TASKS", "Label", "Targets", "Task"]

SINGLE_LABEL, MULTI_LABEL = SingleLabel(), MultiLabel()
TASKS: dict[str, Task] = {task.name: task for task in (SINGLE_LABEL, MULTI_LABEL)}
