"""How a byte budget can be divided among n-grams, clusters and precision."""

from dataclasses import dataclass
from typing import Protocol

from clue_tf.linear.search import Axes, Choice, from_the_middle
from clue_tf.tasks import Task

# The share of a budget that is kept for the model's calibration, and for spelling out some of each
# cluster's words, which `info` lists.
SPELLING_SHARE = 0.03
# A cluster's rounding error affects many n-grams. So its weights get one more bit than others, or
# up to 8 bits if the clusters then take no more than this share of the budget.
_FINE_CLUSTERS_SHARE = 0.05


class ShapeSettings(Protocol):
    """The settings by which a user can fix a part of the shape."""

    @property
    def embedding(self) -> str: ...

    @property
    def num_clusters(self) -> int | None: ...

    @property
    def own_words(self) -> int | None: ...

    @property
    def weight_bits(self) -> int | None: ...


@dataclass(frozen=True)
class Shape:
    """The sizes of a compressed n-gram model."""

    ngrams: int
    own_ngrams: int  # those that have a vector of their own, and share no cluster's
    clusters: int
    weight_bits: int
    cluster_bits: int
    buckets: int  # that the n-grams are hashed into

    def __str__(self) -> str:
        own = f"{self.own_ngrams:,} with their own {self.weight_bits}-bit vectors"
        return f"{self.ngrams:,} n-grams, {own}, {self.clusters:,} clusters"


@dataclass(frozen=True)
class ByteBudget:
    """The shapes open to a model with these settings and this many classes."""

    config: ShapeSettings
    task: Task
    classes: int
    bytes: int  # for the keys, the pointers and the vectors
    reserved: int  # of those, for the calibration that is added later

    def axes(self) -> Axes:
        """The values to try. An axis that the user has fixed, or that has no effect, has one."""
        config = self.config
        clusters_are_open = config.embedding != "se" and config.num_clusters is None
        share_is_open = config.embedding == "me" and config.own_words is None
        return {
            "pointer_bits": (2, 4, 6, 8, 10) if clusters_are_open else (0,),
            "own_share": (0.02, 0.1, 0.3, 0.55, 0.8) if share_is_open else (0,),  # of the bits
            "weight_bits": (config.weight_bits,) if config.weight_bits else (2, 3, 4, 5, 7),
            "key_bits": (6, 8, 10),  # other n-grams collide with a key once in 2 ** key_bits
        }

    def choices(self) -> list[Choice]:
        """Those that fit, the nearest to the middle of the axes first."""
        return [choice for choice in from_the_middle(self.axes()) if self.shape(choice, 2**31)]

    def shape(self, choice: Choice, available: int) -> Shape | None:
        """The most n-grams that fit, of those `available`; None if too few do."""
        # Where classes compete, only the differences of their scores need to be stored.
        width = self.classes - 1 if self.task.is_exclusive else self.classes
        embedding = self.config.embedding
        reserved = 8 * self.reserved
        weight_bits, key_bits = choice["weight_bits"], choice["key_bits"]
        an_ngram, a_vector = key_bits + 2, width * weight_bits  # Elias-Fano coding adds the 2
        bits, clusters, cluster_bits = 8 * self.bytes, 0, weight_bits
        if embedding == "se":
            bits -= reserved
            ngrams = own = min(bits // (an_ngram + a_vector), available)
        else:
            # In a mixture, one value of the pointer says that the n-gram has its own vector.
            own_pointers = 1 if embedding == "me" else 0
            clusters = self.config.num_clusters or 2 ** choice["pointer_bits"] - own_pointers
            an_ngram += max(clusters + own_pointers - 1, 1).bit_length()
            affordable = int(_FINE_CLUSTERS_SHARE * bits / (clusters * width))
            cluster_bits = max(min(weight_bits + 1, 16), min(affordable, 8))
            bits -= max(int(SPELLING_SHARE * bits), reserved)
            bits -= clusters * width * cluster_bits
            if embedding != "me":
                own = 0
            elif self.config.own_words is not None:
                own = self.config.own_words
            else:
                # If every available n-gram fits, the bits that are left over go to own vectors.
                own = max(int(choice["own_share"] * bits), bits - an_ngram * available) // a_vector
                own = min(own, available // 2)
            ngrams = min((bits - own * a_vector) // an_ngram, available)
        if bits <= 0 or ngrams < min(max(own + clusters, self.classes), available):
            return None
        spare = (bits - own * a_vector) // ngrams - an_ngram
        buckets = min(ngrams << min(key_bits + spare, 16), 2**32)
        return Shape(ngrams, min(own, ngrams), clusters, weight_bits, cluster_bits, buckets)
