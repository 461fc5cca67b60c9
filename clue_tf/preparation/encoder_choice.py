"""What `encoder=auto` chooses, and how much of a pretrained encoder to fine-tune.

The choices follow from the data's size and language and from the kind of device, never from a
clock, so that runs repeat. The unit of work is running one of MiniLM's layers on one piece.
"""

import logging
import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from clue_tf.config import Config
from clue_tf.errors import OfflineError
from clue_tf.preparation.corpus import Corpus
from clue_tf.startup import has_gpu
from clue_tf.text.languages import other_languages
from clue_tf.text.vectors import AUTO_MODEL, ENGLISH_SHARE, english_share

log = logging.getLogger(__name__)

ENGLISH, MULTILINGUAL = AUTO_MODEL, "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FEW_ROWS = 3000  # up to this many, the holdout is too small to choose by and too dear to give up
MOST_UNLABELLED = 8000

# The English encoder gets about half as many texts right in another language, so from this share
# of the rows it loses a point overall. English corpora stay under 0.4%.
_SHARE_IN_OTHER_LANGUAGES, _FEWEST_IN_OTHER_LANGUAGES = 0.02, 2
_LANGUAGES_NAMED = 4

_WORK_A_MINUTE = 1.2e6  # on two cores
_ALLOWED_MINUTES, _ALLOWED_WITH_FEW_ROWS = 9, 2
_GPU_SPEED_UP, _SHARE_OF_LIMIT = 30, 0.7
_TRAINING_A_LAYER, _TRAINING_THE_HEAD = 3.5, 2.5  # as multiples of running one layer
_MOST_CACHED_BYTES = 2**31


def with_encoder(corpus: Corpus, searched: Iterable[str] = ()) -> Corpus:
    """The corpus with the encoder that `auto` stands for. `searched` count as settings given."""
    config, given = corpus.config, corpus.settings.get("encoder")
    # A run that goes on from an earlier one keeps that run's encoder, whatever its new rows are.
    if given == ENGLISH and (found := _other_languages_found(corpus)):
        advice = f"To read those too, train afresh with --encoder {MULTILINGUAL}."
        log.warning("%s This encoder knows only English. %s", found, advice)
    if not config.kind.pretrained or given not in (None, "auto") or config.max_size:
        return corpus
    pretrained = config.changed(encoder=ENGLISH)
    named = [*corpus.settings, *searched]
    needs_lstm = (config.takes(key) and not pretrained.takes(key) for key in named)
    if given is None and (config.recipe == "paper" or any(needs_lstm)):
        return corpus
    try:
        chosen, refusal = suited_encoder(corpus)
    except OfflineError as error:
        log.warning("Training the LSTM, since no pretrained encoder is at hand offline. %s", error)
        return corpus
    if not refusal or "trained_layers" in corpus.settings:
        return chosen
    log.info("Training the LSTM, since %s", refusal)
    return corpus


def is_in_english(corpus: Corpus) -> bool:
    return not _why_not_english(corpus)


def _why_not_english(corpus: Corpus) -> str:
    """A sentence for the user, or nothing if an English encoder will do."""
    if found := _other_languages_found(corpus):
        return found
    # Titles and single words are too short to tell one by one, but together they show a language.
    share = english_share(corpus.vocabulary.words, corpus.word_counts)
    return f"English words make up only {share:.0%} of the text." if share < ENGLISH_SHARE else ""


def _other_languages_found(corpus: Corpus) -> str:
    """The two kinds of rows are judged apart, so that many of one cannot hide the other."""
    train, holdout = corpus.split.train, corpus.split.holdout
    kinds = {"labelled": [*train.texts, *holdout.texts], "unlabelled": train.unlabelled}
    for kind, texts in kinds.items():
        counts, sampled = other_languages(texts)
        if counts.total() >= max(_SHARE_IN_OTHER_LANGUAGES * sampled, _FEWEST_IN_OTHER_LANGUAGES):
            share, each = counts.total() / sampled, _shares_of(counts, sampled)
            return f"About {share:.0%} of the {kind} rows are not in English ({each})."
    return ""


