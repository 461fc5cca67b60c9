"""Cross-validating a fine-tuned model, with the probe as a proxy for its network.

Fine-tuning once for each fold would take five times as long. The network starts from the probe, so
the probe's answers are much like its own, and seldom better.
"""

from typing import NamedTuple

from clue_tf.config import Config
from clue_tf.methods.cross_validation import out_of_fold
from clue_tf.methods.linear_path import PathFitter, linear_scores, mixing_factors
from clue_tf.methods.probe import EncodedRows
from clue_tf.preparation.corpus import Corpus
from clue_tf.text.sequences import Floats, Integers


class ProbeFolds(NamedTuple):
    rows: Integers  # those that were scored
    scores: Floats  # of the probe and the linear path together
    probe_share: float  # of the calibrated probe in those scores
    path_factor: float

    def factors_for(self, on_holdout: Floats, corpus: Corpus) -> tuple[float, float]:
        """The network's factor and the path's. The network takes the probe's share."""
        calibrating, _ = corpus.task.calibration(on_holdout, corpus.holdout.targets)
        return round(self.probe_share * calibrating, 4), self.path_factor


def probe_in_folds(
    rows: EncodedRows,
    added: list[EncodedRows],
    fit_path: PathFitter | None,
    corpus: Corpus,
    config: Config,
) -> ProbeFolds:
    """Score `rows`. Every fold also trains on the `added` ones."""

    def scores(fitted: Integers, scored: Integers) -> list[Floats]:
        train, test = sum(added, rows.take(fitted)), rows.take(scored)
        kernel, bias = train.probe
        found = [test.encoded.means @ kernel + bias]
        if fit_path:
            found.append(linear_scores(fit_path(train.examples), test.examples.tokens, corpus))
        return found

    numbers, probe, *path = out_of_fold(rows.examples, scores, config.seed)
    if not path:
        return ProbeFolds(numbers, probe, 1, 0)
    task, targets = corpus.task, rows.examples.targets[numbers]
    of_probe, of_path = mixing_factors(probe, path[0], task, targets, config.select_by)
    share = of_probe / task.calibration(probe, targets)[0]
    return ProbeFolds(numbers, of_probe * probe + of_path * path[0], share, of_path)
