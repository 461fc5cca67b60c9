"""A split with its tokens and its vocabulary: all the data that a learner reads."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array

from clue_tf.datasets.corpus import Rows
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.model_kinds import BUILT_IN_ENCODERS
from clue_tf.preparation.examples import Examples
from clue_tf.preparation.split import Split
from clue_tf.recipes import ENCODER_LENGTH, NGRAM_LENGTH
from clue_tf.settings import CorpusSettings, FrozenEncoderSettings, TokenSettings, WordTableSettings
from clue_tf.text.featurizers import WordFeaturizer
from clue_tf.text.parsing import spacy_pipeline
from clue_tf.text.pieces import PieceFeaturizer
from clue_tf.text.sequences import Integers, Sequences
from clue_tf.text.tfidf import TfIdf
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens
from clue_tf.text.vectors import WordVectors, load_vectors, with_unseen_words
from clue_tf.text.vocabulary import (
    FEWEST_ROWS_TO_SPELL,
    Vocabulary,
    fit_vocabulary,
    words_in_many_texts,
)

Value = TypeVar("Value")

_ROWS_FOR_PIECES = 20_000
_BYTES_A_SHIFT = 8


class SoftLabels(NamedTuple):
    """Texts that a teacher has labelled."""

    texts: list[str]
    probabilities: csr_array  # (texts, classes), without the negligible ones


class Corpus:
    def __init__(
        self,
        split: Split,
        settings: CorpusSettings,
        taught: SoftLabels | None = None,
        cache: dict[Hashable, Any] | None = None,
    ) -> None:
        """`cache` has what other corpora of this split have read or tokenized."""
        self.split, self.settings, self.taught = split, settings, taught
        self._cache = {} if cache is None else cache
        self.task, self.labels = split.train.task, split.train.distinct_labels()
        self.max_length = settings.max_length or NGRAM_LENGTH
        self.tokenizer = _tokenizer(settings)
        balanced = bool(settings.class_weight)
        self.labelled = replace(self._examples("train", split.train), balanced=balanced)
        self.train = self.labelled + self._taught(taught) if taught else self.labelled
        # A teacher has labelled those rows, so they are among `train`.
        uses_unlabelled = settings.use_unlabelled and not taught
        self.unlabelled = Tokens.of([])
        if uses_unlabelled:
            self.unlabelled = self._tokenized("unlabelled", split.train.unlabelled)
        self.vocabulary, self.word_counts = fit_vocabulary(
            self.train.tokens + self.unlabelled, settings.min_count, settings.max_words
        )
        self._vectors: dict[Hashable, tuple[list[str], WordVectors]] = {}
        if settings.parser:
            spacy_pipeline(settings.parser)  # so that a wrong name is refused at once

    def with_settings(
        self, settings: CorpusSettings, taught: SoftLabels | None = None, **of_split: Any
    ) -> "Corpus":
        """The same rows. `of_split` may drop the `test` rows or the `start`."""
        is_same_split = all(getattr(self.split, name) is x for name, x in of_split.items())
        if is_same_split and settings == self.settings and taught is self.taught:
            return self
        return Corpus(replace(self.split, **of_split), settings, taught, self._cache)

    def with_split(self, split: Split) -> "Corpus":
        """The same training rows, with guesses, and perhaps with some of those as the holdout."""
        cache = self._cache
        if split.holdout is not self.split.holdout:
            stale = {(self.tokenizer, "holdout"), (self.tokenizer, "unlabelled")}
            cache = {key: value for key, value in cache.items() if key not in stale}
        return Corpus(split, self.settings, self.taught, cache)

    def with_encoder(self, name: str, max_length: int = ENCODER_LENGTH) -> "Corpus":
        """The same rows, which the whole of that pretrained encoder reads."""
        own = {"encoder": name, "max_length": max_length, "encoder_layers": None}
        settings = self.settings.model_copy(update=own | {"table_slice": None})
        return self.with_settings(settings, self.taught)

    def with_holdout(self, taught: SoftLabels | None = None) -> "Corpus":
        """The corpus for a refit on all rows, in which the holdout trains too."""
        both = self.labelled + self.holdout
        cache = self._cache | {(self.tokenizer, "train"): both.tokens}
        return Corpus(replace(self.split, train=both.rows), self.settings, taught, cache)

    def with_words(self, count: int) -> Self:
        """The same rows, in which only the `count` most frequent words are known."""
        cut = copy(self)
        cut.vocabulary = Vocabulary(self.vocabulary.words[:count])
        cut.word_counts, cut._vectors = self.word_counts[:count], dict(self._vectors)
        vars(cut).pop("tfidf", None)
        return cut

    def cached(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """What `compute` returns, which is found once for all corpora of this split."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    @cached_property
    def holdout(self) -> Examples:
        return self._examples("holdout", self.split.holdout)

    @cached_property
    def test(self) -> Examples | None:
        return self._examples("test", self.split.test) if self.split.test else None

    @cached_property
    def guessed(self) -> Examples | None:
        """The rows that have pseudo-labels, if this corpus uses unlabelled rows."""
        rows = self.split.guessed
        return self._examples("guessed", rows) if rows and len(self.unlabelled) else None

    def examples_of(self, tokens: Tokens, classes: Sequence[str]) -> Examples:
        """Further texts, which have one of the corpus's classes each."""
        labels = [self.task.label_of(name) for name in classes]
        rows = Rows(tokens.texts, labels, self.split.train.columns, task=self.task)
        return Examples(rows, tokens, self.labels)

    @cached_property
    def class_rows(self) -> Integers:
        """How many training and holdout rows have each class. One without any counts as usual."""
        counts = self.task.class_counts(chain(self.split.train.labels, self.split.holdout.labels))
        found = np.array([counts[label] for label in self.labels])
        found[self.without_rows] = np.median(found)
        return found

    @property
    def confidence_bytes(self) -> int:
        """What a byte budget must leave for the calibration that follows the fit."""
        classes = len(self.labels)
        of_shifts = _BYTES_A_SHIFT * classes if self.without_rows else 0
        return self.task.confidence_bytes(classes, self.class_rows) + of_shifts

    @cached_property
    def without_rows(self) -> list[int]:
        """The numbers of the classes that are only named."""
        if not self.split.classes:
            return []
        train = self.split.train
        real = chain(train.labels[: len(self.split.train_numbers)], self.split.real_holdout.labels)
        counts = self.task.class_counts(real)
        return [number for number, label in enumerate(self.labels) if label not in counts]

    def saved(self, model: str, *parts: Part) -> SavedModel:
        """These parts as the model file of a model that is trained on this corpus."""
        return SavedModel(
            model=model,
            parts=parts,
            labels=self.labels,
            tokenizer=self.tokenizer,
            columns=self.split.train.columns,
            resplit=self.split.resplit,
            resplit_by_hash=self.split.resplit_by_hash,
            task_name=self.task.name,
        )

    @cached_property
    def common_words(self) -> list[str]:
        """The words that a model file may spell out, by falling count and then by spelling.

        A teacher's texts are made from the rows, so they do not make a word common.
        """
        common = words_in_many_texts(self.labelled.tokens + self.unlabelled, FEWEST_ROWS_TO_SPELL)
        counts = dict(zip(self.vocabulary.words, self.word_counts.tolist(), strict=True))
        return sorted(common & counts.keys(), key=lambda word: (-counts[word], word))

    @property
    def has_encoder(self) -> bool:
        return self.settings.encoder not in BUILT_IN_ENCODERS

    @cached_property
    def encoder(self) -> PretrainedEncoder:
        """The pretrained one that the settings name."""
        name, layers = self.settings.encoder, self.settings.encoder_layers
        whole = self.cached(("encoder", name), partial(PretrainedEncoder.read, name))
        shape = layers, self.settings.table_slice
        return self.cached(("encoder", name, *shape), partial(whole.reduced, *shape))

    def encoder_arrays(self, settings: FrozenEncoderSettings) -> Weights:
        """Its published weights, in the form that these settings give a model file."""
        own = self.frequent_pieces[: settings.own_pieces] if settings.own_pieces else None
        return self.encoder.arrays(self.max_length, exact=not settings.weight_bits, own_pieces=own)

    @cached_property
    def piece_featurizer(self) -> PieceFeaturizer:
        return self.encoder.featurizer(self.max_length, self.tokenizer)

    def pieces(self, tokens: Tokens) -> Sequences:
        """These texts as the encoder's pieces, with each text's windows end to end."""
        return self.piece_featurizer(tokens).inputs["pieces"]

    @cached_property
    def frequent_pieces(self) -> Integers:
        """The encoder's ids in a sample of the labelled texts, the commonest first.

        A file shows which pieces these are, so those with digits are left out. They are few enough
        that a phone number could be put together from them.
        """
        tokens = self.labelled.tokens
        sample = tokens.take(slice(None, None, 1 + len(tokens) // _ROWS_FOR_PIECES))
        counts = np.bincount(self.pieces(sample).ids - 1, minlength=self.piece_featurizer.size)
        counts[self.piece_featurizer.with_digits()] = 0
        return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]

    def inputs(self, tokens: Tokens) -> dict[str, Sequences]:
        """What a network reads of these texts."""
        featurizer = WordFeaturizer(self.vocabulary, self.max_length, self.settings.parser)
        words = featurizer(tokens).inputs
        return words | {"pieces": self.pieces(tokens)} if self.has_encoder else words

    def word_ids(self, tokens: Tokens) -> Sequences:
        return self.vocabulary.encode(tokens).cut(self.max_length)

    @property
    def all_texts(self) -> Sequences:
        """The word ids of the training rows, then of the unlabelled ones."""
        return self.word_ids(self.train.tokens + self.unlabelled)

    @cached_property
    def tfidf(self) -> TfIdf:
        unit_length = self.settings.tfidf_scale == "unit"
        return TfIdf.fit(self.all_texts, len(self.vocabulary), unit_length=unit_length)

    def vectors(self, table: WordTableSettings) -> WordVectors:
        """The vocabulary's starting vectors, which are read once however many models are built."""
        return self.all_vectors(table)[1].first(len(self.vocabulary.words))

    def all_vectors(self, table: WordTableSettings) -> tuple[list[str], WordVectors]:
        """The vocabulary, then any other words and pieces that the saved model is to know."""
        key = (table.vectors, table.width, table.unseen_words)
        if key not in self._vectors:
            words = self.vocabulary.words
            vectors = load_vectors(table.vectors, words, self.word_counts, table.width)
            if table.unseen_words and vectors.source != "none":
                words, vectors = with_unseen_words(table.vectors, words, table.width, pieces=True)
            # A network narrows its `width` to that of the vectors, and CluE makes it even.
            for width in (table.width, vectors.width, vectors.width // 2 * 2):
                self._vectors[table.vectors, width, table.unseen_words] = words, vectors
        return self._vectors[key]

    def _examples(self, name: str, rows: Rows) -> Examples:
        return Examples(rows, self._tokenized(name, rows.texts), self.labels)

    def _taught(self, taught: SoftLabels) -> Examples:
        own = self.labelled.rows
        labels = self.task.quantile(taught.probabilities, 0.5, self.labels)
        weights = [fmean(own.weights)] * len(labels) if own.weights else None
        rows = replace(own, texts=taught.texts, labels=labels, weights=weights, extras={})
        tokens = self._tokenized(hash(tuple(taught.texts)), taught.texts)
        return Examples(rows, tokens, self.labels, soft_targets=taught.probabilities)

    def _tokenized(self, name: Hashable, texts: Sequence[str]) -> Tokens:
        return self.cached((self.tokenizer, name), partial(self.tokenizer.of_texts, texts))


def _tokenizer(settings: TokenSettings) -> Tokenizer:
    stop_words: frozenset[str] = frozenset()
    if settings.drop_stop_words:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        stop_words = ENGLISH_STOP_WORDS
    return Tokenizer(
        settings.mask_numbers, settings.keep_punctuation, stop_words, settings.tokenizer_version
    )
