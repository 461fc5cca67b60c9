"""A trained model, loaded for prediction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any
from unicodedata import category

import numpy as np
from numpy.typing import NDArray

from clue_tf.datasets.columnar import is_frame
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.datasets.table import Table
from clue_tf.errors import ClueError, nearest
from clue_tf.limits import LONGEST_TEXT
from clue_tf.model_file.checks import reporting_damage
from clue_tf.model_file.container import read_bytes
from clue_tf.model_file.saved_model import SavedModel, model_path
from clue_tf.runtime.deletion import Text, deletion_scores
from clue_tf.runtime.explanation import Explanation
from clue_tf.runtime.parts import PART_KINDS, Scorer, SumOfParts
from clue_tf.scope import Evidence
from clue_tf.text.features import (
    TextWithFeatures,
    check_has_features,
    features_of,
    with_features_of,
)
from clue_tf.text.featurizers import Featurizer, Inputs
from clue_tf.text.sequences import Floats
from clue_tf.text.tokenizer import is_word
from clue_tf.text.tokens import Tokens

_TEXTS_AT_ONCE = 4096

Texts = Iterable[str] | Iterable[Mapping[str, Any]]


class Classifier:
    """A trained model, which labels texts. `clue_tf.load` returns one.

    Wherever a method takes `texts`, they are strings in a list or any other iterable. They may
    also be a DataFrame, or a list of dictionaries, with the text columns of the training data. A
    model that has `feature_columns` needs such rows, with those columns too.
    """

    def __init__(self, saved: SavedModel) -> None:
        self.saved = saved

    def __getstate__(self) -> dict[str, Any]:
        return {"_saved": self.saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.saved = state["_saved"]  # all else is built again from this

    @cached_property
    def scorer(self) -> Scorer:
        """The code that runs the parts of `saved`. Both are for clue_tf's own use."""
        return SumOfParts(self.saved)

    @property
    def labels(self) -> list[str]:
        """The classes as the training data spelled them, in the order of `predict_proba`."""
        return list(self.saved.labels)

    @property
    def feature_columns(self) -> list[str]:
        """The columns that the model reads beside the text."""
        return self.saved.features

    @property
    def multi_label(self) -> bool:
        """Whether a text can have any number of labels."""
        return not self.saved.task.is_exclusive

    def predict(
        self,
        texts: Texts,
        *,
        threshold: float | None = None,
        min_precision: float | None = None,
    ) -> list[Any]:
        """Label each text.

        Args:
            texts: The texts to label.
            threshold: Give no label whose probability is below this, and none to a text that is
                out of scope. In a tree of labels, give the deepest one that reaches it.
            min_precision: Choose that threshold so that this share of answers is right.

        Returns:
            Each text's label, or None if it gets none. If `multi_label` is true, each has a list.
        """
        saved, found = self.saved, list[Any]()
        threshold = saved.confidence.chosen_threshold(threshold, min_precision)
        for tokens in self._tokenized(texts):
            probabilities = probabilities_of(self, tokens)
            if threshold is None:
                found += saved.task.answers(probabilities, saved.labels, saved.confidence)
                continue
            in_scope = evidence_of(self, tokens, probabilities).within(saved.confidence.scope)
            for given in labels_given(saved, probabilities, in_scope.tolist(), threshold):
                names = [name for name, _ in given]
                found.append(names if self.multi_label else next(iter(names), None))
        return found

    def predict_proba(self, texts: Texts) -> NDArray[np.float32]:
        """Give the probability of each label for each text.

        Args:
            texts: The texts to score.

        Returns:
            An array with a row for each text and a column for each of `labels`. A row sums to 1,
            unless `multi_label` is true.
        """
        return probabilities_of(self, self._tokenized(texts))

    def embed(self, texts: Texts) -> NDArray[np.float32]:
        """Give each text a vector, so that texts which the model finds alike lie close together.

        With a pretrained encoder it is that encoder's vector, after any fine-tuning. Other networks
        give the input of their last layer, and n-gram models give their scores for the labels.

        Args:
            texts: The texts to embed.

        Returns:
            An array with a row of unit length for each text.
        """
        found = [*map(self.scorer.embeddings, self._tokenized(texts))]
        return np.concatenate(found) if found else self.embed([""])[:0]

    def threshold_for(self, precision: float) -> float:
        """Find how sure the model must be for its answers to be right as often as you need.

        Args:
            precision: The share of answers that should be right, such as 0.95.

        Returns:
            The lowest probability at which to accept an answer. The held-out rows showed, with 90%
            confidence, that such answers reach `precision`.

        Raises:
            ClueError: If those rows did not show that precision at any threshold.
        """
        return self.saved.confidence.threshold_for(precision)

    def has_known_word(self, texts: Texts) -> list[bool]:
        """Tell for which texts the model has anything to go on.

        Args:
            texts: The texts to check.

        Returns:
            For each text, whether the model knows one of its words or emoji. If it knows none, its
            answer is a guess.
        """
        shares = (known_shares(self.scorer, chunk) for chunk in self._tokenized(texts))
        return [share > 0 for chunk in shares for share in chunk.tolist()]

    def in_scope(self, texts: Texts) -> list[bool]:
        """Tell which texts are like those that the model learned from.

        Args:
            texts: The texts to check.

        Returns:
            For each text, whether it is in scope. One that is not may belong to none of the labels.
        """
        found = (evidence_of(self, x, probabilities_of(self, x)) for x in self._tokenized(texts))
        return [x for each in found for x in each.within(self.saved.confidence.scope).tolist()]

    def explain(self, text: str | Mapping[str, Any], label: str | None = None) -> Explanation:
        """Score each word of one text for or against a label.

        Args:
            text: The text to explain, or its row as a dictionary or a row of a DataFrame.
            label: One of `labels`. By default it is the one that the model ranks first.

        Returns:
            The label's probability, and how much each word raises or lowers it.
        """
        if hasattr(text, "keys"):
            [text] = checked_texts(text if is_frame(text) else [{**text}], self.saved.columns)
        assert not isinstance(text, Mapping)
        saved, [probabilities] = self.saved, self.predict_proba([text])
        if label is None:
            label = saved.labels[saved.task.ranking(probabilities[None], saved.confidence)[0, 0]]
        tokens, scores = word_scores(self, text, label)
        probability = float(probabilities[self.saved.labels.index(label)])
        alignments = self.scorer.alignments(Tokens.of([tokens], [text]))
        clusters = self.scorer.clusters(tokens)
        features = _feature_scores(self, text, label) if saved.features else None
        names = None if alignments is None else saved.parts[0].architecture.get("cluster_names")
        return Explanation(
            label, probability, tokens, scores, alignments, clusters, features, names
        )

    def word_clusters(self) -> dict[int, list[str]]:
        """List the words that share a vector, in a model that clusters its words.

        Returns:
            Each cluster's number and its words, the most frequent first. Rare words are missing,
            since a model file does not spell them out. Other models give an empty dictionary.
        """
        vocabulary = self.saved.vocabulary
        spelled, clusters = set(vocabulary.spelled), self.scorer.clusters(vocabulary.words) or []
        members: dict[int, list[str]] = {at: [] for at in clusters if at is not None}
        for word, cluster in zip(vocabulary.words, clusters, strict=False):
            if cluster is not None and word in spelled:
                members[cluster].append(word)
        return dict(sorted(members.items()))

    def encode(self, texts: Texts) -> Inputs:
        """Turn texts into the inputs of this model's Keras, SavedModel or ONNX export.

        Args:
            texts: One batch of texts.

        Returns:
            Each input's name and its padded array, which has a row for each text.
        """
        tokens = self._tokenize(list(checked_texts(texts, self.saved.columns)))
        arrays = (each.export_inputs(tokens) for each in export_featurizers(self))
        return {name: array for each in arrays for name, array in each.items()}

    def __repr__(self) -> str:
        return f"<clue_tf model {self.saved.model}, {len(self.saved.labels)} labels>"

    def _tokenized(self, texts: Texts) -> Iterator[Tokens]:
        remaining = iter(checked_texts(texts, self.saved.columns))
        for start in count(0, _TEXTS_AT_ONCE):
            if not (chunk := list(islice(remaining, _TEXTS_AT_ONCE))):
                return
            yield self._tokenize(chunk, start)

    def _tokenize(self, texts: list[Any], first_position: int = 0) -> Tokens:
        features = self.saved.features
        for position, text in enumerate(texts, first_position):
            if not isinstance(text, str):
                raise TypeError(f"Text {position} is {text!r:.60}, not a string.")
            if len(text) > LONGEST_TEXT:
                raise ClueError(
                    f"Text {position} is over the limit of {LONGEST_TEXT:,} characters."
                )
            check_has_features(text, features, f"Text {position}")
        return self.saved.tokenizer.of_texts(texts, self.saved.max_length)


