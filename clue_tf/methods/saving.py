"""What a method of fitting returns."""

from collections.abc import Callable
from typing import Any, NamedTuple

from clue_tf.config import Config
from clue_tf.datasets.sources import short_name
from clue_tf.methods.cross_validation import CrossValidation
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.preparation.corpus import Corpus
from clue_tf.runs.recorder import Recorder


class Fitted(NamedTuple):
    model: SavedModel
    progress: dict[str, Any]  # for metrics.json
    # Takes the model, and returns it refitted with the holdout's rows among the training rows.
    final_pass: Callable[[SavedModel], SavedModel] | None = None
    final_seconds: float = 0  # about how long that takes, with the scoring that must follow
    cross_validation: CrossValidation | None = None


class Trial(NamedTuple):
    """A quick fit, by which the holdout can compare methods."""

    model: SavedModel
    finish: Callable[[Recorder], Fitted]  # fits in full
    is_whole: bool = False  # whether that gives no better model


def progress(seconds: float, steps: int, best_step: int, stopped_by: str | None) -> dict[str, Any]:
    effort = {"train_seconds": round(seconds, 2), "steps": steps, "best_step": best_step}
    return effort | {"stopped_by": stopped_by, "device": "CPU"}


def saved_model(
    corpus: Corpus, config: Config, architecture: dict[str, Any], weights: Weights
) -> SavedModel:
    """It lists every word of the corpus. `rare_words` has what makes it fit to be shared."""
    rounded = (name for name, array in weights.items() if array.dtype.kind == "f")
    encodings = {name: f"linear{config.weight_bits}" for name in rounded if config.weight_bits}
    own = dict(architecture)
    kind, max_length = own.pop("family"), own.pop("network_length", corpus.max_length)
    encodings |= dict.fromkeys(("keys", "classes.cells"), "ascending")
    return SavedModel(
        model=config.model,
        parts=(Part(kind, own, weights, max_length, encodings, corpus.vocabulary),),
        labels=corpus.labels,
        tokenizer=corpus.tokenizer,
        columns=corpus.split.train.columns,
        resplit=short_name(corpus.split.source) if config.split == "80-20" else None,
        resplit_by_hash=config.split == "80-20" and config.test_by == "hash",
        task_name=corpus.task.name,
    )
