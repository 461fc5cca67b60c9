"""The numbers that define a CluE network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ClueSpec:
    """`network.keras` stores these, so a new field needs a default that keeps old files' meaning.

    Most are the settings of the same name.
    """

    vocabulary_size: int
    num_classes: int
    autoencoder: str | None  # "plain" or "variational"
    use_cudnn: bool
    width: int
    num_clusters: int
    num_layers: int
    score: str
    alpha: float
    dropout: float
    word_dropout: float
    lambda_cluster: float
    lambda_reconstruction: float
    lambda_kl: float
    reconstruction_samples: int | None
    precision: str
