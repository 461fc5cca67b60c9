"""Texts as vectors, with a graph of each one's nearest neighbours."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from clue_tf.runtime.formulas import unit_length
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens

# Finding the neighbours takes quadratic time, so callers take a sample of a larger corpus.
MOST_TEXTS = 20_000

_NEIGHBOURS = 15
_COMPONENTS = 128
_STEM = 5  # letters


class TextSpace:
    """At least two texts, with an encoder's unit vector for each."""

    def __init__(self, vectors: Floats, tokens: Tokens) -> None:
        self.vectors, self.tokens = vectors, tokens

    def __len__(self) -> int:
        return len(self.vectors)

    def joined(self, others: "TextSpace") -> "TextSpace":
        """With more texts, whose neighbours are looked for only among these, which is quick."""
        both = TextSpace(np.vstack([self.vectors, others.vectors]), self.tokens + others.tokens)
        search = NearestNeighbors(n_neighbors=self.neighbours.shape[1], algorithm="brute")
        search.fit(both.centred[: len(self)])
        of_others = search.kneighbors(both.centred[len(self) :], return_distance=False)
        both.neighbours = np.vstack([self.neighbours, of_others])
        return both

    @cached_property
    def centred(self) -> Floats:
        """Unit vectors without what all the texts share, such as their language and style."""
        return unit_length(self.vectors - self.vectors.mean(axis=0))

    @cached_property
    def axes(self) -> tuple[Floats, Floats]:
        """The variance along each principal axis, with a mean of 1, and those axes as columns."""
        variances, axes = np.linalg.eigh(self.centred.T @ self.centred)
        return variances[::-1].clip(min=0) / (variances.mean() or 1), axes[:, ::-1].copy()

    @cached_property
    def components(self) -> Floats:
        """Unit vectors of the first principal components, on which k-means is quick."""
        return unit_length(self.centred @ self.axes[1][:, :_COMPONENTS])

    @cached_property
    def smoothed_components(self) -> Floats:
        """The same, drawn towards their neighbours, so that groups stand out more."""
        return unit_length(self.smoothed(self.components, pull=0.8, rounds=5))

    @cached_property
    def neighbours(self) -> Integers:
        """Each text's nearest others, the nearest first."""
        # Among few texts, more neighbours would reach into other groups.
        count = min(_NEIGHBOURS, max(len(self) // 10, 1))
        search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(self.centred)
        return search.kneighbors(return_distance=False)

    @cached_property
    def graph(self) -> csr_array:
        """Multiplying by this replaces each text's row by the mean of its neighbours' rows."""
        texts, count = self.neighbours.shape
        edges = np.ones(texts * count, np.float32), self.neighbours.ravel()
        nearest = csr_array((*edges, count * np.arange(texts + 1)), (texts, texts))
        return normalize(nearest + nearest.T, "l1")

    def smoothed(self, values: Floats, pull: float, rounds: int = 3) -> Floats:
        """Each text's values, mixed with its neighbours'. `pull` is the neighbours' share."""
        mixed = values
        for _ in range(rounds):
            mixed = pull * (self.graph @ mixed) + (1 - pull) * values
        return mixed

    def agreement(self, groups: Integers) -> float:
        """How often a text's neighbours are in its own group."""
        return float(np.mean(groups[self.neighbours] == groups[:, None]))

    def kappa(self, groups: Integers) -> float:
        """The agreement beyond chance, as Cohen's kappa. It is near 1 if groups lie apart."""
        chance = float(np.square(np.bincount(groups) / len(groups)).sum())
        return (self.agreement(groups) - chance) / (1 - chance) if chance < 1 else 0

    @cached_property
    def words(self) -> csr_array:
        """The tf-idf of each text's stems, which tell apart texts that the encoder finds alike."""
        return self.words_of(self.tokens)

    def words_of(self, others: Tokens) -> csr_array:
        """The same of other texts, without any stem that these texts lack."""
        return csr_array(self._tfidf.transform(self._counts(others)))

    @cached_property
    def _tfidf(self) -> TfidfTransformer:
        return TfidfTransformer(sublinear_tf=True).fit(self._counts(self.tokens))

    @cached_property
    def _stems(self) -> dict[str, int]:
        stems = dict.fromkeys(["", *(word[:_STEM] for word in self.tokens.words)])
        return {stem: number for number, stem in enumerate(stems)}

    def _counts(self, tokens: Tokens) -> csr_array:
        stem_of_word = np.array([self._stems.get(word[:_STEM], -1) for word in tokens.words], int)
        texts, stems = np.arange(len(tokens)).repeat(tokens.lengths), stem_of_word[tokens.ids]
        cells = texts[stems >= 0], stems[stems >= 0]
        ones = np.ones(len(cells[0]), np.float32)
        return csr_array((ones, cells), (len(tokens), len(self._stems)))
