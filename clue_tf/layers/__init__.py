"""The papers' Keras layers. Each works alone in any Keras model."""

from clue_tf.layers.centroids import Centroids
from clue_tf.layers.cluster_align import ClusterAlign
from clue_tf.layers.gumbel_cluster_embedding import GumbelClusterEmbedding
from clue_tf.layers.kronecker_aggregate import KroneckerAggregate
from clue_tf.layers.student_t_soft_assign import StudentTSoftAssign

__all__ = [
    "Centroids",
    "ClusterAlign",
    "GumbelClusterEmbedding",
    "KroneckerAggregate",
    "StudentTSoftAssign",
]