def checked_texts(texts: Any, trained_on: Columns) -> Iterable[str]:
    """Refuse what is not a list of texts. The columns of rows are read as in training."""
    if is_frame(texts) or (
        isinstance(texts, list) and texts and all(isinstance(x, Mapping) for x in texts)
    ):
        request = Request(Columns(trained_on.field)).like(trained_on)
        return (text for _, text in Table(texts, request).texts())
    if isinstance(texts, str | bytes):
        raise TypeError("Expected a list of texts, not one string. Write [text].")
    if getattr(texts, "ndim", 1) != 1:
        raise TypeError("Expected a list of texts, not a matrix. Pass one column, or a DataFrame.")
    return texts


# These are functions, because the methods of `Classifier` are a promise to its users.
def raw_scores(model: Classifier, tokens: Tokens | Iterator[Tokens]) -> Floats:
    """The scores before calibration, of tokenized texts or of an iterator over batches of them."""
    if isinstance(tokens, Tokens):
        tokens = (batch.cut(model.saved.max_length) for batch in tokens.parts(_TEXTS_AT_ONCE))
    nothing = np.empty((0, len(model.labels)), np.float32)
    return np.concatenate([nothing, *map(model.scorer, tokens)])


def with_cache(model: Classifier) -> Classifier:
    """Let the model keep its encoder's vectors on disk, which a user's predictions never do."""
    model.scorer.use_cache()
    return model