def _shares_of(counts: Counter[str], sampled: int) -> str:
    """The commonest language, and the next ones that have a hundredth of the rows."""
    first, *others = counts.most_common(_LANGUAGES_NAMED)
    named = [first, *((code, count) for code, count in others if count >= sampled / 100)]
    return ", ".join(f"{code} {count / sampled:.0%}" for code, count in named)


def suited_encoder(corpus: Corpus) -> tuple[Corpus, str]:
    """The corpus with the encoder for its languages, and any reason not to train that one."""
    reason = _why_not_english(corpus)
    if reason:
        log.info("%s That calls for the multilingual encoder.", reason)
    is_english = not reason
    name = ENGLISH if is_english else MULTILINGUAL
    chosen = corpus.with_settings(corpus.settings | {"encoder": name})
    # In English the LSTM has pretrained vectors, and from many rows it beats a frozen encoder.
    fewest, depth = int(is_english), chosen.checkpoint.facts["depth"]
    least, most = (minutes(chosen, chosen.config, layers) for layers in (fewest, depth))
    if (
        least <= _within_limit(_ALLOWED_MINUTES, chosen.config)
        and cached_bytes(chosen) <= _MOST_CACHED_BYTES
    ):
        return chosen, ""
    bound = "the time limit" if _within_limit(least, chosen.config) < least else "this device"
    return chosen, (
        f"this corpus is large for {bound}. --encoder {name} would take about {int(least)} "
        f"minutes with {fewest} of its layers trained, and {int(most)} with all of them."
    )


def layers_to_train(corpus: Corpus, config: Config) -> int:
    """The most that the time allows, from the top."""
    depth = corpus.checkpoint.facts["depth"]
    if config.trained_layers is not None:
        return min(config.trained_layers, depth)
    rows = len(corpus.train) + len(corpus.split.holdout)
    allowed = np.interp(rows, [FEW_ROWS / 2, FEW_ROWS], [_ALLOWED_WITH_FEW_ROWS, _ALLOWED_MINUTES])
    most = _within_limit(float(allowed), config)
    return max((n for n in range(depth + 1) if minutes(corpus, config, n) <= most), default=0)


def _within_limit(minutes: float, config: Config) -> float:
    """Any network takes some seconds to start, so a very short limit counts as half a minute."""
    return min(minutes, max(_SHARE_OF_LIMIT * (config.time_limit or math.inf) / 60, 0.5))


def has_few_rows(corpus: Corpus) -> bool:
    return len(corpus.train) + len(corpus.split.holdout) <= FEW_ROWS


def cached_bytes(corpus: Corpus) -> int:
    """About how much memory the frozen layers' states take."""
    rows = len(corpus.train) + len(corpus.split.holdout)
    return int(2 * corpus.checkpoint.width * rows * corpus.mean_pieces)


def frozen_minutes(corpus: Corpus) -> float:
    """About how long it takes to run the encoder once over the training texts, on two cores."""
    work = corpus.mean_pieces * len(corpus.train) * corpus.checkpoint.facts["depth"]
    return work * (corpus.checkpoint.width / 384) ** 2 / _WORK_A_MINUTE


def minutes(corpus: Corpus, config: Config, trained_layers: int) -> float:
    """About how long training takes, without scoring any test rows."""
    checkpoint, train = corpus.checkpoint, corpus.train
    rows = len(train) + 2 * len(corpus.split.holdout) + min(len(corpus.unlabelled), MOST_UNLABELLED)
    passes = 2 if config.final_pass and has_few_rows(corpus) else 1
    trained_rows = passes * (config.max_steps or 0) * corpus.batch_size
    a_row = _TRAINING_A_LAYER * trained_layers + _TRAINING_THE_HEAD
    work = corpus.mean_pieces * (rows * checkpoint.facts["depth"] + trained_rows * a_row)
    speed = _WORK_A_MINUTE * (_GPU_SPEED_UP if has_gpu() else 1)
    return work * (checkpoint.width / 384) ** 2 / speed
