"""The models among which `max_size` lets the holdout choose."""

import logging
import os
from bisect import bisect_right
from typing import Any

from clue_tf.errors import BudgetError, OfflineError
from clue_tf.linear.sparse import MANY_CLASSES
from clue_tf.methods.encoder_budget import encoder_shape
from clue_tf.methods.ngram_file import byte_budget
from clue_tf.methods.pruned_sum import sparse_budget
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.encoder_choice import is_in_english, suited_encoder
from clue_tf.settings import COMMON, RunSettings

log = logging.getLogger(__name__)

Settings = dict[str, Any]

# Any other setting shapes one kind of model, so whoever gives it has that model in mind.
_OF_EVERY_MODEL = COMMON - {"weight_bits"} | {
    *("max_size", "encoder", "vectors", "time_limit", "final_pass", "use_unlabelled"),
    "character_ngrams",
}
_DEFAULT_MODEL = RunSettings().model
# With fewer classes, a whole vector takes no more bits than a few weights and their places.
_FEWEST_CLASSES_TO_PRUNE = 20
_NARROWEST, _LAYERS_SHARE, _FEW_CLUSTERS = 64, 0.3, 4
# Under these, no encoder fits, so none is downloaded.
_SMALLEST_ENCODER, _SMALLEST_MULTILINGUAL = 2**21, 2**23
_BUDGETS = {"ngrams": byte_budget, "pruned": sparse_budget}


def candidates(corpus: Corpus) -> list[Corpus]:
    """The corpus with the settings of each, the quickest to train first."""
    changes = _changes(corpus)
    return [corpus.with_settings(corpus.settings | own) if own else corpus for own in changes]


def check_one_fits(each: list[Corpus]) -> None:
    """Refuse a budget that is too small for the sums, if there are only those."""
    refusals = []
    for corpus in each:
        if not (corpus.config.max_size and (budget := _BUDGETS.get(corpus.config.kind.part_kind))):
            return
        try:
            budget(corpus, corpus.config)
            return
        except BudgetError as error:
            refusals.append(error)
    raise min(refusals, key=lambda error: error.smallest)


def is_whole_encoder(corpus: Corpus) -> bool:
    """Whether it is the default model but for rounding, which that cannot teach."""
    if not (corpus.config.is_pretrained and corpus.config.max_size):
        return False
    depth = corpus.checkpoint.facts["depth"]
    return encoder_shape(corpus, corpus.config).get("encoder_layers", depth) == depth


def _changes(corpus: Corpus) -> list[Settings]:
    config, given = corpus.config, dict(corpus.settings)
    if given.get("encoder") == "auto":
        del given["encoder"]
    if not config.max_size or config.recipe != "default":
        return [{}]
    is_open = given.keys() <= _OF_EVERY_MODEL and not os.environ.get("TF_CONFIG")
    if config.encoder == "sum":
        sums = _sums(corpus, is_open)
        named = given.keys() & {"model", "encoder"}
        return sums if named or not is_open else sums + _networks(corpus, _DEFAULT_MODEL, given)
    if is_open and config.kind.pretrained:
        return _networks(corpus, config.model, given) or [{}]
    return [{}]


def _sums(corpus: Corpus, is_open: bool) -> list[Settings]:
    config, classes = corpus.config, len(corpus.labels)
    pruned: Settings = {"model": "compact-pruned", "encoder": "auto"}
    has_clusters = "model" in corpus.settings or config.num_clusters or config.own_words is not None
    if classes > MANY_CLASSES and (config.embedding == "se" or not has_clusters):
        return [pruned]
    may_win = classes >= _FEWEST_CLASSES_TO_PRUNE or corpus.teaching  # it takes soft targets
    return [pruned, {}] if is_open and may_win and "model" not in corpus.settings else [{}]


def _networks(corpus: Corpus, model: str, given: Settings) -> list[Settings]:
    budget, found = corpus.config.max_size or 0, []
    unlimited = {key: value for key, value in given.items() if key != "max_size"} | {"model": model}
    if _layer_bytes(_NARROWEST, _FEW_CLUSTERS, corpus) > _LAYERS_SHARE * budget:
        return []
    default = corpus.with_settings(unlimited)
    found.append({"model": model, "encoder": "lstm"} | _lstm_shape(default, budget))
    if budget >= _SMALLEST_ENCODER and not given.keys() & {"encoder", "vectors"}:
        try:
            if encoder := _encoder_within(default, budget):
                found.append({"model": model, "encoder": encoder})
        except OfflineError as error:
            log.warning("No pretrained encoder is tried, since this machine is offline. %s", error)
    return found


def _encoder_within(default: Corpus, budget: int) -> str | None:
    """The pretrained encoder for the corpus's languages, if the budget and the time allow it."""
    if budget < _SMALLEST_MULTILINGUAL and not is_in_english(default):
        return None
    chosen, refusal = suited_encoder(default)
    try:
        encoder_shape(chosen, chosen.config.changed(max_size=budget))
    except BudgetError:
        return None
    return None if refusal else chosen.config.encoder


def _lstm_shape(default: Corpus, budget: int) -> Settings:
    """The default's width and clusters, or as much of them as a share of the budget holds."""
    config, room = default.config, _LAYERS_SHARE * budget
    width, clusters = config.width, config.num_clusters or 1
    if _layer_bytes(width, clusters, default) > room:
        widths, clusters = range(_NARROWEST, width + 1, 4), min(clusters, _FEW_CLUSTERS)
        width = widths[
            bisect_right(widths, room, key=lambda n: _layer_bytes(n, clusters, default)) - 1
        ]
    shape = {"width": width, "num_clusters": clusters}
    return shape | {"cluster_table": True, "linear_path": True, "final_pass": config.final_pass}


def _layer_bytes(width: int, clusters: int, corpus: Corpus) -> int:
    """At 8 bits: the LSTM, the alignment, the output layer and the classifier."""
    return (6 + clusters + 1) * width**2 + len(corpus.labels) * width