def probabilities_of(model: Classifier, tokens: Tokens | Iterator[Tokens]) -> Floats:
    saved = model.saved
    return saved.task.probabilities(saved.confidence.scaled(raw_scores(model, tokens)))


def labels_given(
    saved: SavedModel, probabilities: Floats, in_scope: Sequence[bool], threshold: float | None
) -> list[list[tuple[str, float]]]:
    """With a `threshold`, the model abstains below it and on texts that are out of scope."""
    task = saved.task
    candidates = task.candidates(probabilities, saved.labels, saved.confidence.at(threshold))
    return [
        task.given(own, threshold or 0) if is_in or threshold is None else []
        for own, is_in in zip(candidates, in_scope, strict=True)
    ]


def evidence_of(model: Classifier, tokens: Tokens, probabilities: Floats) -> Evidence:
    """What tells whether each text is in scope."""
    saved = model.saved
    known = known_shares(model.scorer, tokens.cut(saved.max_length))
    return Evidence.of(saved.task, saved.confidence, probabilities, known)


def known_shares(scorer: Scorer, tokens: Tokens) -> Floats:
    """The share of each text's words and emoji that the model knows, or 0 if it has none."""
    is_word_or_emoji = (word[0].isalnum() or category(word[0]) == "So" for word in tokens.words)
    counted = np.fromiter(is_word_or_emoji, bool)
    known = counted & np.array(scorer.known(tokens.words), bool)
    texts = np.repeat(np.arange(len(tokens)), tokens.lengths)
    found, total = (np.bincount(texts, each[tokens.ids], len(tokens)) for each in (known, counted))
    return (found / total.clip(min=1)).astype(np.float32)


