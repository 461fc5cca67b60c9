"""Who teaches a model, and with which texts. docs/guide/small-models.md describes it."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from clue_tf.errors import ClueError, OfflineError, listing
from clue_tf.model_file.saved_model import SavedModel, model_path
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.encoder_choice import has_few_rows, suited_encoder
from clue_tf.preparation.examples import Examples
from clue_tf.preparation.teaching import SoftLabels, Teaching
from clue_tf.recipes import VECTOR_WIDTH
from clue_tf.runs.overlap import unaware_of
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, load
from clue_tf.settings import COMMON
from clue_tf.text.derived_texts import derived_texts
from clue_tf.text.vectors import source_of, with_unseen_words
from clue_tf.training.trainer import calibrated_fit

log = logging.getLogger(__name__)

# In words. A pretrained encoder takes a minute or two for the derived ones.
_MOST_UNLABELLED, _MOST_DERIVED, _FEWEST_DERIVED = 600_000, 180_000, 60_000
_MOST_OWN_WORDS, _MOST_NEW_WORDS = 6000, 9000
_SHARE_OF_TIME, _LIMIT_FOR_ALL_WORDS = 0.35, 1200  # of `time_limit`, and in seconds
_NEGLIGIBLE, _TEXTS_AT_ONCE = 1e-3, 4096


def named_teacher(corpus: Corpus) -> Classifier | None:
    """The model that the setting `teacher` names, if it can teach this corpus."""
    if (path := corpus.config.teacher) in ("auto", "none"):
        return None
    teacher = load(path)
    if teacher.multi_label == corpus.task.is_exclusive:
        raise ClueError(f"The teacher {path} is not {corpus.task.name}, as these rows are.")
    ours, theirs = set(corpus.labels), set(teacher.labels)
    for owner, only in (("the rows have", ours - theirs), ("it has", theirs - ours)):
        if only:
            raise ClueError(
                f"The teacher {path} must have the same labels, but only {owner} "
                f"{listing(sorted(only))}."
            )
    return teacher


def with_teacher(corpus: Corpus, recorder: Recorder, *, is_wanted: bool = True) -> Corpus:
    """The corpus with its teacher's texts. Unless `is_wanted`, only a named one teaches."""
    started = time.monotonic()
    if teacher := named_teacher(corpus):
        file = model_path(corpus.config.teacher)
        safe = unaware_of(file, corpus.split.holdout.texts)
        first = load(safe) if safe and safe != file else teacher
        teaching = _teaching(corpus, first, lambda: teacher, {"file": file.name})
        teaching = replace(teaching, may_know_holdout=not safe)
    elif is_wanted and (default := _default_to_teach(corpus)):
        teaching = _taught_by_default(corpus, default, recorder.part(corpus.config, _SHARE_OF_TIME))
    else:
        return corpus
    return corpus.with_teaching(replace(teaching, seconds=time.monotonic() - started))


def _taught_by_default(corpus: Corpus, default: Corpus, recorder: Recorder) -> Teaching:
    log.info("Training the default model, which will teach the small one")
    fitted, task = calibrated_fit(default, default.config, recorder), corpus.task
    report = {"encoder": fitted.model.parts[0].architecture.get("encoder", "lstm")}

    def scored(model: SavedModel, split: str, examples: Examples | None) -> Classifier:
        teacher = Classifier(model)
        if examples:
            probabilities = teacher.predict_proba(examples.rows.texts)
            found: Any = task.evaluate(
                examples.rows.labels, probabilities, corpus.labels, model.confidence
            )
            for key in (task.measure, f"{task.measure}_interval"):
                report[f"{split}_{key}"] = found[key]
        return teacher

    first = scored(fitted.model, "holdout", corpus.holdout)
    return _teaching(
        corpus, first, lambda: scored(fitted.final_model(), "test", corpus.test), report
    )


