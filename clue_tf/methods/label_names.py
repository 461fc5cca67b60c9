"""Each class's name as one more training text, which is much of what a rare class has."""

import re

from clue_tf.config import Config
from clue_tf.datasets.corpus import Rows
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.text.tokens import Tokens


def label_names(corpus: Corpus, config: Config) -> list[Examples]:
    """Nothing if the settings say so, or if some name has no letters."""
    names = [_in_words(label) for label in corpus.labels]
    if not (config.label_names and all(any(map(str.isalpha, name)) for name in names)):
        return []
    return [examples_of(corpus, corpus.tokenizer.of_texts(names), corpus.labels)]


def examples_of(corpus: Corpus, tokens: Tokens, classes: list[str]) -> Examples:
    """Texts that have one of the corpus's classes each."""
    labels = [*map(corpus.task.label_of, classes)]
    rows = Rows(tokens.texts, labels, corpus.train.rows.columns, task=corpus.task)
    return Examples(rows, tokens, corpus.labels)


def _in_words(label: str) -> str:
    """Both card_arrival and CardArrival become two words."""
    return re.sub(r"[_\W]+|(?<=[a-z])(?=[A-Z])", " ", label).lower().strip()
