"""The networks. Importing this package lets Keras load a saved one."""

from clue_tf.models import clue as clue
from clue_tf.models import compact as compact
