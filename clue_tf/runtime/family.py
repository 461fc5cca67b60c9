"""What every kind of saved model can do."""

from operator import or_

from clue_tf.text.featurizers import Featurizer
from clue_tf.text.sequences import Floats
from clue_tf.text.tokens import Tokens


class Family:
    """Subclasses take a `SavedModel`. Texts come as tokens, already cut to its length."""

    featurizers: list[Featurizer]
    reads_new_texts = True
    reads_spelling = False  # whether it needs `Tokens.texts`

    def __call__(self, tokens: Tokens) -> Floats:
        """Each text's scores, from which the task makes probabilities."""
        raise NotImplementedError

    def known(self, words: list[str]) -> list[bool]:
        return self.featurizers[0].known(words)

    def vectors(self, tokens: Tokens) -> Floats:
        """What each text has become by the last layer."""
        return self(tokens)

    def alignments(self, text: Tokens) -> Floats | None:
        """(layers, clusters, tokens), if the model aligns tokens to clusters."""
        return None

    def clusters(self, words: list[str]) -> list[int | None] | None:
        """Each word's cluster, if words share vectors."""
        return None

    def word_vectors(self, words: list[str]) -> Floats:
        """The words in the space where CluE's centroids start."""
        raise NotImplementedError

    def members(self, words: list[str]) -> dict[int, list[str]]:
        """Those of `words` that are in each cluster, in their order."""
        members: dict[int, list[str]] = {}
        for word, cluster in zip(words, self.clusters(words) or (), strict=False):
            if cluster is not None:
                members.setdefault(cluster, []).append(word)
        return dict(sorted(members.items()))


class WithLinearPath(Family):
    """A network and a linear model, whose scores are added. All else is the network's."""

    def __init__(self, network: Family, path: Family, factors: tuple[float, float]) -> None:
        self._network, self._path, self._factors = network, path, factors
        self.featurizers = network.featurizers + path.featurizers
        self.reads_spelling = network.reads_spelling

    def __call__(self, tokens: Tokens) -> Floats:
        of_network, of_path = self._factors
        return of_network * self._network(tokens) + of_path * self._path(tokens)

    def known(self, words: list[str]) -> list[bool]:
        """An encoder may lack the emoji, or a whole script, that the path has learned."""
        return [*map(or_, self._network.known(words), self._path.known(words))]

    def vectors(self, tokens: Tokens) -> Floats:
        return self._network.vectors(tokens)

    def alignments(self, text: Tokens) -> Floats | None:
        return self._network.alignments(text)

    def clusters(self, words: list[str]) -> list[int | None] | None:
        return self._network.clusters(words)

    def word_vectors(self, words: list[str]) -> Floats:
        return self._network.word_vectors(words)
