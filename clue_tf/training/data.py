"""A split, encoded for training."""

import logging
import os
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from clue_tf.config import Config
from clue_tf.datasets.corpus import Rows
from clue_tf.datasets.sources import short_name
from clue_tf.errors import ClueError
from clue_tf.runtime.functions import Floats
from clue_tf.settings import DATA_SETTINGS
from clue_tf.text import parsing
from clue_tf.text.sequences import UNKNOWN, Sequences
from clue_tf.text.tfidf import TfIdf
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.vectors import WordVectors, load_vectors, with_unseen_words
from clue_tf.text.vocabulary import Vocabulary, fit_vocabulary
from clue_tf.training.batches import Batches
from clue_tf.training.split import Split

if TYPE_CHECKING:
    import tensorflow as tf

log = logging.getLogger(__name__)


class Data:
    """What `prepare` returns. `train`, `holdout`, `test`, `labels` and `words` are public."""

    def __init__(self, split: Split, settings: dict[str, Any]) -> None:
        self.split, self.settings = split, settings
        self._name = short_name(split.source) if split.source else ""
        config, rows = Config.from_recipe(self._name, **settings), split.train
        self.labels = rows.distinct_labels()
        self.tokenizer = _tokenizer(config)
        texts = chain(rows.texts, rows.unlabelled if config.use_unlabelled else ())
        self.vocabulary, self._word_counts, encoded = fit_vocabulary(
            map(self.tokenizer, texts), config.min_count, config.max_words
        )
        median_length = float(np.median(encoded.lengths))
        self._recipe = partial(Config.from_recipe, self._name, config.has_long_texts(median_length))
        self._fitted = partial(
            Config.fitted_to,
            dataset=self._name,
            classes=len(self.labels),
            rows=len(rows),
            median_length=median_length,
        )
        self.config = config = self._fitted(self._recipe(**settings))
        assert config.max_length
        assert config.batch_size
        self.max_length, self._batch_size = config.max_length, config.batch_size
        # The training rows, then the unlabelled ones.
        self.all_texts = encoded.cut(self.max_length)
        self.rows_cut = int(np.sum(encoded.lengths[: len(rows)] > self.max_length))
        unit_length = config.tfidf_scale == "unit"
        self.tfidf = TfIdf.fit(self.all_texts, len(self.vocabulary), unit_length=unit_length)
        self._train_heads = self._heads(rows)
        self._vectors: dict[tuple[str, int, bool], tuple[list[str], WordVectors]] = {}

    @property
    def words(self) -> list[str]:
        """The word of each id."""
        return ["<pad>", "<unk>", *self.vocabulary.words]

    @property
    def train(self) -> "tf.data.Dataset":
        """One epoch of (inputs, labels), in a new order on each pass."""
        from clue_tf.training import streams

        return streams.epochs(self.train_batches, self.config.seed)

    @property
    def holdout(self) -> "tf.data.Dataset":
        return self._in_order(self.split.holdout)

    @property
    def test(self) -> "tf.data.Dataset | None":
        """The test rows whose label occurs in training, or None if there is no test split."""
        if not (rows := self.split.test):
            return None
        return self._in_order(rows.take(np.flatnonzero(rows.label_numbers(self.labels) >= 0)))

    @property
    def train_batches(self) -> Batches:
        rows = self.split.train
        batches = self._batches(rows, self.all_texts[: len(rows)], self._train_heads)
        return replace(batches, weights=self.row_weights(rows))

    def row_weights(self, rows: Rows) -> Floats | None:
        """How much each row counts in training, with a mean of 1. None if all count alike."""
        if rows.weights is None and not self.config.class_weight:
            return None
        weights = np.array(rows.weights or [1] * len(rows), float)
        if self.config.class_weight:
            labels = rows.label_numbers(self.labels)
            weights /= np.bincount(labels, weights)[labels]
        return (weights / weights.mean()).astype(np.float32)

    def config_for(self, **settings: Any) -> Config:
        """The settings of a model on this data: its own recipe's, then those the user gave."""
        shaping = self.config.model_dump(include=DATA_SETTINGS)
        config = self._recipe(**self.settings | shaping | settings)
        for key, value in shaping.items():
            if getattr(config, key) != value:
                raise ClueError(f"{key} shapes the data, so pass it to prepare, not build_model.")
        return self._fitted(config)

    def for_more_rows(self, config: Config, rows: int) -> Config:
        """`config`, with the steps that were left to the data chosen again."""
        asked = self._recipe(**self.settings)
        left = {key: None for key in ("max_steps", "eval_every") if getattr(asked, key) is None}
        return self._fitted(config.changed(**left), rows=rows)

    def without_test(self) -> Self:
        blind = copy(self)
        blind.split = replace(self.split, test=None)
        return blind

    def with_words(self, count: int) -> Self:
        """The same rows, in which only the `count` most frequent words are known."""
        cut, ids = copy(self), self.all_texts.ids
        cut.vocabulary = Vocabulary(self.vocabulary.words[:count])
        cut._word_counts = self._word_counts[:count]
        cut.tfidf = replace(self.tfidf, idf=self.tfidf.idf[: len(cut.vocabulary)])
        cut.all_texts = replace(
            self.all_texts, ids=np.where(ids < len(cut.vocabulary), ids, UNKNOWN)
        )
        cut._vectors = dict(self._vectors)
        return cut

    def encode(self, rows: Rows) -> Batches:
        texts = self.vocabulary.encode(map(self.tokenizer, rows.texts), self.max_length)
        return self._batches(rows, texts, self._heads(rows))

    def vectors(self, config: Config) -> WordVectors:
        """The vocabulary's starting vectors, read once however many models are built."""
        return self.all_vectors(config)[1].first(len(self.vocabulary.words))

    def all_vectors(self, config: Config) -> tuple[list[str], WordVectors]:
        """The vocabulary, then any other words and pieces that the saved model is to know."""
        key = (config.vectors, config.width, config.knows_unseen_words)
        if key not in self._vectors:
            words = self.vocabulary.words
            vectors = load_vectors(config.vectors, words, self._word_counts, config.width)
            if config.knows_unseen_words and vectors.source != "none":
                words, vectors = with_unseen_words(vectors.source, words, config.width, pieces=True)
            # Building a model writes the source and the width that were found into its settings.
            for width in (config.width, vectors.width, vectors.width // 2 * 2):
                self._vectors[vectors.source, width, key[2]] = words, vectors
            self._vectors[key] = words, vectors
        return self._vectors[key]

    def _heads(self, rows: Rows) -> Sequences | None:
        tokenized = (self.tokenizer(text)[: self.max_length] for text in rows.texts)
        return parsing.heads(self.config.parser, tokenized) if self.config.parser else None

    def _batches(self, rows: Rows, texts: Sequences, heads: Sequences | None) -> Batches:
        labels = rows.label_numbers(self.labels)
        return Batches(texts, labels, self.tfidf, self._batch_size, self.max_length, heads=heads)

    def _in_order(self, rows: Rows) -> "tf.data.Dataset":
        from clue_tf.training import streams

        return streams.in_order(self.encode(rows))


def prepare(
    source: str | os.PathLike[str], *, test: str | os.PathLike[str] | None = None, **settings: Any
) -> Data:
    """Read, split and encode a named data set, a CSV file or a data folder.

    `test` replaces the source's own test split. `settings` are those of docs/settings.md, such as
    `field="title"` or `recipe="paper"`.
    """
    source = os.fspath(source)
    if test is not None:
        test, settings = os.fspath(test), {"split": "official"} | settings
    config = Config.from_recipe(short_name(source), **settings)
    split = Split.read(source, test, config)
    if split.train.unlabelled and not config.use_unlabelled:
        log.warning("Left out %s rows that have no label.", f"{len(split.train.unlabelled):,}")
    return Data(split, settings)


def _tokenizer(config: Config) -> Tokenizer:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    stop_words = ENGLISH_STOP_WORDS if config.drop_stop_words else frozenset()
    return Tokenizer(config.mask_numbers, config.keep_punctuation, stop_words)
