"""Which text to ask about next."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from clue_tf.clustering.choosing import typical_texts
from clue_tf.datasets.project import State
from clue_tf.labelling.live_model import LiveModel, training_answers
from clue_tf.plan.thresholds import FEWEST_FAIR_ROWS
from clue_tf.text.sequences import Integers

_TYPICAL_TEXTS = (30, 200)  # at least and at most, and otherwise a little over one for each class
# Between these numbers of answers, enough random texts come in between to give a run its holdout.
_FIRST_DRAWS = (10, 99)
_ANSWERS_A_LATER_DRAW = 5


class Question(NamedTuple):
    text: int
    is_random: bool  # if so it is for the estimate, and is shown without suggestions


class Ranking(NamedTuple):
    """A model's texts, by how much their labels would teach it."""

    model: LiveModel
    typical: Integers  # which come first
    doubtful: Integers

    @classmethod
    def of(cls, model: LiveModel, earlier: "Ranking | None") -> "Ranking":
        guesser, shares = model.guesser, model.probabilities
        space, classes = guesser.space, len(model.classes)
        if earlier and earlier.model.classes == model.classes:
            typical = earlier.typical
        else:
            count = min(int(np.clip(1.3 * classes, *_TYPICAL_TEXTS)), len(space))
            doubts = 1 - np.sum(shares * guesser.first_guess, axis=1)
            typical = model.texts[:0]
            if len(guesser.labelled) < count:
                typical = model.texts[typical_texts(space, doubts, count, classes)]
        second, first = np.partition(shares, -2, axis=1)[:, -2:].T
        # A doubtful text among doubtful neighbours teaches more than one that is merely odd.
        merits = space.smoothed(1 - (first - second), pull=0.7) * (1 - first + second)
        return cls(model, typical, model.texts[np.argsort(-merits, kind="stable")])

    def texts(self, state: State) -> Iterable[int]:
        """In order, without the neighbours of those whose decisions the model has not learned."""
        model, learned = self.model, self.model.state.decisions
        unlearned = [
            model.row_of[text]
            for text, each in state.decisions.items()
            if text in model.row_of and not (each.classes and learned.get(text) == each)
        ]
        near = set(model.texts[model.guesser.space.neighbours[unlearned]].ravel().tolist())
        return chain(self.typical, (text for text in self.doubtful if text not in near))


def next_question(
    state: State, drawn: Integers, ranking: Ranking | None, *, wants_random: bool
) -> Question | None:
    """`drawn` has all the texts in a random order. None if every one has been decided."""
    for text, each in state.decisions.items():
        if each.status == "reopened":
            return Question(text, each.origin == "random")
    # Without a model there is nothing to choose by, so those answers may as well count.
    is_random = wants_random or not ranking or _estimate_is_due(state)
    order = drawn if is_random or not ranking else chain(ranking.texts(state), drawn[::-1])
    found = next((int(text) for text in order if text not in state.decisions), None)
    return None if found is None else Question(found, is_random)


def _estimate_is_due(state: State) -> bool:
    chosen = sum(each.origin == "suggested" for each in training_answers(state).values())
    drawn = sum(each.origin == "random" for each in state.decisions.values())
    if chosen <= _FIRST_DRAWS[1]:
        return bool(drawn < np.interp(chosen, _FIRST_DRAWS, (0, FEWEST_FAIR_ROWS)))
    return drawn < chosen / _ANSWERS_A_LATER_DRAW
