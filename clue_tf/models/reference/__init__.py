"""The networks that the CluE paper compares itself with. See docs/papers/reproducing.md."""

from clue_tf.models.reference import convolutional, graph, recurrent, topic_memory, transformer

__all__ = ["convolutional", "graph", "recurrent", "topic_memory", "transformer"]
