"""The stages before any fit: read the rows, split them, profile them, and make the plan."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from clue_tf.config import Config, parsed
from clue_tf.datasets.classes import read_classes
from clue_tf.datasets.sources import Source, name_of, short_name
from clue_tf.errors import counted, listing
from clue_tf.plan.plan import Plan, Settings
from clue_tf.plan.planner import plan
from clue_tf.plan.profile import Machine, Profile
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.feature_columns import feature_columns
from clue_tf.preparation.machine import this_machine
from clue_tf.preparation.profiling import profile_of
from clue_tf.preparation.split import Split
from clue_tf.preparation.start import Start
from clue_tf.settings import CorpusSettings, SourceSettings
from clue_tf.training.distillation import named_teacher, teacher_without_holdout

log = logging.getLogger(__name__)


def full_request(
    given: Settings,
    test: Source | None = None,
    validation: Source | None = None,
    start: Start | None = None,
) -> Settings:
    """The user's settings, with those that their other arguments imply."""
    given = with_classes_read(given)
    implied: Settings = {}
    if validation is not None:  # which the user means to keep apart
        implied["final_pass"] = False
    if test is not None:
        implied["split"] = "official"
    if start:
        return start.settings | implied | parsed(given) | {"encoder": start.settings["encoder"]}
    return implied | parsed(given)


def with_classes_read(given: Settings) -> Settings:
    """The settings, in which any file or list of classes has become a dictionary."""
    classes = given.get("classes")
    is_unset = classes is None or (isinstance(classes, str) and classes in ("auto", "none"))
    return given if is_unset else given | {"classes": read_classes(classes)}


def read_corpus(
    source: Source,
    request: Settings,
    test: Source | None = None,
    validation: Source | None = None,
    start: Start | None = None,
    *,
    needs_holdout: bool = True,
) -> Corpus:
    asked = Config.from_recipe(short_name(name_of(source)), **request)
    reading = asked.only(SourceSettings)
    split = Split.read(source, test, reading, validation, start, needs_holdout=needs_holdout)
    return Corpus(split, _corpus_settings(asked, request, split))


def _corpus_settings(asked: Config, request: Settings, split: Split) -> CorpusSettings:
    """Without a holdout, every model learns from the unlabelled rows unless it is told not to."""
    usual = asked.use_unlabelled or not split.has_holdout
    return asked.only(CorpusSettings, use_unlabelled=request.get("use_unlabelled", usual))


def make_plan(
    corpus: Corpus, request: Settings, machine: Machine | None = None, *, chooses: bool = True
) -> Plan:
    """The plan for `corpus` on this machine, or on `machine`."""
    return plan(profile_for(corpus, request, machine, chooses=chooses), request, chooses=chooses)


def profile_for(
    corpus: Corpus, request: Settings, machine: Machine | None = None, *, chooses: bool = True
) -> Profile:
    asked = Config.from_recipe(**request)
    teacher = named_teacher(asked.teacher, corpus)
    corpus = corpus.with_settings(_corpus_settings(asked, request, corpus.split))
    machine = machine or this_machine(may_use_tensorflow=asked.effort != "quick")
    profile = profile_of(corpus, request, machine, chooses=chooses)
    may_know = teacher is not None and not teacher_without_holdout(asked.teacher, corpus)
    return replace(profile, teacher_may_know_holdout=may_know)


def announce(plan: Plan, corpus: Corpus, given: Iterable[str]) -> None:
    """Say how large the splits are, and warn of what the run will lack or leave unused."""
    split, first = corpus.split, plan.candidates[0]
    log.info(
        f"Data: {len(split.train_numbers):,} training, {len(split.real_holdout):,} holdout and "
        f"{len(split.test or ()):,} test rows; {len(corpus.labels):,} classes; "
        f"{len(corpus.vocabulary.words):,} words"
    )
    feature_columns(corpus)  # which reports their faults before any training
    warn_of_unused(plan, given)
    warn_of_unused_rows(plan, corpus)
    if first.config.vectors == "none" and "vectors" in first.reasons:
        log.warning("%s", first.reasons["vectors"])


def warn_of_unused_rows(plan: Plan, corpus: Corpus) -> None:
    unlabelled = len(corpus.split.train.unlabelled)
    each_uses = (
        each.config.use_unlabelled
        and bool(plan.guessing or each.is_taught or not each.takes_guesses)
        for each in plan.candidates
    )
    if unlabelled and not any(each_uses):
        log.warning("Left out %s with no label.", counted(unlabelled, "row"))


def warn_of_unused(plan: Plan, given: Iterable[str]) -> None:
    named = [key for key in given if plan.request.get(key, "auto") != "auto"]
    unused = [key for key in named if not any(each.config.takes(key) for each in plan.candidates)]
    if unused:
        model = plan.candidates[-1].config.model
        log.warning("These settings do not apply to this %s: %s.", model, listing(unused))
