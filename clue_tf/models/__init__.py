"""The networks. Importing this package lets Keras load a saved one."""

from clue_tf.models import clue, compact, pretrained, reference

__all__ = ["clue", "compact", "pretrained", "reference"]
