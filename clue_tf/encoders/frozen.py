"""A pretrained encoder as it was published, run in NumPy."""

from clue_tf.encoders.encoder import PretrainedEncoder

unit_means = PretrainedEncoder.vectors
