"""The networks that the CluE paper compares itself with. docs/reproducing.md describes them."""

from clue_tf.models.baselines.base import Baseline
from clue_tf.models.baselines.convolutional import TextCnn
from clue_tf.models.baselines.graph import TextLevelGcn
from clue_tf.models.baselines.recurrent import AttentiveBiLstm, BiLstm, Rcnn
from clue_tf.models.baselines.topic_memory import TopicMemoryNetwork
from clue_tf.models.baselines.transformer import Transformer6, Transformer12

BASELINES: dict[str, type[Baseline]] = {
    "textcnn": TextCnn,
    "bilstm": BiLstm,
    "rcnn": Rcnn,
    "att-bilstm": AttentiveBiLstm,
    "transformer-6": Transformer6,
    "transformer-12": Transformer12,
    "tmn": TopicMemoryNetwork,
    "text-level-gcn": TextLevelGcn,
}
