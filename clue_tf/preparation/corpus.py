"""A split with its tokens and its vocabulary: all that a method of fitting reads."""

import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from statistics import fmean
from typing import Any, Self

import numpy as np

from clue_tf.config import Config
from clue_tf.datasets.sources import name_of, short_name
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.errors import ClueError
from clue_tf.preparation.examples import Examples
from clue_tf.preparation.split import Split
from clue_tf.preparation.start import Start
from clue_tf.preparation.teaching import SoftLabels, Teaching
from clue_tf.recipes import FEW_WORDS
from clue_tf.settings import DATA_SETTINGS, TokenSettings
from clue_tf.tasks import Task, skew
from clue_tf.text.featurizers import WordFeaturizer
from clue_tf.text.parsing import spacy_pipeline
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Integers, Sequences
from clue_tf.text.tfidf import TfIdf
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors import WordVectors, load_vectors, with_unseen_words
from clue_tf.text.vocabulary import Vocabulary, fit_vocabulary, words_in_many_texts

log = logging.getLogger(__name__)

_ROWS_COUNTED, _ROWS_FOR_PIECES = 2000, 20_000
# A model file spells out no word of the training rows unless this many different ones have it.
_FEWEST_ROWS_TO_SPELL = 5
_ROUNDING_ERROR = 1e-3


