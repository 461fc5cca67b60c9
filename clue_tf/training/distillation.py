"""Distillation: a teacher labels further texts, from which its student learns."""

import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from clue_tf.errors import ClueError, listing
from clue_tf.model_file.saved_model import Weights, model_path
from clue_tf.plan import thresholds
from clue_tf.plan.plan import Distillation
from clue_tf.preparation.corpus import Corpus, SoftLabels
from clue_tf.recipes import VECTOR_WIDTH
from clue_tf.runs.overlap import unaware_of
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, load
from clue_tf.text.derived_texts import derived_texts
from clue_tf.text.vectors import with_unseen_words

log = logging.getLogger(__name__)

_NEGLIGIBLE = 1e-3  # a probability
_TEXTS_AT_ONCE = 4096
_TOKENS_READ = 256


def named_teacher(name: str, corpus: Corpus) -> Classifier | None:
    """The model that the setting `teacher` names. Raises if it cannot teach this corpus."""
    if name in ("auto", "none"):
        return None
    teacher = corpus.cached(("teacher", name), lambda: load(name))
    if teacher.feature_columns:
        raise ClueError(f"The teacher {name} reads feature columns, which derived texts lack.")
    if teacher.saved.task.is_exclusive != corpus.task.is_exclusive:
        raise ClueError(f"The teacher {name} is not {corpus.task.name}, as these rows are.")
    ours, theirs = set(corpus.labels), set(teacher.labels)
    for owner, only in (("the rows have", ours - theirs), ("it has", theirs - ours)):
        if only:
            raise ClueError(
                f"The teacher {name} must have the same labels, but only {owner} "
                f"{listing(sorted(only))}."
            )
    return teacher


def teacher_without_holdout(name: str, corpus: Corpus) -> Path | None:
    """The file of a named teacher that surely has not trained on the holdout, if there is one."""
    return unaware_of(model_path(name), corpus.split.holdout.texts)


class Teacher:
    """A teacher's labels, for its student's fit and for the student's refit on all rows."""

    def __init__(
        self,
        models: tuple[Classifier, Classifier],
        corpus: Corpus,
        sizes: Distillation,
        seed: int,
        recorder: Recorder,
    ) -> None:
        """Of the `models`, the first should not know the holdout, and the second may."""
        self._models, self._corpus, self._seed, self._recorder = models, corpus, seed, recorder
        self._unlabelled, tokens = _sample_of_unlabelled(corpus, sizes.unlabelled_tokens, seed)
        fewest, most = sizes.derived_tokens
        self._derived_tokens = max(most - tokens, fewest)
        own = corpus.vocabulary.words[: thresholds.MOST_OWN_WORDS]
        words, vectors = with_unseen_words(sizes.vectors, own, VECTOR_WIDTH)
        self._words = words[: len(own) + thresholds.MOST_NEW_WORDS]
        self._vectors = vectors.first(len(self._words))

        started = time.monotonic()
        self.labels = self._labelled(models[0], corpus.split.train.texts)
        self.seconds = time.monotonic() - started  # which labelling for the refit takes again
        self.facts: dict[str, Any] = {
            "unlabelled_rows": len(self._unlabelled),
            "derived_texts": len(self.labels.texts) - len(self._unlabelled),
        }

    def labels_for_refit(self) -> SoftLabels:
        first, final = self._models
        split = self._corpus.split
        if final is first:
            return self.labels
        return self._labelled(final, split.train.texts + split.holdout.texts)

    def _labelled(self, model: Classifier, sources: list[str]) -> SoftLabels:
        corpus, unlabelled = self._corpus, self._unlabelled
        derived = derived_texts(
            sources + unlabelled,
            self._words,
            self._vectors,
            corpus.tokenizer,
            self._derived_tokens,
            self._seed,
        )
        texts = unlabelled + derived

        def label() -> Weights:
            rows = f"{len(unlabelled):,} rows that have no label"
            log.info(f"The teacher labels {rows}, and {len(derived):,} derived texts")
            found = _probabilities(model, texts, corpus.labels)
            return {"values": found.data, "columns": found.indices, "starts": found.indptr}

        kept = self._recorder.kept(f"soft labels from {len(sources)} rows", label)
        arrays = kept["values"], kept["columns"], kept["starts"]
        return SoftLabels(texts, csr_array(arrays, (len(texts), len(corpus.labels))))


def _sample_of_unlabelled(corpus: Corpus, most: int, seed: int) -> tuple[list[str], int]:
    """Texts of about `most` tokens, and about how many tokens the teacher reads of them."""
    texts, sample, tokens = corpus.split.train.unlabelled, [], 0
    for row in np.random.default_rng(seed).permutation(len(texts)):
        if tokens >= most:
            break
        sample.append(texts[row])
        tokens += max(len(corpus.tokenizer.first(texts[row], _TOKENS_READ)), 1)
    return sample, tokens


def _probabilities(model: Classifier, texts: list[str], labels: list[str]) -> csr_array:
    place = {label: number for number, label in enumerate(model.labels)}
    columns, parts = [place[label] for label in labels], []
    least = min(_NEGLIGIBLE, 0.5 / len(labels))  # so that no text loses every class
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        found = model.predict_proba(texts[start : start + _TEXTS_AT_ONCE])[:, columns]
        found[found < least] = 0
        if not model.multi_label:
            found /= found.sum(axis=1, keepdims=True)
        parts.append(csr_array(found))
    return vstack(parts, "csr")
