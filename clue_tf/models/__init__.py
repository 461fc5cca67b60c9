"""The networks. Importing this package lets Keras load a saved one."""

from clue_tf.models import clue, compact, pretrained
from clue_tf.models.reference import networks

__all__ = ["clue", "compact", "networks", "pretrained"]