class Corpus:
    def __init__(
        self,
        split: Split,
        settings: dict[str, Any],
        cache: dict[Any, Any] | None = None,
        teaching: Teaching | None = None,
    ) -> None:
        """`settings` are the user's. `cache` has what an earlier corpus read or tokenized."""
        self.split, self.settings, self._cache = split, settings, {} if cache is None else cache
        name = short_name(split.source) if split.source else ""
        config, rows = Config.from_recipe(name, **settings), split.train
        self.task, self.labels = rows.task, rows.distinct_labels()
        self.tokenizer = _tokenizer(config)
        tokens_of_rows = self._tokenized("train", rows.texts)
        self.labelled = Examples(rows, tokens_of_rows, self.labels, bool(config.class_weight))
        # With a teacher, both of these have its texts too, and only the first its probabilities.
        self.soft_train = self.train = self.labelled
        self.teaching, self.unlabelled = teaching, Tokens.of([])
        if teaching:
            taught = self._taught(teaching.labels)
            self.soft_train, self.train = self.labelled + taught, self.labelled + taught.hardened()
        elif config.use_unlabelled:
            self.unlabelled = self._tokenized("unlabelled", rows.unlabelled)
        texts = self.train.tokens + self.unlabelled
        self.vocabulary, self.word_counts = fit_vocabulary(
            texts, config.min_count, config.max_words
        )

        lengths = np.r_[tokens_of_rows.lengths, self.unlabelled.lengths]
        median = float(np.median(np.maximum(lengths, 1)))
        sizes: dict[str, Any] = {"classes": len(self.labels), "rows": len(self.train)}
        self.start = split.start if split.start and split.start.suits(config) else None
        if self.start:
            sizes["new_rows"] = int(self.start.is_new(rows).sum())
        few_words = len(self.vocabulary.words) <= FEW_WORDS
        self._recipe = partial(Config.from_recipe, name, config.has_long_texts(median), few_words)
        self._fitted = partial(_fitted, name, self.task, sizes | {"median_length": median})
        self.config = config = self._fitted(self._recipe(**settings))
        self.max_length, self.batch_size = config.max_length or 0, config.batch_size or 0
        if self._cache.get("vectors", [None])[0] != self.vocabulary.words:
            self._cache["vectors"] = self.vocabulary.words, {}
        self._vectors: dict[tuple[str, int, bool], tuple[list[str], WordVectors]]
        self._vectors = self._cache["vectors"][1]
        self._rare_words_of_pieces: dict[str, set[str]] = {}  # for each source of vectors
        if config.parser:
            spacy_pipeline(config.parser)  # so that a wrong name is refused at once

    @classmethod
    def read(
        cls,
        source: Any,
        test: Any,
        settings: dict[str, Any],
        validation: Any = None,
        start: Start | None = None,
    ) -> Self:
        if validation is not None:  # which the user means to keep apart
            settings = {"final_pass": False} | settings
        if test is not None:
            settings = {"split": "official"} | settings
        if start:
            settings = start.settings | settings | {"encoder": start.settings["encoder"]}
        config = Config.from_recipe(short_name(name_of(source)), **settings)
        return cls(Split.read(source, test, config, validation, start), settings)

    def warn_of_unused_rows(self) -> None:
        count = len(self.split.train.unlabelled)
        if count and not (len(self.unlabelled) or self.teaching):
            log.warning("Left out %s rows that have no label.", f"{count:,}")

    @property
    def holdout(self) -> Examples:
        rows = self.split.holdout
        return Examples(rows, self._tokenized("holdout", rows.texts), self.labels)

    @property
    def test(self) -> Examples | None:
        rows = self.split.test
        return Examples(rows, self._tokenized("test", rows.texts), self.labels) if rows else None

    @cached_property
    def class_rows(self) -> Integers:
        """How many training and holdout rows have each class."""
        counts = self.task.class_counts(chain(self.split.train.labels, self.split.holdout.labels))
        return np.array([counts[label] for label in self.labels])

    @property
    def is_skewed(self) -> bool:
        """With several labels to a text, each label has its own shift and threshold in any case."""
        return self.task.is_exclusive and skew.is_skewed(self.class_rows)

    @property
    def confidence_bytes(self) -> int:
        """What a byte budget must leave for the calibration that follows the fit."""
        classes = len(self.labels)
        of_skew = skew.added_bytes(classes) if self.is_skewed else 0
        return self.task.confidence_bytes(classes) + of_skew

    @property
    def checkpoint(self) -> PretrainedEncoder:
        """The pretrained encoder that the settings name."""
        config = self.config
        if (source := config.encoder) not in self._cache:
            self._cache[source] = PretrainedEncoder.read(source)
        if (shape := (source, config.encoder_layers, config.table_slice)) not in self._cache:
            self._cache[shape] = self._cache[source].reduced(*shape[1:])
        return self._cache[shape]

    @cached_property
    def pieces(self) -> PieceFeaturizer:
        checkpoint = self.checkpoint
        length = checkpoint.length(self.max_length)
        return PieceFeaturizer(
            checkpoint.tokenizer, length, checkpoint.facts["prefix"], self.tokenizer
        )

    @cached_property
    def mean_pieces(self) -> float:
        """Of a training text, from a sample."""
        sample = self.train.tokens.take(slice(None, None, 1 + len(self.train) // _ROWS_COUNTED))
        return float(np.mean(self.pieces(sample).inputs["pieces"].lengths))

    @cached_property
    def common_words(self) -> list[str]:
        """The words that a model file may spell out, by falling count and then by spelling.

        A teacher's texts are made from the rows, so they do not make a word common.
        """
        common = words_in_many_texts(self.labelled.tokens + self.unlabelled, _FEWEST_ROWS_TO_SPELL)
        counts = dict(zip(self.vocabulary.words, self.word_counts.tolist(), strict=True))
        return sorted(common & counts.keys(), key=lambda word: (-counts[word], word))

    @cached_property
    def frequent_pieces(self) -> Integers:
        """The encoder's ids in a sample of the labelled texts, the commonest first.

        A file shows which pieces these are, so those with digits are left out. They are few enough
        that a phone number could be put together from them.
        """
        tokens = self.labelled.tokens
        sample = tokens.take(slice(None, None, 1 + len(tokens) // _ROWS_FOR_PIECES))
        counts = np.bincount(
            self.pieces(sample).inputs["pieces"].ids - 1, minlength=self.pieces.size
        )
        counts[self.pieces.with_digits()] = 0
        return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]

    def inputs(self, tokens: Tokens) -> dict[str, Sequences]:
        """What a network reads of these texts."""
        words = WordFeaturizer(self.vocabulary, self.max_length, self.config.parser)(tokens).inputs
        return words | self.pieces(tokens).inputs if self.config.is_pretrained else words

    @property
    def all_texts(self) -> Sequences:
        """The word ids of the training rows, then of the unlabelled ones."""
        return self.vocabulary.encode(self.train.tokens + self.unlabelled).cut(self.max_length)

    @cached_property
    def tfidf(self) -> TfIdf:
        unit_length = self.config.tfidf_scale == "unit"
        return TfIdf.fit(self.all_texts, len(self.vocabulary), unit_length=unit_length)

    def config_for(self, **settings: Any) -> Config:
        """The settings of a model on this corpus: its own recipe's, then those the user gave."""
        shaping = self.config.model_dump(include=DATA_SETTINGS)
        config = self._recipe(**self.settings | shaping | settings)
        for key, value in shaping.items():
            if getattr(config, key) != value:
                raise ClueError(f"{key} shapes the data, so pass it to prepare, not build_model.")
        if config.is_pretrained and config.encoder != self.config.encoder:
            raise ClueError("A pretrained encoder shapes the data, so pass it to prepare too.")
        return self._fitted(config)

    def config_for_rows(self, config: Config, rows: int) -> Config:
        """`config`, with the steps that were left to the data chosen again."""
        asked = self._recipe(**self.settings)
        left = {key: None for key in ("max_steps", "eval_every") if getattr(asked, key) is None}
        return self._fitted(config.changed(**left), rows=rows)

    def with_settings(self, settings: dict[str, Any], *, with_test: bool = True) -> "Corpus":
        split = self.split if with_test else replace(self.split, test=None)
        return Corpus(split, settings, self._cache, self.teaching)

    def with_teaching(self, teaching: Teaching | None) -> "Corpus":
        is_same = teaching is self.teaching
        return self if is_same else Corpus(self.split, self.settings, self._cache, teaching)

    def with_holdout(self) -> "Corpus":
        """The corpus of the final pass, in which the holdout trains too."""
        both, teaching = self.labelled + self.holdout, self.teaching
        tokens = self._cache | {(self.tokenizer, "train"): both.tokens}
        if teaching:
            teaching = replace(teaching, labels=teaching.for_final_pass())
            del tokens[self.tokenizer, "taught"]
        return Corpus(replace(self.split, train=both.rows), self.settings, tokens, teaching)

    def with_words(self, count: int) -> Self:
        """The same rows, in which only the `count` most frequent words are known."""
        cut = copy(self)
        cut.vocabulary = Vocabulary(self.vocabulary.words[:count])
        cut.word_counts, cut._vectors = self.word_counts[:count], dict(self._vectors)
        vars(cut).pop("tfidf", None)
        return cut

    def vectors(self, config: Config) -> WordVectors:
        """The vocabulary's starting vectors, read once however many models are built."""
        return self.all_vectors(config)[1].first(len(self.vocabulary.words))

    def all_vectors(self, config: Config) -> tuple[list[str], WordVectors]:
        """The vocabulary, then any other words and pieces that the saved model is to know."""
        key = (config.vectors, config.width, config.knows_unseen_words)
        if key not in self._vectors:
            words = self.vocabulary.words
            vectors = load_vectors(config.vectors, words, self.word_counts, config.width)
            if config.knows_unseen_words and vectors.source != "none":
                words, vectors = with_unseen_words(vectors.source, words, config.width, pieces=True)
            # Building a model writes the source and the width that were found into its settings.
            for width in (config.width, vectors.width, vectors.width // 2 * 2):
                self._vectors[vectors.source, width, key[2]] = words, vectors
            self._vectors[key] = words, vectors
        return self._vectors[key]

    def pretrained_words(self, config: Config) -> list[str]:
        """The words and pieces that the saved model knows from its vectors' source alone."""
        if not config.knows_unseen_words:
            return []
        source = self.vectors(config).source
        if (key := ("words of", source)) not in self._cache:
            self._cache[key], _ = with_unseen_words(source, [], config.width, pieces=True)
        return self._cache[key]

    def rare_words_of_pieces(self, config: Config) -> set[str]:
        """The rare words whose starting vector is the mean of pieces that the saved model knows."""
        words, vectors = self.all_vectors(config)
        if vectors.source not in self._rare_words_of_pieces:
            spelling = Vocabulary([*self.common_words, *self.pretrained_words(config)])
            row_of = {word: row for row, word in enumerate(words)}
            row_of_id = np.array([row_of.get(word, 0) for word in spelling.by_id()])
            found = self._rare_words_of_pieces[vectors.source] = set()
            for word in self.vocabulary.words:
                if word not in spelling and (pieces := spelling.pieces(word)):
                    mean = vectors.matrix[row_of_id[pieces]].mean(axis=0)
                    if np.abs(mean - vectors.matrix[row_of[word]]).max() < _ROUNDING_ERROR:
                        found.add(word)
        return self._rare_words_of_pieces[vectors.source]

    def _taught(self, soft: SoftLabels) -> Examples:
        own = self.labelled.rows
        labels = self.task.quantile(soft.probabilities, 0.5, self.labels)
        weights = own.weights and [fmean(own.weights)] * len(labels)
        rows = replace(own, texts=soft.texts, labels=labels, weights=weights, extras={})
        tokens = self._tokenized("taught", soft.texts)
        return Examples(rows, tokens, self.labels, soft_targets=soft.probabilities)

    def _tokenized(self, part: str, texts: Sequence[str]) -> Tokens:
        if (self.tokenizer, part) not in self._cache:
            self._cache[self.tokenizer, part] = self.tokenizer.of_texts(texts)
        return self._cache[self.tokenizer, part]


def _fitted(name: str, task: Task, sizes: dict[str, Any], config: Config, **others: int) -> Config:
    if config.select_by != "macro_f1":
        config = config.changed(select_by=task.measure)
    return config.fitted_to(name, **sizes | others)


def _tokenizer(settings: TokenSettings) -> Tokenizer:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    stop_words = ENGLISH_STOP_WORDS if settings.drop_stop_words else frozenset()
    return Tokenizer(
        settings.mask_numbers, settings.keep_punctuation, stop_words, settings.tokenizer_version
    )
