"""What the pipeline asks of whatever fits a part of a model."""

import logging
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

from clue_tf.linear.sampling import sample
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.plan.durations import linear_seconds
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.recipes import NGRAM_LENGTH
from clue_tf.runs.clock import Clock
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier, raw_scores, with_cache
from clue_tf.runtime.parts import Scorer
from clue_tf.settings import LearnerSettings
from clue_tf.text.sequences import Floats
from clue_tf.text.tokens import Tokens

log = logging.getLogger(__name__)

Settings = TypeVar("Settings", bound=LearnerSettings)

# The manifest is compressed, so its size moves a little with the numbers in it.
MANIFEST_SLACK = 64
_SHORTEST_FIT = 3  # seconds, whatever the time limit


class Learner(Generic[Settings]):
    """Fits one part of a model. A subclass needs only `fit`.

    The constructor refuses what cannot be fitted, such as a byte budget that is too small.
    """

    settings_type: ClassVar[type[LearnerSettings]] = LearnerSettings
    description = "the linear path"  # how a run's messages name any part but the first
    takes_soft_targets = False  # or else each text comes with each of its likely labels
    has_short_trial = False  # whether `trial` gives a worse part than `fit`
    folds_are_proxies = False  # whether `fold` fits a simpler model than `fit`
    is_optional = False  # whether the model keeps its part only if the holdout shows a gain
    refit_cost: float = 1  # the time of `refit`, as a multiple of one plain linear fit's

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self.corpus, self.settings = corpus, settings
        self.facts: dict[str, Any] = {}  # for metrics.json
        self.settled: dict[str, Any] = {}  # the values that it found for open settings

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        """Fit `rows`, and let the holdout choose what is open. `beside` are the earlier parts."""
        raise NotImplementedError

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part | None:
        """Fit the rows of `corpus`, in which the holdout trains too. None keeps the part."""
        return self.fit(rows, recorder)

    def fold(self, rows: Examples, recorder: Recorder) -> Scorer | None:
        """Fit the rows of one fold, with what `fit` chose. None if that would take too long."""
        part = self.refit(rows, recorder, self.corpus)
        return Classifier(self.saved(part)).scorer if part else None

    def trial(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        """A fit by which the holdout can compare this model with others."""
        return self.fit(rows, recorder, beside)

    def comparison(self, rows: Examples, refitted: Examples) -> dict[str, Any]:
        """The scores of a simpler form of this part, for metrics.json."""
        return {}

    def follow_the_chief(self, rows: Examples) -> None:
        """Do this machine's share of `fit`, if the run spans several."""
        log.info("The chief fits this model alone.")

    def saved(self, *parts: Part) -> SavedModel:
        return self.corpus.saved(self.settings.model, *parts)

    def scores(self, part: Part, tokens: Tokens) -> Floats:
        return raw_scores(with_cache(Classifier(self.saved(part))), tokens)


class LinearLearner(Learner[Settings]):
    """Fits a sample of the rows if a time limit asks for it. A subclass needs only `refit`."""

    fit_cost: float = 1  # like `refit_cost`, but with the search for any open settings

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        part = self.refit(self.affordable(rows, recorder.clock), recorder, self.corpus)
        assert part
        return part

    def affordable(self, rows: Examples, clock: Clock) -> Examples:
        """The rows, or as large a sample as `fit` has time for."""
        seconds = max(0.8 * clock.left() / self.fit_cost / clock.slowdown(), _SHORTEST_FIT)
        share = seconds / fit_seconds(rows)
        if share < 1:
            limit = f"The time limit leaves the linear fit of {self.settings.model}"
            log.warning(f"{limit} only {share:.0%} of the rows.")
        return sample(rows, share, self.settings.seed)


def fit_seconds(rows: Examples) -> float:
    """About how long one plain fit of a linear model takes."""
    tokens = int(rows.tokens.lengths.clip(max=NGRAM_LENGTH).sum())
    return linear_seconds(len(rows), tokens, len(rows.classes))


def name_of(rows: Examples) -> str:
    """A name for the fit to these rows. Their number would not do: folds are of one size."""
    return str(rows.rows.digests.sum())


def encodings_for(weights: Weights, bits: int | None) -> dict[str, str]:
    """Round the numbers to so many bits, and store the keys as an ascending list."""
    rounded = (name for name, array in weights.items() if bits and array.dtype.kind == "f")
    ascending = dict.fromkeys(("keys", "classes.cells"), "ascending")
    return dict.fromkeys(rounded, f"linear{bits}") | ascending