def _default_to_teach(corpus: Corpus) -> Corpus | None:
    """The default model's corpus, if that model would know more than the labelled rows say."""
    config, has_unlabelled = corpus.config, bool(_unlabelled(corpus))
    is_open = config.teacher == "auto" and config.max_size and config.recipe == "default"
    if not is_open or os.environ.get("TF_CONFIG") or not (has_unlabelled or has_few_rows(corpus)):
        return None
    shared = (COMMON - {"model", "weight_bits"}) | {"vectors", "time_limit", "use_unlabelled"}
    settings = {key: value for key, value in corpus.settings.items() if key in shared}
    default = corpus.with_settings(settings | {"baseline": False}, with_test=False)
    if config.is_pretrained:
        return default.with_settings(default.settings | {"encoder": config.encoder})
    if "vectors" not in settings:
        try:
            pretrained, refusal = suited_encoder(default)
        except OfflineError as error:
            log.warning("No pretrained encoder teaches, since this machine is offline. %s", error)
        else:
            if not refusal:
                return pretrained
    return default if has_unlabelled or _source_of_vectors(corpus) != "none" else None


def _teaching(
    corpus: Corpus, first: Classifier, final: Callable[[], Classifier], report: dict[str, Any]
) -> Teaching:
    # Not by the clock, since a resumed run and other machines must get the same texts.
    share = np.clip((corpus.config.time_limit or np.inf) / _LIMIT_FOR_ALL_WORDS, 0.02, 1)
    unlabelled, tokens = _sample_of_unlabelled(corpus, share * _MOST_UNLABELLED)
    own = corpus.vocabulary.words[:_MOST_OWN_WORDS]
    words, vectors = with_unseen_words(_source_of_vectors(corpus), own, VECTOR_WIDTH)
    words = words[: len(own) + _MOST_NEW_WORDS]
    most = int(max(share * _MOST_DERIVED - tokens, share * _FEWEST_DERIVED))
    seed = corpus.config.seed

    def labelled(teacher: Classifier, sources: list[str]) -> SoftLabels:
        known = vectors.first(len(words))
        derived = derived_texts(sources + unlabelled, words, known, corpus.tokenizer, most, seed)
        log.info(
            "The teacher labels %s rows that have no label, and %s derived texts",
            *(f"{len(unlabelled):,}", f"{len(derived):,}"),
        )
        return _soft_labels(teacher, unlabelled + derived, corpus.labels)

    @cache
    def for_final_pass() -> SoftLabels:
        teacher = final()
        return labels if teacher is first else labelled(teacher, texts + corpus.split.holdout.texts)

    labels = labelled(first, texts := corpus.split.train.texts)
    report["unlabelled_rows"] = len(unlabelled)
    report["derived_texts"] = len(labels.texts) - len(unlabelled)
    return Teaching(labels, for_final_pass, False, report)


def _unlabelled(corpus: Corpus) -> Sequence[str]:
    is_refused = "use_unlabelled" in corpus.settings and not corpus.config.use_unlabelled
    return () if is_refused else corpus.split.train.unlabelled


def _sample_of_unlabelled(corpus: Corpus, most: float) -> tuple[list[str], int]:
    """Texts of about `most` words, and about how many the teacher reads of them."""
    texts, sample, tokens = _unlabelled(corpus), [], 0
    for row in np.random.default_rng(corpus.config.seed).permutation(len(texts)):
        if tokens >= most:
            break
        sample.append(texts[row])
        tokens += max(len(corpus.tokenizer.first(texts[row], 256)), 1)
    return sample, tokens


def _source_of_vectors(corpus: Corpus) -> str:
    asked = corpus.config.vectors if "vectors" in corpus.settings else "auto"
    return source_of(asked, corpus.vocabulary.words, corpus.word_counts)


def _soft_labels(teacher: Classifier, texts: list[str], labels: list[str]) -> SoftLabels:
    place = {label: number for number, label in enumerate(teacher.labels)}
    columns, parts = [place[label] for label in labels], []
    least = min(_NEGLIGIBLE, 0.5 / len(labels))  # so that no text loses every class
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        found = teacher.predict_proba(texts[start : start + _TEXTS_AT_ONCE])[:, columns]
        found[found < least] = 0
        if not teacher.multi_label:
            found /= found.sum(axis=1, keepdims=True)
        parts.append(csr_array(found))
    return SoftLabels(texts, vstack(parts, "csr"))
