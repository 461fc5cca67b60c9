"""What every kind of saved model can do."""

from clue_tf.runtime.functions import Floats


class Family:
    """Subclasses take a `SavedModel`. Texts come as tokens, already cut to its length."""

    reads_new_texts = True

    def __call__(self, tokenized: list[list[str]]) -> Floats:
        """Each text's scores, before the softmax."""
        raise NotImplementedError

    def known(self, words: list[str]) -> list[bool]:
        raise NotImplementedError

    def vectors(self, tokenized: list[list[str]]) -> Floats:
        """What each text has become by the last layer."""
        return self(tokenized)

    def alignments(self, tokens: list[str]) -> Floats | None:
        """(layers, clusters, tokens), if the model aligns tokens to clusters."""
        return None

    def clusters(self, words: list[str]) -> list[int | None] | None:
        """Each word's cluster, if words share vectors."""
        return None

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

    def __call__(self, tokenized: list[list[str]]) -> Floats:
        of_network, of_path = self._factors
        return of_network * self._network(tokenized) + of_path * self._path(tokenized)

    def known(self, words: list[str]) -> list[bool]:
        return self._network.known(words)

    def vectors(self, tokenized: list[list[str]]) -> Floats:
        return self._network.vectors(tokenized)

    def alignments(self, tokens: list[str]) -> Floats | None:
        return self._network.alignments(tokens)

    def clusters(self, words: list[str]) -> list[int | None] | None:
        return self._network.clusters(words)
