"""Chen and Gimpel's cluster embedding."""

from typing import Any

import keras
from keras import ops
from keras.initializers import RandomUniform

from clue_tf.layers.basic import WordTable
from clue_tf.layers.tensors import INTEGERS, Shape, Tensor, gumbel_softmax
from clue_tf.text.sequences import PADDING

_STEPS_AT_ONE_TEMPERATURE = 500


@keras.saving.register_keras_serializable("clue_tf")
class GumbelClusterEmbedding(keras.layers.Layer):
    """An `Embedding` in which words share vectors: each learns which cluster's vector to use.

    In training, a word mixes the clusters' vectors by a Gumbel-Softmax sample of its row of
    `.logits`, (input_dim, num_clusters). Otherwise it takes the vector of its largest logit, so
    `.pointers()` and `.clusters`, (num_clusters, output_dim), are all that need be stored.

    Args:
        input_dim: The number of word ids.
        output_dim: The size of a vector.
        num_clusters: The number of vectors that the words share.
        temperature: The temperature of the samples at the start. A lower one gives samples that
            are closer to a single cluster.
        anneal_rate: The temperature is multiplied by exp(−anneal_rate × training steps), in stages
            of 500 steps.
        min_temperature: The temperature at which annealing stops.
        mask_zero: Whether the id 0 is padding, which later layers should ignore.
        **kwargs: The arguments of every Keras layer, such as `name` and `dtype`.
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        num_clusters: int,
        *,
        temperature: float = 0.9,
        anneal_rate: float = 0.0,
        min_temperature: float = 0.1,
        mask_zero: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.input_dim, self.output_dim, self.num_clusters = input_dim, output_dim, num_clusters
        self.temperature, self.min_temperature = temperature, min_temperature
        self.anneal_rate, self.mask_zero = anneal_rate, mask_zero
        for name in ("input_dim", "output_dim", "num_clusters", "temperature", "min_temperature"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}.")
        if not anneal_rate >= 0:
            raise ValueError(f"anneal_rate must be at least 0, not {anneal_rate}.")
        self.supports_masking = mask_zero
        self.autocast = False  # half precision would round large ids that come as floats
        self.seed_generator = keras.random.SeedGenerator()

        self.logit_table = WordTable(
            input_dim, num_clusters, RandomUniform(0, 1), dtype=self.variable_dtype, name="logits"
        )
        self.clusters = self.add_weight(
            (num_clusters, output_dim), RandomUniform(-0.1, 0.1), name="clusters"
        )
        self.steps = self.add_weight(
            (), "zeros", INTEGERS, trainable=False, aggregation="only_first_replica", name="steps"
        )
        self.built = True

    @property
    def logits(self) -> Tensor:
        return self.logit_table.embeddings

    def pointers(self) -> Tensor:
        """Find the cluster whose vector each word uses outside training.

        Returns:
            The number of each id's cluster, (input_dim,).
        """
        return ops.argmax(self.logits, axis=1)

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        """Look the words up.

        Args:
            ids: Word ids, in any shape.
            training: Whether to mix the clusters by a random sample, which also counts a step.

        Returns:
            The words' vectors, (..., output_dim).
        """
        logits = self.logit_table(ops.cast(ids, "int32"))
        clusters = ops.cast(self.clusters, self.compute_dtype)
        if not (training and self.trainable):
            return ops.take(clusters, ops.argmax(logits, axis=-1), axis=0)
        sample = gumbel_softmax(logits, self._current_temperature(), self.seed_generator)
        self.steps.assign_add(1)
        return ops.matmul(ops.cast(sample, self.compute_dtype), clusters)

    def _current_temperature(self) -> Tensor:
        stage_start = ops.cast(self.steps - self.steps % _STEPS_AT_ONE_TEMPERATURE, "float32")
        annealed = self.temperature * ops.exp(-self.anneal_rate * stage_start)
        return ops.maximum(annealed, min(self.min_temperature, self.temperature))

    def compute_mask(self, ids: Tensor, previous_mask: Tensor | None = None) -> Tensor:
        return ops.not_equal(ids, PADDING) if self.mask_zero else None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape, self.output_dim)

    def get_config(self) -> dict[str, Any]:
        sizes = ("input_dim", "output_dim", "num_clusters")
        options = ("temperature", "anneal_rate", "min_temperature", "mask_zero")
        return super().get_config() | {name: getattr(self, name) for name in sizes + options}
