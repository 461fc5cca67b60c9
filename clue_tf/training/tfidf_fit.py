"""Fitting `tfidf-linear`. It needs no TensorFlow."""

import logging
import time
from dataclasses import replace

from clue_tf.config import Config
from clue_tf.datasets.corpus import Rows
from clue_tf.linear.tfidf_svm import Tally, fit_svm, tallies
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runs.recorder import Recorder
from clue_tf.text.vocabulary import Vocabulary
from clue_tf.training.data import Data
from clue_tf.training.recording import Fitted, saved_model, start_run

log = logging.getLogger(__name__)


def fit(data: Data, config: Config, folder: Recorder) -> Fitted:
    """Leave the model in `folder`."""

    def tallied(rows: Rows) -> list[Tally]:
        return list(tallies(data.tokenizer(text)[: data.max_length] for text in rows.texts))

    def model(rows: Rows, texts: list[Tally]) -> SavedModel:
        labels, row_weights = rows.label_numbers(data.labels), data.row_weights(rows)
        weights = fit_svm(texts, labels, len(data.labels), row_weights, config.seed)
        saved = saved_model(data, config, {"family": "tfidf"}, weights)
        encodings = saved.encodings | {"keys": "ascending"}
        return replace(saved, vocabulary=Vocabulary([]), encodings=encodings)

    log.info("Fitting %s", config.model)
    start_run(data, config, folder)
    started, split = time.monotonic(), data.split
    texts = tallied(split.train)
    model(split.train, texts).write(folder.model)
    progress = {
        "train_seconds": round(time.monotonic() - started, 2),
        "steps": 1,
        "best_step": 1,
        "stopped_by": "solver",
        "device": "CPU",
    }
    return Fitted(
        progress, lambda _: model(split.with_holdout().train, texts + tallied(split.holdout))
    )