def export_featurizers(model: Classifier) -> list[Featurizer]:
    if not all(PART_KINDS[part.kind].export for part in model.saved.parts):
        raise ClueError(
            f"Only CluE, compact models and tfidf-linear can be exported, not {model.saved.model}."
        )
    return list(model.scorer.featurizers)


def vectors_of_texts(model: Classifier, texts: Iterable[str]) -> Floats:
    """Each text's vector before the last layer of the model's first part."""
    return np.concatenate(list(map(model.scorer.vectors, model._tokenized(texts))))


def word_scores(model: Classifier, text: str, label: str) -> tuple[list[str], Floats]:
    """The text's tokens, and how far the label's log-odds fall when each one's word is deleted."""
    if label not in (labels := model.labels):
        raise ClueError(
            f"The model has no label {label!r}. The nearest are {nearest(str(label), labels)}."
        )
    saved, read = model.saved, Text(next(iter(model._tokenize([text]))))
    if model.scorer.reads_spelling:
        # An encoder reads the text as it was written, so words must be cut out of that string.
        read = Text.as_written(text, saved.tokenizer, saved.max_length)

    def log_odds(variants: Tokens) -> Floats:
        in_same_row = [with_features_of(text, each) for each in variants.texts]
        return _log_odds(model, replace(variants, texts=in_same_row), label)

    return read.tokens, deletion_scores(log_odds, read)


def _feature_scores(model: Classifier, text: str, label: str) -> dict[str, float]:
    """How far the label's log-odds fall when each feature column is left out."""
    names, cells = model.saved.features, features_of(text)
    others = ({key: cells[key] for key in names if key != name} for name in names)
    variants = [text, *(TextWithFeatures.of(text, each) for each in others)]
    whole, *without = _log_odds(model, model.saved.tokenizer.of_texts(variants), label).tolist()
    return {name: round(whole - each, 6) for name, each in zip(names, without, strict=True)}


def _log_odds(model: Classifier, tokens: Tokens, label: str) -> Floats:
    saved = model.saved
    scores = saved.confidence.scaled(model.scorer(tokens))
    return saved.task.log_odds(scores, saved.labels.index(label))


def frequent_words(model: Classifier, most: int) -> tuple[list[str], Floats]:
    """A network's commonest words, without marks or pieces, and their centred vectors."""
    known = model.saved.vocabulary.spelled
    words = [word for word in known if is_word(word)][:most] or ["<unk>"]
    vectors = model.scorer.word_vectors(words)
    return words, vectors - vectors.mean(axis=0)


def open_model(source: str | Path | bytes) -> tuple[SavedModel, Classifier]:
    """Return a model file's contents and the classifier that runs them."""
    found = source if isinstance(source, bytes) else model_path(source)
    with reporting_damage("in memory" if isinstance(found, bytes) else found):
        saved = SavedModel.from_bytes(found if isinstance(found, bytes) else read_bytes(found))
        for part in saved.parts:
            if "words" in part.weights and len(part.weights["words"]) != len(part.vocabulary):
                raise ValueError("its words and their vectors do not match")
        classifier = Classifier(saved)
        # One prediction finds the arrays that are missing or do not fit together.
        if classifier.scorer.reads_new_texts:
            texts = [" ".join(saved.vocabulary.words[-1:]), "a b"]
            scores = probabilities_of(classifier, saved.tokenizer.of_texts(texts))
            if scores.shape != (2, len(saved.labels)):
                raise ValueError("its labels and its arrays do not match")
    return saved, classifier


def load(path: str | Path | bytes, *, int8: bool = True) -> Classifier:
    """Load a trained model. Only the reference models, such as `textcnn`, need TensorFlow.

    Args:
        path: A `.clue` file, a run folder that holds `model.clue`, or the bytes of such a file.
        int8: Whether a pretrained encoder may run in int8, as it did when the model was scored.
            Otherwise it runs in float32, which is slower and is what the exports do.

    Returns:
        The model, ready to predict.

    Raises:
        ClueError: If the file is missing or damaged, or needs a later release of clue_tf.
    """
    saved, classifier = open_model(path)
    return classifier if int8 else Classifier(saved.in_float32())
