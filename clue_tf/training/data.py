"""A source, split and encoded for training."""

import os
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from clue_tf.config import Config, DataSettings
from clue_tf.datasets import sources
from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.splits import resplit_80_20, sample_rows, split_rows
from clue_tf.errors import ClueError, listing
from clue_tf.text.sequences import UNKNOWN, Integers, Sequences
from clue_tf.text.tfidf import TfIdf
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.vectors import WordVectors, load_vectors
from clue_tf.text.vocabulary import Vocabulary, fit_vocabulary
from clue_tf.training.batches import Batches

if TYPE_CHECKING:
    import tensorflow as tf


class Data:
    """What `prepare` returns. `train`, `holdout`, `test`, `labels` and `words` are public."""

    def __init__(self, source: str, test_source: str | None, settings: dict[str, Any]) -> None:
        self.source, self.test_source, self._settings = source, test_source, settings
        self._name = sources.short_name(source)
        config = Config.from_recipe(self._name, **settings)
        rows, self.test_rows = _read(source, test_source, config)
        self.columns = rows.columns
        self.train_numbers, self.holdout_numbers = _split(rows, config)
        self.holdout_rows = rows.take(self.holdout_numbers)
        rows = rows.take(self.train_numbers)
        self.labels = rows.distinct_labels()

        self.tokenizer = _tokenizer(config)
        self.vocabulary, self._word_counts, texts = fit_vocabulary(
            map(self.tokenizer, rows.texts), config.min_count, config.max_words
        )
        self._fitted = partial(
            Config.fitted_to,
            dataset=self._name,
            classes=len(self.labels),
            rows=len(rows),
            median_length=float(np.median(texts.lengths)),
        )
        self.config = config = self._fitted(config)
        assert config.max_length
        assert config.batch_size
        self.max_length, self._batch_size = config.max_length, config.batch_size
        texts = texts.cut(self.max_length)
        unit_length = config.tfidf_scale == "unit"
        self._tfidf = TfIdf.fit(texts, len(self.vocabulary), unit_length=unit_length)
        self.train_batches = self._batches(rows, texts)
        self._vectors: dict[tuple[str, int], WordVectors] = {}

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
        return self._in_order(self.holdout_rows)

    @property
    def test(self) -> "tf.data.Dataset | None":
        """The test rows whose label occurs in training, or None if there is no test split."""
        if not self.test_rows:
            return None
        known = np.flatnonzero(self.test_rows.label_numbers(self.labels) >= 0)
        return self._in_order(self.test_rows.take(known))

    def config_for(self, **settings: Any) -> Config:
        """The settings of a model on this data: its own recipe's, then those the user gave."""
        shaping = self.config.model_dump(include=set(DataSettings.model_fields))
        config = Config.from_recipe(self._name, **self._settings | shaping | settings)
        for key, value in shaping.items():
            if getattr(config, key) != value:
                raise ClueError(f"{key} shapes the data, so pass it to prepare, not build_model.")
        return self._fitted(config)

    def with_words(self, count: int) -> Self:
        """The same rows, in which only the `count` most frequent words are known."""
        cut = copy(self)
        cut.vocabulary = Vocabulary(self.vocabulary.words[:count])
        cut._word_counts = self._word_counts[:count]
        cut._vectors = {key: vectors.first(count) for key, vectors in self._vectors.items()}
        cut._tfidf = replace(self._tfidf, idf=self._tfidf.idf[: len(cut.vocabulary)])
        texts = self.train_batches.texts
        texts = replace(texts, ids=np.where(texts.ids < len(cut.vocabulary), texts.ids, UNKNOWN))
        cut.train_batches = replace(self.train_batches, texts=texts, tfidf=cut._tfidf)
        return cut

    def encode(self, rows: Rows) -> Batches:
        texts = self.vocabulary.encode(map(self.tokenizer, rows.texts), self.max_length)
        return self._batches(rows, texts)

    def vectors(self, config: Config) -> WordVectors:
        """The vocabulary's starting vectors, read once however many models are built."""
        key = (config.vectors, config.width)
        if key not in self._vectors:
            self._vectors[key] = load_vectors(
                config.vectors, self.vocabulary.words, self._word_counts, config.width
            )
        return self._vectors[key]

    def _batches(self, rows: Rows, texts: Sequences) -> Batches:
        labels = rows.label_numbers(self.labels)
        return Batches(texts, labels, self._tfidf, self._batch_size, self.max_length)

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
    if test is None:
        return Data(os.fspath(source), None, settings)
    return Data(os.fspath(source), os.fspath(test), {"split": "official"} | settings)


def _read(source: str, test_source: str | None, config: Config) -> tuple[Rows, Rows | None]:
    if test_source and config.split == "80-20":
        raise ClueError("split=80-20 makes its own test rows. Leave out either it or --test.")
    columns = Columns(config.field, config.text_columns, config.label_column)
    request = Request(columns, config.encoding)
    rows = sources.read_training_rows(source, request)
    if test_source:
        like_training = Request(Columns(config.field), config.encoding, trained_on=rows.columns)
        return rows, sources.read_test_rows(test_source, like_training)
    test = sources.read_own_test_split(source, request)
    return resplit_80_20(rows, test) if config.split == "80-20" else (rows, test)


def _split(rows: Rows, config: Config) -> tuple[Integers, Integers]:
    """Return the numbers of the training rows and of the holdout rows."""
    labels = rows.distinct_labels()
    if len(labels) < 2:
        raise ClueError(f"Every row has the label {labels[0]!r}; training needs at least two.")
    if len(labels) > max(len(rows) / 2, 20):
        raise ClueError(
            f"{len(rows):,} rows have {len(labels):,} different labels ({listing(labels, 3)}), "
            "which look like ids or texts. Name the right column with --label-column."
        )
    used: Integers = np.arange(len(rows))
    if config.max_rows and config.max_rows < len(rows):
        if config.max_rows <= len(labels):
            raise ClueError(f"max_rows must be above the number of classes, {len(labels)}.")
        used = sample_rows(rows, config.max_rows, config.seed)
        rows = rows.take(used)
    fraction = min(config.holdout, (config.max_holdout_rows or len(rows)) / len(rows))
    train, holdout = split_rows(rows, fraction, config.seed)
    return used[train], used[holdout]


def _tokenizer(config: Config) -> Tokenizer:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    stop_words = ENGLISH_STOP_WORDS if config.drop_stop_words else frozenset()
    return Tokenizer(config.mask_numbers, config.keep_punctuation, stop_words)
