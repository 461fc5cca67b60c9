"""The Keras layers of CluE and of the cluster embedding. Each works alone in any Keras model.

In the shapes, D is the size of a token's vector, K is the number of clusters, and "..." stands for
any leading axes, such as the batch and the tokens. The equations are numbered as in the CluE paper.
"""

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
