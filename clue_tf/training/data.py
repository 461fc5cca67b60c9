"""Data as a researcher's own `fit` takes it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from clue_tf.config import Config
from clue_tf.datasets.sources import Source
from clue_tf.engine.batches import Batches
from clue_tf.errors import ClueError
from clue_tf.plan.plan import ModelPlan, Settings
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.settings import CorpusSettings
from clue_tf.training.planning import full_request, make_plan, read_corpus, warn_of_unused_rows

if TYPE_CHECKING:
    import tensorflow as tf


class Data:
    """What `prepare` returns.

    Attributes:
        labels: The classes, in the order of a network's outputs.
        words: The word of each id.
    """

    def __init__(self, corpus: Corpus, plan: ModelPlan, request: Settings) -> None:
        self.corpus, self.plan, self.request = corpus, plan, request
        self.labels, self.words = corpus.labels, corpus.vocabulary.by_id()
        self.batch_size = plan.config.batch_size or 1

    @property
    def train(self) -> "tf.data.Dataset":
        """One epoch of (inputs, labels), in a new order on each pass."""
        from clue_tf.engine import streams

        return streams.epochs(self.batches(self.corpus.train), self.plan.config.seed)

    @property
    def holdout(self) -> "tf.data.Dataset":
        """The holdout's (inputs, labels), in order."""
        return self._in_order(self.corpus.holdout)

    @property
    def test(self) -> "tf.data.Dataset | None":
        """The test rows whose label occurs in training, or None if there is no test split."""
        if not (test := self.corpus.test):
            return None
        known, names = set(self.labels), map(self.corpus.task.names, test.rows.labels)
        return self._in_order(test.take(np.flatnonzero([*map(known.issuperset, names)])))

    def batches(self, examples: Examples) -> Batches:
        return Batches.of(self.corpus, examples, self.batch_size)

    def _in_order(self, examples: Examples) -> "tf.data.Dataset":
        from clue_tf.engine import streams

        return streams.in_order(self.batches(examples))


def prepare(source: Source, *, test: Source | None = None, **settings: Any) -> Data:
    """Read, split and encode a source for Keras's `fit`.

    Args:
        source: Any source that `train` takes.
        test: Rows that replace the source's own test split.
        **settings: Any of docs/reference/settings.md, such as `field="title"` or `recipe="paper"`.
            There is no pretrained encoder unless `encoder` asks for one.

    Returns:
        The splits as `tf.data` streams, with the labels and the words.
    """
    request = full_request(settings, test)
    asked = Config.from_recipe(**request)
    if asked.teacher not in ("auto", "none"):
        raise ClueError("teacher is for `train`. Its texts would change the words of the data.")
    corpus = read_corpus(source, request, test)
    # The vectors are left for `build_model`, since each model's recipe has its own.
    plan = make_plan(
        corpus, {"encoder": asked.encoder} | request | {"vectors": "none"}, chooses=False
    )
    warn_of_unused_rows(plan, corpus)
    [model] = plan.candidates
    request["encoder"] = model.config.encoder
    return Data(corpus.with_settings(model.settings_for(CorpusSettings)), model, request)
