"""How a byte budget can be divided among n-grams, clusters and precision."""

from dataclasses import dataclass

from clue_tf.config import Config
from clue_tf.linear.search import Axes, Choice, from_the_middle

# For spelling some of each cluster's words, which `info` lists. Prediction does not use them.
_SPELLING_SHARE = 0.03


@dataclass(frozen=True)
class Shape:
    ngrams: int
    own_ngrams: int
    clusters: int
    weight_bits: int
    buckets: int

    @property
    def cluster_bits(self) -> int:
        return _cluster_bits(self.weight_bits)

    def __str__(self) -> str:
        own = f"{self.own_ngrams:,} with their own {self.weight_bits}-bit vectors"
        return f"{self.ngrams:,} n-grams, {own}, {self.clusters:,} clusters"


def _cluster_bits(weight_bits: int) -> int:
    return min(weight_bits + 2, 16)  # more, since many n-grams share each error


@dataclass(frozen=True)
class Room:
    """The shapes open to a model with these settings and this many classes."""

    config: Config
    classes: int
    bytes: int  # for the keys, the pointers and the vectors

    def axes(self) -> Axes:
        """The values to try. An axis that the user has fixed, or that has no effect, has one."""
        config = self.config
        clusters_are_open = config.embedding != "se" and config.num_clusters is None
        share_is_open = config.embedding == "me" and config.own_words is None
        return {
            "pointer_bits": (2, 4, 6, 8, 10) if clusters_are_open else (0,),
            "own_share": (0.02, 0.1, 0.3, 0.55, 0.8) if share_is_open else (0,),  # of the bits
            "weight_bits": (config.weight_bits,) if config.weight_bits else (2, 3, 4, 5, 7),
            "key_bits": (6, 8, 10),  # one in 2 ** key_bits other n-grams passes for a stored one
        }

    def first_choice(self) -> Choice | None:
        """Of the choices that fit, the nearest to the middle of the axes."""
        fitting = (each for each in from_the_middle(self.axes()) if self.shape(each, 2**31))
        return next(fitting, None)

    def shape(self, choice: Choice, available: int) -> Shape | None:
        """The most n-grams that fit, of those `available`; None if not even one for each class."""
        embedding, width = self.config.embedding, self.classes - 1
        # In a mixture, one value of the pointer says that the n-gram has its own vector.
        reserved = embedding == "me"
        clusters = self.config.num_clusters or 2 ** choice["pointer_bits"] - reserved
        clusters *= embedding != "se"
        an_ngram = (
            choice["key_bits"] + 2 + max(clusters + reserved - 1, 1).bit_length() * (clusters > 0)
        )
        a_vector = width * choice["weight_bits"]
        bits = 8 * self.bytes * (1 - _SPELLING_SHARE * (clusters > 0))
        bits -= clusters * width * _cluster_bits(choice["weight_bits"])

        if embedding == "se":
            own = ngrams = min(bits // (an_ngram + a_vector), available)
        else:
            own = self.config.own_words if reserved else 0
            if own is None:
                # Bits that there are no more n-grams for go to own vectors.
                own = max(choice["own_share"] * bits, bits - an_ngram * available) // a_vector
                own = min(own, available // 2)
            ngrams = min((bits - own * a_vector) // an_ngram, available)
        if own < 0 or ngrams < min(max(own + clusters, self.classes), available):
            return None
        own = min(own, ngrams)
        spare = int((bits - own * a_vector) // ngrams - an_ngram)
        buckets = min(int(ngrams) << min(choice["key_bits"] + spare, 16), 2**32)
        return Shape(int(ngrams), int(own), clusters, choice["weight_bits"], buckets)
