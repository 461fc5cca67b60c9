"""Data as a researcher's own `fit` takes it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from clue_tf.datasets.sources import Source
from clue_tf.errors import ClueError
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.encoder_choice import with_encoder
from clue_tf.preparation.examples import Examples
from clue_tf.streams.batches import Batches

if TYPE_CHECKING:
    import tensorflow as tf


class Data:
    """What `prepare` returns. `corpus` is internal."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.labels, self.words = corpus, corpus.labels, corpus.vocabulary.by_id()

    @property
    def train(self) -> "tf.data.Dataset":
        """One epoch of (inputs, labels), in a new order on each pass."""
        from clue_tf.streams import datasets

        return datasets.epochs(Batches.of(self.corpus, self.corpus.train), self.corpus.config.seed)

    @property
    def holdout(self) -> "tf.data.Dataset":
        return self._in_order(self.corpus.holdout)

    @property
    def test(self) -> "tf.data.Dataset | None":
        """The test rows whose label occurs in training, or None if there is no test split."""
        if not (test := self.corpus.test):
            return None
        known, names = set(self.labels), map(self.corpus.task.names, test.rows.labels)
        return self._in_order(test.take(np.flatnonzero([*map(known.issuperset, names)])))

    def _in_order(self, examples: Examples) -> "tf.data.Dataset":
        from clue_tf.streams import datasets

        return datasets.in_order(Batches.of(self.corpus, examples))


def prepare(source: Source, *, test: Source | None = None, **settings: Any) -> Data:
    """Read, split and encode any source that `train` takes.

    `test` replaces the source's own test split. `settings` are those of docs/reference/settings.md,
    such as `field="title"` or `recipe="paper"`.
    """
    corpus = Corpus.read(source, test, settings)
    corpus.warn_of_unused_rows()
    if corpus.config.teacher not in ("auto", "none"):
        raise ClueError("teacher is for `train`. Its texts would change the words of the data.")
    return Data(with_encoder(corpus) if settings.get("encoder") == "auto" else corpus)
