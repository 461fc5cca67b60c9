"""What every kind of training writes down."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any, NamedTuple

from clue_tf.config import Config
from clue_tf.datasets.sources import short_name
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.runs.recorder import Recorder
from clue_tf.training.data import Data


class Fitted(NamedTuple):
    """What a fit returns, once it has left its model in the run folder."""

    progress: dict[str, Any]  # for metrics.json
    # Takes that model, and returns it refitted with the holdout's rows among the training rows.
    final_pass: Callable[[SavedModel], SavedModel] | None = None


def start_run(data: Data, config: Config, folder: Recorder) -> None:
    folder.start()
    record_config(data, config, folder)
    folder.write_split(data.split.train_numbers, data.split.holdout_numbers)


def record_config(data: Data, config: Config, folder: Recorder) -> None:
    folder.write_config(
        {"source": data.split.source, "test_source": data.split.test_source}
        | config.model_dump()
        | {"versions": {name: version(name) for name in ("clue_tf", "keras")}}
    )


def saved_model(
    data: Data, config: Config, architecture: dict[str, Any], weights: Weights
) -> SavedModel:
    rounded = (name for name, array in weights.items() if array.dtype.kind == "f")
    return SavedModel(
        model=config.model,
        architecture=architecture,
        weights=weights,
        labels=data.labels,
        tokenizer=data.tokenizer,
        vocabulary=data.vocabulary,
        max_length=data.max_length,
        columns=data.split.train.columns,
        resplit=short_name(data.split.source) if config.split == "80-20" else None,
        encodings=dict.fromkeys(rounded, f"linear{config.weight_bits}")
        if config.weight_bits
        else {},
    )
