"""A trained model, loaded for prediction."""

from collections.abc import Iterable, Iterator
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
from clue_tf.model_file.container import read_bytes
from clue_tf.model_file.saved_model import SavedModel, model_path, reporting_damage
from clue_tf.model_kinds import BASELINE
from clue_tf.runtime.explanation import Explanation, deletion_scores, without_word
from clue_tf.runtime.parts import PART_KINDS, Scorer, SumOfParts
from clue_tf.scope import Evidence
from clue_tf.text.featurizers import Featurizer, Inputs
from clue_tf.text.sequences import Floats
from clue_tf.text.tokenizer import is_word
from clue_tf.text.tokens import Tokens

_TEXTS_AT_ONCE = 4096


class Classifier:
    """Labels texts. `clue_tf.load` returns one."""

    def __init__(self, saved: SavedModel) -> None:
        self.saved = saved

    def __getstate__(self) -> dict[str, Any]:
        return {"_saved": self.saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.saved = state["_saved"]  # the first release pickled more, which is made again

    @cached_property
    def scorer(self) -> Scorer:
        """The code that runs the parts of `saved`. It is for clue_tf's own use."""
        return SumOfParts(self.saved)

    @property
    def labels(self) -> list[str]:
        """The classes as the training data spelled them, in the order of `predict_proba`."""
        return list(self.saved.labels)

    @property
    def multi_label(self) -> bool:
        """Whether a text can have any number of labels."""
        return not self.saved.task.is_exclusive

    def predict(self, texts: Iterable[str]) -> list[Any]:
        """Return the label of each text or, if `multi_label`, a list of its labels."""
        saved, chunks = self.saved, self._tokenized(texts)
        each = (probabilities_of(self, chunk) for chunk in chunks)
        return [
            x for part in each for x in saved.task.answers(part, saved.labels, saved.confidence)
        ]

    def predict_proba(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """Return the probability of each label for each text: (texts, labels)."""
        return probabilities_of(self, self._tokenized(texts))

    def threshold_for(self, precision: float) -> float:
        """The probability from which answers are right this often, with 90% confidence."""
        return self.saved.confidence.threshold_for(precision)

    def has_known_word(self, texts: Iterable[str]) -> list[bool]:
        """Whether the model knows a word or emoji of each text. If not, its answer is a guess."""
        shares = (known_shares(self.scorer, chunk) for chunk in self._tokenized(texts))
        return [share > 0 for chunk in shares for share in chunk.tolist()]

    def in_scope(self, texts: Iterable[str]) -> list[bool]:
        """Whether each text is like those that the model learned from."""
        found = (evidence_of(self, x, probabilities_of(self, x)) for x in self._tokenized(texts))
        return [x for each in found for x in each.within(self.saved.confidence.scope).tolist()]

    def explain(self, text: str, label: str | None = None) -> Explanation:
        """Score each word of one text for or against `label`, by default its first answer."""
        probabilities = self.predict_proba([text])[0]
        if label is None:
            label = self.saved.labels[self.saved.confidence.weighted(probabilities).argmax()]
        tokens, scores = word_scores(self, text, label)
        probability = float(probabilities[self.saved.labels.index(label)])
        alignments = self.scorer.alignments(Tokens.of([tokens], [text]))
        clusters = self.scorer.clusters(tokens)
        return Explanation(label, probability, tokens, scores, alignments, clusters)

    def word_clusters(self) -> dict[int, list[str]]:
        """The words that share each cluster's vector, the most frequent first, but no rare ones."""
        vocabulary = self.saved.vocabulary
        spelled, clusters = set(vocabulary.spelled), self.scorer.clusters(vocabulary.words) or ()
        members: dict[int, list[str]] = {}
        for word, cluster in zip(vocabulary.words, clusters, strict=False):
            if cluster is not None:
                members.setdefault(cluster, []).extend({word} & spelled)
        return dict(sorted(members.items()))

    def encode(self, texts: Iterable[str]) -> Inputs:
        """The arrays that this model's exports take, for one batch of texts."""
        tokens = self._tokenize(list(checked_texts(texts, self.saved.columns)))
        parts = (each.export_inputs(tokens) for each in export_featurizers(self))
        return {name: array for part in parts for name, array in part.items()}

    def __repr__(self) -> str:
        return f"<clue_tf model {self.saved.model}, {len(self.saved.labels)} labels>"

    def _tokenized(self, texts: Iterable[str]) -> Iterator[Tokens]:
        remaining = iter(checked_texts(texts, self.saved.columns))
        for start in count(0, _TEXTS_AT_ONCE):
            if not (chunk := list(islice(remaining, _TEXTS_AT_ONCE))):
                return
            yield self._tokenize(chunk, start)

    def _tokenize(self, texts: list[Any], first_position: int = 0) -> Tokens:
        for position, text in enumerate(texts, first_position):
            if not isinstance(text, str):
                raise TypeError(f"Text {position} is {text!r:.60}, not a string.")
            if len(text) > LONGEST_TEXT:
                raise ClueError(
                    f"Text {position} is over the limit of {LONGEST_TEXT:,} characters."
                )
        return self.saved.tokenizer.of_texts(texts, self.saved.max_length)


def checked_texts(texts: Iterable[str], trained_on: Columns) -> Iterable[str]:
    """A DataFrame's columns are joined as they were in training."""
    if is_frame(texts):
        request = Request(Columns(trained_on.field), trained_on=trained_on)
        return (text for _, text in Table(texts, request).texts())
    if isinstance(texts, str | bytes):
        raise TypeError("Expected a list of texts, not one string. Write [text].")
    if getattr(texts, "ndim", 1) != 1:
        raise TypeError("Expected a list of texts, not a matrix. Pass one column, or a DataFrame.")
    return texts


# These are no methods of `Classifier`, because its methods are public.
def raw_scores(model: Classifier, tokens: Tokens | Iterator[Tokens]) -> Floats:
    """The scores before calibration."""
    if isinstance(tokens, Tokens):
        tokens = (part.cut(model.saved.max_length) for part in tokens.parts(_TEXTS_AT_ONCE))
    nothing = np.empty((0, len(model.labels)), np.float32)
    return np.concatenate([nothing, *map(model.scorer, tokens)])


def probabilities_of(model: Classifier, tokens: Tokens | Iterator[Tokens]) -> Floats:
    saved = model.saved
    return saved.task.probabilities(saved.confidence.scaled(raw_scores(model, tokens)))


def evidence_of(model: Classifier, tokens: Tokens, probabilities: Floats) -> Evidence:
    saved = model.saved
    known = known_shares(model.scorer, tokens.cut(saved.max_length))
    return Evidence.of(saved.task, saved.confidence, probabilities, known)


def known_shares(scorer: Scorer, tokens: Tokens) -> Floats:
    """Of each text's words and emoji. It is 0 for a text that has none."""
    telling = np.array(
        [word[0].isalnum() or category(word[0]) == "So" for word in tokens.words], bool
    )
    known = telling & np.array(scorer.known(tokens.words), bool)
    texts = np.repeat(np.arange(len(tokens)), tokens.lengths)
    found, total = (np.bincount(texts, each[tokens.ids], len(tokens)) for each in (known, telling))
    return (found / total.clip(min=1)).astype(np.float32)


def export_featurizers(model: Classifier) -> list[Featurizer]:
    if not all(PART_KINDS[part.kind].export for part in model.saved.parts):
        raise ClueError(
            f"Only CluE, compact models and {BASELINE} can be exported, not {model.saved.model}."
        )
    return list(model.scorer.featurizers)


def vectors_of_texts(model: Classifier, texts: Iterable[str]) -> Floats:
    return np.concatenate(list(map(model.scorer.vectors, model._tokenized(texts))))


def word_scores(model: Classifier, text: str, label: str) -> tuple[list[str], Floats]:
    if label not in (labels := model.labels):
        raise ClueError(
            f"The model has no label {label!r}. The nearest are {nearest(str(label), labels)}."
        )
    saved, tokens, spans = model.saved, next(iter(model._tokenize([text]))), []
    if model.scorer.reads_spelling:
        spans = list(
            islice(saved.tokenizer.spans(text := saved.tokenizer.cleaned(text)), saved.max_length)
        )
        tokens, text = [span[0] for span in spans], text[: spans[-1][2] if spans else None]

    def log_odds_without(words: list[str | None]) -> Floats:
        kept = ([token for token in tokens if token != word] for word in words)
        variants = Tokens.of(kept, (without_word(text, spans, word) for word in words))
        scores = saved.confidence.scaled(model.scorer(variants))
        return saved.task.log_odds(scores, labels.index(label))

    return tokens, deletion_scores(log_odds_without, tokens)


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
        if classifier.scorer.reads_new_texts:
            scores = classifier.predict_proba([" ".join(saved.vocabulary.words[-1:]), "a b"])
            if scores.shape != (2, len(saved.labels)):
                raise ValueError("its labels and its arrays do not match")
    return saved, classifier


def load(path: str | Path | bytes) -> Classifier:
    """Load a `.clue` file, its bytes, or the one in a run folder."""
    return open_model(path)[1]
