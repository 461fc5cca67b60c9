"""What every kind of training writes down."""

from importlib.metadata import version
from typing import Any

from clue_tf.config import Config
from clue_tf.datasets.sources import short_name
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.training.data import Data
from clue_tf.training.run_folder import RunFolder


def start_run(data: Data, config: Config, folder: RunFolder) -> None:
    folder.start()
    record_config(data, config, folder)
    folder.write_split(data.train_numbers, data.holdout_numbers)


def record_config(data: Data, config: Config, folder: RunFolder) -> None:
    folder.write_config(
        {"source": data.source, "test_source": data.test_source}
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
        columns=data.columns,
        resplit=short_name(data.source) if config.split == "80-20" else None,
        encodings=dict.fromkeys(rounded, f"linear{config.weight_bits}")
        if config.weight_bits
        else {},
    )
