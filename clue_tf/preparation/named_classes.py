"""Turning the names of classes into texts that a model can learn from."""

import logging
from dataclasses import replace

from clue_tf.datasets.classes import Classes, in_words, says_something
from clue_tf.datasets.corpus import Rows
from clue_tf.errors import ClueError, listing
from clue_tf.tasks import Label
from clue_tf.tasks.partial_label import PartialLabel

log = logging.getLogger(__name__)

# An encoder was trained on sentences, and places a bare name less well.
_TEMPLATES = ("{}", "This is about {}.", "a text about {}")
# In these, a name is about as faint as the topic of a real text.
_WORDY_TEMPLATES = (
    "Hello, there is something I have been meaning to ask you: {}. Could you get back to me today?",
    "Last week they said much the same thing again, this time on {}, and so did a few others.",
)


def texts_of_name(name: str, description: str = "") -> list[str]:
    """None if the name is a number, and there is no description."""
    words = in_words(name) if says_something(name) else ""
    texts = [template.format(words) for template in _TEMPLATES if words]
    if description:  # which says more than the name, and so counts as much as all of those
        texts = [*texts[:1], description, f"{words}: {description}".removeprefix(": ")]
    return [*dict.fromkeys(texts)]


def with_names(rows: Rows, classes: Classes) -> Rows:
    """The rows, followed by some for each named class, which are made from its name."""
    if not classes:
        return rows
    counts = rows.task.class_counts(rows.labels)
    if others := [name for name in rows.distinct_labels() if name not in classes]:
        log.info("The rows also have these classes, which are kept: %s.", listing(others))
    pairs = [(text, name) for name in classes for text in texts_of_name(name, classes[name])]
    if mute := classes.keys() - counts.keys() - {name for _, name in pairs}:
        raise ClueError(
            f"No row has the classes {listing(sorted(mute))}, and their names say nothing. Add a "
            "tab and a description after each name."
        )
    labels = rows.labels
    if not rows.task.is_exclusive and counts and classes.keys() - counts.keys():
        # Whoever labelled these rows was not asked about a class that none of them has.
        labels = [_deciding(label, frozenset(counts)) for label in labels]
    texts = [text for text, _ in pairs]
    names = replace(
        rows,
        texts=texts,
        labels=[rows.task.label_of(name) for _, name in pairs],
        weights=None,
        extras={role: [""] * len(texts) for role in rows.extras},
        train_only=frozenset(texts),
    )
    return replace(rows, labels=labels, classes=[*classes, *others]) + names


def wordy_names(rows: Rows) -> Rows:
    """For each class of the rows, texts that stand in for a holdout where there are no others."""
    pairs = [
        (template.format(in_words(name)), rows.task.label_of(name))
        for name in filter(says_something, rows.distinct_labels())
        for template in _WORDY_TEMPLATES
    ]
    texts, labels = [text for text, _ in pairs], [label for _, label in pairs]
    return Rows(texts, labels, rows.columns, task=rows.task)


def _deciding(label: Label, classes: frozenset[str]) -> Label:
    return label if isinstance(label, PartialLabel) else PartialLabel(label, classes)
