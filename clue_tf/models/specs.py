"""The numbers that define each network. Most are the settings of the same name.

`network.keras` stores them, so a new field needs a default that keeps the meaning of old files.
"""

from dataclasses import asdict, dataclass, fields
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What every network has: word vectors at one end and classes at the other."""

    vocabulary_size: int
    num_classes: int
    width: int
    embedding: str
    word_clusters: int
    own_words: int
    num_codebooks: int
    temperature: float
    anneal_rate: float
    min_temperature: float
    dropout: float
    word_dropout: float
    precision: str
    use_cudnn: bool
    task: str = "single-label"

    def stored(self) -> dict[str, Any]:
        """Without the fields that are at their defaults, which earlier releases do not know."""
        defaults = {field.name: field.default for field in fields(self)}
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}


@dataclass(frozen=True, kw_only=True)
class ClueSpec(Spec):
    autoencoder: str | None  # "plain" or "variational"
    num_clusters: int
    num_layers: int
    score: str
    alpha: float
    lambda_cluster: float
    lambda_reconstruction: float
    lambda_kl: float
    reconstruction: str
    reconstruction_samples: int | None
    lambda_alignment: float = 0.0

    @property
    def refines(self) -> bool:
        """Whether the alignment refines the tokens' states, as in equations 9 to 11."""
        return True


@dataclass(frozen=True, kw_only=True)
class PretrainedSpec(ClueSpec):
    facts: dict[str, Any]  # the encoder's name, sizes and licence, as a model file has them
    shapes: dict[str, list[int]]  # of its tokenizer, its table, its positions and its widest kernel
    trained_layers: int
    head: str
    lambda_contrast: float = 0.0

    @property
    def refines(self) -> bool:
        return self.head != "align"


@dataclass(frozen=True, kw_only=True)
class CompactSpec(Spec):
    encoder: str
    hidden_units: int


@dataclass(frozen=True, kw_only=True)
class ReferenceSpec(Spec):
    parser: str | None
