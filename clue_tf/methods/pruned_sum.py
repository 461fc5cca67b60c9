"""Fitting the sum of n-grams that `max_size` asks for, where the classes are many."""

import logging
import time
from bisect import bisect_right
from dataclasses import replace

from clue_tf.config import Config
from clue_tf.linear.counts import Counts
from clue_tf.linear.shapes import SPELLING_SHARE
from clue_tf.linear.sparse import MANY_CLASSES, PrunedSvm
from clue_tf.methods.budget import MANIFEST_SLACK, too_small
from clue_tf.methods.label_names import label_names
from clue_tf.methods.ngram_file import spelled
from clue_tf.methods.saving import Fitted, progress, saved_model
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.model_kinds import PRUNED
from clue_tf.preparation.corpus import Corpus, Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.text.ngrams import Ngrams
from clue_tf.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_WEIGHT_BITS = 6
_MOST_WEIGHTS = 1_000_000


def suits(corpus: Corpus, config: Config) -> bool:
    """A user who asks for clusters gets them, however many the classes are."""
    has_chosen = "model" in corpus.settings or config.num_clusters or config.own_words is not None
    return len(corpus.labels) > MANY_CLASSES and (config.embedding == "se" or not has_chosen)


def fit(corpus: Corpus, config: Config, recorder: Recorder) -> Fitted:
    bits = config.weight_bits or _WEIGHT_BITS
    config = config.changed(model="compact-se", embedding="se", vectors="none", weight_bits=bits)
    log.info("Fitting a pruned %s in at most %s bytes", config.model, f"{config.max_size:,}")
    started, train = time.monotonic(), sum(label_names(corpus, config), corpus.train)
    model = _fitted(train, corpus, config)
    recorder.start(corpus.split, config)
    effort = progress(time.monotonic() - started, 1, 1, "solver")
    return Fitted(model, effort, lambda _: _fitted(train + corpus.holdout, corpus, config))


def _fitted(examples: Examples, corpus: Corpus, config: Config) -> SavedModel:
    assert config.max_size
    counts = Counts.of(Ngrams.of(examples.tokens.cut(corpus.max_length)))
    # No weight takes less than a byte.
    svm = PrunedSvm(examples, counts, min(config.max_size, _MOST_WEIGHTS), config.seed)
    reserved = MANIFEST_SLACK + corpus.task.confidence_bytes(len(corpus.labels))

    def model(count: int, fitted: bool = False) -> SavedModel:
        weights, buckets = svm.kept(count, fitted=fitted)
        saved = saved_model(corpus, config, {"family": PRUNED.name, "buckets": buckets}, weights)
        encodings = saved.encodings | {"classes.bias": "linear8"}
        return replace(saved, vocabulary=Vocabulary([]), encodings=encodings)

    def size(count: int) -> int:
        return model(count).size() + reserved

    counts_of_weights = range(min(len(corpus.labels), len(svm)), len(svm) + 1)
    if (smallest := size(counts_of_weights[0])) > config.max_size:
        raise too_small(config, smallest + MANIFEST_SLACK)
    room = max((1 - SPELLING_SHARE) * config.max_size, smallest)
    fitting = counts_of_weights[max(bisect_right(counts_of_weights, room, key=size), 1) - 1]
    return spelled(model(fitting, fitted=True), corpus, config)
