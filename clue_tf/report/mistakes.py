"""A run's mistakes with the scores of their words, as the report's script takes them."""

import logging
import random
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from clue_tf.report.deadline import Deadline
from clue_tf.runs.finished import FinishedRun
from clue_tf.runtime.classifier import word_scores
from clue_tf.runtime.deletion import tokens_read
from clue_tf.runtime.explanation import scored_pieces
from clue_tf.text.features import features_of

log = logging.getLogger(__name__)

# Together these keep the page under 10 MB.
LONGEST_TEXT = 32_000  # characters, which is about all that a spreadsheet's cell holds
_LONGEST_SHOWN = 2000  # as in report.js
MOST_BYTES = 6_000_000

_TEXTS_TIMED = 8
# Texts differ in how long each of their words takes, so an estimate is stretched by this factor.
_MARGIN = 2


class Speed:
    """How long the run's model takes on this machine, as timed on a few of the run's texts."""

    def __init__(self, run: FinishedRun, deadline: Deadline) -> None:
        self._saved, model = run.opened
        texts = random.Random(0).choices(run.texts, k=_TEXTS_TIMED)
        seconds = deadline.seconds_for(lambda: model.predict_proba(texts))
        self.seconds_a_text = seconds / len(texts)
        self._seconds_a_word = seconds / max(sum(len(self._words(text)) for text in texts), 1)

    def seconds_to_explain(self, text: str) -> float:
        return _MARGIN * self._seconds_a_word * max(tokens_read(self._words(text)), 1)

    def _words(self, text: str) -> list[str]:
        return self._saved.tokenizer(text)[: self._saved.max_length]


def mistakes(run: FinishedRun, deadline: Deadline, speed: Speed) -> list[dict[str, Any]]:
    """The surest first. Those that there is time for have their words' scores, in `pieces`."""
    wrong = run.wrong_decisions.sort_values("sure", ascending=False, kind="stable")
    log.info("Scoring the words of %s mistakes", f"{len(wrong):,}")
    model = run.opened[1]
    explicable = set(model.labels if model.scorer.reads_new_texts else ())
    rows: Any = wrong.drop(columns=["right"]).to_dict("records")
    listed, size = [], 0
    for mistake in rows:
        text, label = run.texts[mistake.pop("place")], mistake["about"]
        if features := features_of(text):
            mistake["features"] = [f"{name}: {cell[:100]}" for name, cell in features.items()]
        if len(text) > LONGEST_TEXT:
            mistake["text"] = text[:LONGEST_TEXT] + " […]"
        # Word scores take most of the bytes, and must leave room to list the other mistakes.
        is_wanted = label in explicable and size < MOST_BYTES / 2
        seconds = deadline.seconds_left()
        if is_wanted and seconds and speed.seconds_to_explain(text) < seconds:
            scored = word_scores(model, text, label)
            mistake["pieces"] = scored_pieces(text[:_LONGEST_SHOWN], model.saved.tokenizer, *scored)
        size += len(as_json(mistake).encode())
        if size > MOST_BYTES:
            break
        listed.append(mistake)
    return listed


def as_json(value: Any) -> str:
    """JSON that is safe inside a script element."""
    return htmlsafe_json_dumps(value, separators=(",", ":"), ensure_ascii=False)
