"""The one training path: fit a model, keep the best on the holdout, and score the saved file."""

import logging
from typing import Any

from clue_tf.config import Config
from clue_tf.metrics import score
from clue_tf.runtime.classifier import load
from clue_tf.training.data import Data
from clue_tf.training.run_folder import RunFolder

log = logging.getLogger(__name__)


def train(data: Data, config: Config, folder: RunFolder) -> dict[str, Any]:
    """Train the model that `config` describes, fill `folder`, and return its metrics."""
    if config.sums_ngrams:
        from clue_tf.training.ngram_fit import fit
    else:
        from clue_tf.training.network_fit import fit

    vectors = data.vectors(config)
    progress = fit(data, config, folder)
    metrics = _score_saved_model(data, folder) | {
        "train_rows": len(data.train_numbers),
        "model_bytes": folder.model.stat().st_size,
        **progress,
        "vectors": {
            "source": vectors.source,
            "whole_word_coverage": float(vectors.whole.mean()),
            "note": vectors.note,
        },
    }
    folder.write_metrics(metrics)
    return metrics


def _score_saved_model(data: Data, folder: RunFolder) -> dict[str, Any]:
    model = load(folder.model)
    metrics: dict[str, Any] = {}
    for split, rows in (("holdout", data.holdout_rows), ("test", data.test_rows)):
        if rows:
            log.info("Scoring the saved model on %s %s rows", f"{len(rows):,}", split)
            probabilities = model.predict_proba(rows.texts)
            predicted = [data.labels[best] for best in probabilities.argmax(axis=1)]
            folder.write_predictions(split, rows, predicted, probabilities.max(axis=1))
            scores = score(rows.labels, predicted, data.labels)
            metrics |= {f"{split}_{name}": value for name, value in scores.items()}
    return metrics
