"""The model behind the suggestions, which is quick enough to be fitted after every answer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from clue_tf.clustering.guessing import SHARPENING, Guesser, name_vectors
from clue_tf.clustering.space import TextSpace
from clue_tf.datasets.classes import in_words
from clue_tf.datasets.project import Decision, State
from clue_tf.encoders.frozen import TextVectors
from clue_tf.text.sequences import Floats, Integers

# The centroids take most of a fit's time and move slowly, so they are kept for this many actions.
_ACTIONS_BETWEEN_CENTROIDS = 6


def training_answers(state: State) -> dict[int, Decision]:
    """Those of the estimate are left out, or it would flatter the model."""
    answers = state.answers().items()
    return {text: each for text, each in answers if each.classes and each.origin != "random"}


@dataclass(frozen=True)
class LiveModel:
    """A model for one state of a project. Its rows are the texts of the guesser's space."""

    state: State
    texts: Integers  # the project's number for each row
    guesser: Guesser
    centroids_version: int

    @classmethod
    def fitted(
        cls,
        state: State,
        space: TextSpace,
        texts: Integers,
        encoder: TextVectors,
        earlier: "LiveModel | None",
    ) -> "LiveModel":
        """The state must have at least two classes."""
        if earlier and earlier.state.classes == state.classes and earlier.guesser.space is space:
            model = replace(earlier, state=state)
            is_recent = state.version - earlier.centroids_version < _ACTIONS_BETWEEN_CENTROIDS
            had_labels = len(earlier.guesser.labelled) > 0
            if is_recent and had_labels:
                return model.learning_from(training_answers(state), keeps_centroids=True)
            guesser = earlier.guesser
        else:
            classes = {each.name: each.description for each in state.classes.values()}
            said = [f"{in_words(name)} {about}" for name, about in classes.items()]
            names = name_vectors(classes, encoder.of_texts)
            nothing = np.empty(0, int), np.empty((0, len(classes)), np.float32)
            guesser = Guesser(space, names, encoder.tokenizer.of_texts(said), *nothing)
        return cls(state, texts, guesser, state.version).learning_from(training_answers(state))

    def learning_from(
        self, answers: Mapping[int, Decision], *, keeps_centroids: bool = False
    ) -> "LiveModel":
        """The model that these answers alone would give."""
        texts = [text for text in answers if text in self.row_of]
        targets = np.zeros((len(texts), len(self.classes)), np.float32)
        for row, text in zip(targets, texts, strict=True):
            row[np.searchsorted(self.classes, answers[text].classes)] = 1
        guesser = replace(
            self.guesser,
            labelled=np.array([self.row_of[text] for text in texts], int),
            targets=targets,
            earlier=self.guesser.by_centroids if keeps_centroids else None,
        )
        return replace(self, guesser=guesser)

    @cached_property
    def classes(self) -> list[int]:
        """The id of the class in each column."""
        return [*self.state.classes]

    @cached_property
    def row_of(self) -> dict[int, int]:
        return {text: row for row, text in enumerate(self.texts.tolist())}

    @cached_property
    def probabilities(self) -> Floats:
        return self.guesser.probabilities()

    def scores(self, vectors: Floats) -> Floats:
        """For any texts, which need not have neighbours in the space."""
        kernel, bias = self.guesser.probe
        return SHARPENING * (vectors @ kernel + bias)

    def probabilities_of(self, text: int, vector: Floats) -> Floats:
        if text in self.row_of:
            return self.probabilities[self.row_of[text]]
        return softmax(self.scores(vector))
