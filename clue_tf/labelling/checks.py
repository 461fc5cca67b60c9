"""How good the live model is, whether more labels help it, and which labels it doubts."""

from typing import Any

import numpy as np

from clue_tf.comparison import is_beyond_chance, paired_difference
from clue_tf.datasets.project import Decision
from clue_tf.labelling.live_model import LiveModel, training_answers
from clue_tf.metrics.intervals import share_interval

FEWEST_FOR_AN_ESTIMATE = 10
_FOLDS = 5
_MOST_DOUBTS = 100
_TIMES_LIKELIER = 1.5  # than the label, that another class must be


def estimate(model: LiveModel) -> dict[str, Any]:
    """How often the first suggestion is right on the texts that were drawn at random.

    The same is found with none, a quarter and a half of the answers, in the order of their giving.
    """
    drawn = {text: x for text, x in model.state.answers().items() if x.origin == "random"}
    scored = {text: x for text, x in drawn.items() if x.classes and text in model.row_of}
    found: dict[str, Any] = {"texts": len(scored), "curve": [], "trend": None}
    found["of_no_class"] = sum(not each.classes for each in drawn.values())
    if len(scored) < FEWEST_FOR_AN_ESTIMATE:
        return found
    answers = sorted(training_answers(model.state).items(), key=lambda each: each[1].version)
    hits = []
    for count in sorted({0, len(answers) // 4, len(answers) // 2, len(answers)}):
        earlier = model if count == len(answers) else model.learning_from(dict(answers[:count]))
        hits.append(_hits(earlier, scored))
        interval = share_interval(sum(hits[-1]), len(scored))
        found["curve"].append(
            {"labels": count, "accuracy": np.mean(hits[-1]), "interval": interval}
        )
    if len(hits) > 1:
        all_right, now, before = (
            [[str(x)] for x in each] for each in ([True] * len(scored), *hits[:-3:-1])
        )
        gain, low, high = paired_difference(all_right, now, before)
        found["trend"] = {"gain": gain, "is_sure": is_beyond_chance(low, high)}
    return found


def doubted(model: LiveModel) -> list[dict[str, Any]]:
    """The answers that a model without them would not give, the least likely first.

    Those of the estimate are not listed, since mending only those that the model dislikes would
    flatter it. Neither are those that the user has already looked at again.
    """
    answers = {text: x for text, x in training_answers(model.state).items() if text in model.row_of}
    texts, found = [*answers], []
    for fold in range(min(_FOLDS, len(texts))):
        left_out = set(texts[fold::_FOLDS])
        others = {text: each for text, each in answers.items() if text not in left_out}
        shares = model.learning_from(others).probabilities
        for text in left_out:
            own, decision = shares[model.row_of[text]], answers[text]
            given = float(own[np.searchsorted(model.classes, decision.classes)].max())
            if own.max() > _TIMES_LIKELIER * given and decision.origin != "doubted":
                found.append((given / own.max(), text, model.classes[own.argmax()]))
    return [{"number": text, "guess": guess} for _, text, guess in sorted(found)[:_MOST_DOUBTS]]


def _hits(model: LiveModel, answers: dict[int, Decision]) -> list[bool]:
    firsts = model.probabilities[[model.row_of[text] for text in answers]].argmax(axis=1)
    pairs = zip(firsts, answers.values(), strict=True)
    return [model.classes[first] in answer.classes for first, answer in pairs]
