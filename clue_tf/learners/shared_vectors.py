"""The n-gram model whose n-grams share vectors, as the words of Chen and Gimpel's models do.

A regression over all n-grams is compressed to a shape that fits the budget. The holdout compares
quick fits of several shapes, and the best is then fitted in full.
"""

import logging
import math
import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import asdict, astuple
from functools import cached_property, lru_cache, partial
from operator import itemgetter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.errors import too_small
from clue_tf.learners.learner import MANIFEST_SLACK, LinearLearner, fit_seconds
from clue_tf.learners.rare_words import with_cluster_words
from clue_tf.linear.compression import SharedVectors, Vectors, compress
from clue_tf.linear.counts import Counts
from clue_tf.linear.regression import NgramRegression, NgramWeights
from clue_tf.linear.sampling import is_slow, sample, search_share, within_memory
from clue_tf.linear.search import Axes, Choice, coordinate_search, from_the_middle
from clue_tf.linear.shapes import ByteBudget, Shape
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import Classifier
from clue_tf.runtime.parts import Scorer
from clue_tf.settings import NgramSettings
from clue_tf.text.vectors import WordVectors, with_unseen_words

log = logging.getLogger(__name__)

_Loss = tuple[float, float]  # minus the macro-F1 if that selects, then the cross-entropy
_WORST = (math.inf, math.inf)
_SMALL_LOSS = 0.06  # from compression, as a share of the regression's loss
_QUICK_SHARE = 1 / 4  # of the refinements, which a quick fit to many rows takes


class SharedVectorsLearner(LinearLearner[NgramSettings]):
    settings_type = NgramSettings
    has_short_trial = True
    fit_cost = 2.5
    refit_cost = 1.5

    def __init__(self, corpus: Corpus, settings: NgramSettings) -> None:
        super().__init__(corpus, settings)
        self._size = settings.max_size or 0
        self._budget = self._byte_budget()
        self._holdout = Counts(corpus.holdout.tokens.cut(corpus.max_length))
        self._search: _Fits | None = None
        self._tried: list[tuple[_Loss, Choice]] = []

    def trial(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        """The shape that the search starts from."""
        first = self._begun(rows, recorder).quick(self._first_choice)
        assert first
        return self._part(first, self.corpus)

    def fit(self, rows: Examples, recorder: Recorder, beside: Sequence[Part] = ()) -> Part:
        search = self._begun(rows, recorder)
        self.facts["stopped_by"] = "search"
        coordinate_search(self._first_choice, self._axes(search), partial(self._loss_of, recorder))
        _, self._choice = min(self._tried, key=itemgetter(0))

        def in_full() -> Weights:
            is_same = search.rows is self._rows
            fits = search if is_same else self._fits(self._rows, self.corpus, warm=True)
            found = fits.compressed(self._choice, self.settings.refinements)
            assert found
            file = self.saved(self._part(found, self.corpus)).to_bytes()
            return self._figures(found) | {"model": np.frombuffer(file, np.uint8)}

        kept = recorder.kept("in full", in_full)
        self._record(recorder, self._choice, kept)
        shape = Shape(*kept["shape"].tolist())
        self.settled |= {"own_words": shape.own_ngrams, "num_clusters": shape.clusters or None}
        self.settled["weight_bits"] = shape.weight_bits
        self.facts |= dict.fromkeys(("steps", "best_step"), len(self._tried))
        return SavedModel.from_bytes(kept["model"].tobytes()).parts[0]

    def refit(self, rows: Examples, recorder: Recorder, corpus: Corpus) -> Part | None:
        fits = self._fits(rows, corpus, warm=True)
        found = fits.compressed(self._choice, self.settings.refinements)
        return self._part(found, corpus) if found else None

    def fold(self, rows: Examples, recorder: Recorder) -> Scorer:
        # It starts from nothing, since the searched fits know the rows that it will score.
        fits = self._fits(rows, self.corpus, warm=False)
        found = fits.compressed(self._choice, self.settings.refinements)
        found = found or fits.quick(self._first_choice)
        assert found
        return Classifier(self.saved(self._bare_part(found))).scorer

    def _begun(self, rows: Examples, recorder: Recorder) -> "_Fits":
        """The fits of the search, which goes on from those of any trial."""
        if self._search is None:
            self._started = time.monotonic()
            self._rows = self.affordable(rows, recorder.clock)
            searched = sample(self._rows, search_share(self._rows), self.settings.seed)
            self._search = self._fits(searched, self.corpus, warm=False)
            self._first_choice = self._search.first_choice | self._budget.choices()[0]
        return self._search

    def _fits(self, rows: Examples, corpus: Corpus, *, warm: bool) -> "_Fits":
        start = self._search.regression(self._choice) if warm and self._search else None
        return _Fits(rows, corpus, self._vectors, self.settings, self._budget, start)

    @cached_property
    def _vectors(self) -> tuple[list[str], WordVectors]:
        width = self.settled["width"] = self.corpus.vectors(self.settings).width
        with threadpool_limits(1):
            return with_unseen_words(self.settings.vectors, self.corpus.vocabulary.words, width)

    def _byte_budget(self) -> ByteBudget:
        """What the labels and the manifest leave of `max_size`. Raises if it is too little."""
        task, classes, one = self.corpus.task, len(self.corpus.labels), np.zeros(1, int)
        nothing = np.empty((0, classes - task.is_exclusive), np.float32)
        shape = Shape(ngrams=1, own_ngrams=0, clusters=0, weight_bits=1, cluster_bits=1, buckets=1)
        bias = np.zeros(classes, np.float32)
        empty = SharedVectors(shape, one, Vectors(one, nothing, nothing), bias, task)
        fixed = self.saved(self._bare_part(empty)).size() + MANIFEST_SLACK
        reserved = self.corpus.confidence_bytes

        def within(size: int) -> ByteBudget:
            return ByteBudget(self.settings, task, classes, size - fixed, reserved)

        if not within(self._size).choices():
            smallest = bisect_left(range(2**62), True, key=lambda n: bool(within(n).choices()))
            raise too_small(self.settings.model, self._size, smallest)
        return within(self._size)

    def _bare_part(self, found: SharedVectors) -> Part:
        shape, vectors, embedding = found.shape, found.vectors, self.settings.embedding
        weights = {"keys": found.keys, "words.clusters": vectors.clusters, "words.own": vectors.own}
        if embedding != "se":
            weights["words.pointers"] = vectors.pointers
        weights["classes.bias"] = found.bias
        encodings = {
            "keys": "ascending",
            "words.clusters": f"linear{shape.cluster_bits}",
            "words.own": f"linear{shape.weight_bits}",
        }
        architecture = {"embedding": embedding, "buckets": shape.buckets}
        return Part("ngrams", architecture, weights, self.corpus.max_length, encodings)

    def _part(self, found: SharedVectors, corpus: Corpus) -> Part:
        return with_cluster_words(self.saved(self._bare_part(found)), corpus, self._size)

    def _axes(self, search: "_Fits") -> Axes:
        """Where fits are slow, no other shape is tried if the first one loses little."""
        shapes, first = self._budget.axes(), self._first_choice
        if not is_slow(self.corpus.train):
            return shapes | search.axes
        compressed, whole = search.quick(first), search.regression(first)
        assert compressed
        scores = self._holdout.features(whole.hashes) @ whole.weights + whole.bias
        _, loss = self.corpus.task.calibration(scores, self.corpus.holdout.targets)
        loses_much = self._figures(compressed)["loss"] > (1 + _SMALL_LOSS) * loss
        # Many rows may want a higher penalty, and less help from pretrained vectors.
        onwards = {
            "penalty": tuple(x for x in search.axes["penalty"] if x >= first["penalty"]),
            "vectors": tuple(x for x in search.axes["vectors"] if x <= first["vectors"]),
        }
        return (shapes if loses_much else {}) | onwards

    def _loss_of(self, recorder: Recorder, choice: Choice) -> _Loss:
        """Score one shape. The best so far is written as the run's model."""
        # A quick fit, the fit in full and the refit must all still be possible.
        needed = 2.5 * self.refit_cost * fit_seconds(self._rows)
        if self._tried and recorder.clock.left() <= needed:
            self.facts["stopped_by"] = "time_limit"
            return _WORST

        def quickly() -> Weights:
            assert self._search
            if (found := self._search.quick(choice)) is None:
                return {}
            figures = self._figures(found)
            if recorder.path and all(self._loss(figures) < loss for loss, _ in self._tried):
                recorder.write_model(self.saved(self._part(found, self.corpus)))
            return figures

        figures = recorder.kept(f"shape {choice}", quickly)
        return self._record(recorder, choice, figures) if figures else _WORST

    def _figures(self, found: SharedVectors) -> Weights:
        task, targets = self.corpus.task, self.corpus.holdout.targets
        scores = found.scores(self._holdout)
        figures = {name: task.quality(name, scores, targets) for name in (task.measure, "macro_f1")}
        others = {"loss": task.calibration(scores, targets)[1], "shape": astuple(found.shape)}
        return {name: np.array(value) for name, value in (figures | others).items()}

    def _loss(self, figures: Weights) -> _Loss:
        f1 = float(figures["macro_f1"]) if self.settings.select_by == "macro_f1" else 0
        return -f1, float(figures["loss"])

    def _record(self, recorder: Recorder, choice: Choice, figures: Weights) -> _Loss:
        assert self._search
        loss, shape = self._loss(figures), Shape(*figures["shape"].tolist())
        self._tried.append((loss, choice))
        step, measure = len(self._tried), self.corpus.task.measure
        recorder.add_history(
            {"step": step, "seconds": round(time.monotonic() - self._started, 2), **asdict(shape)}
            | {name: choice[name] for name in self._search.axes}
            | {f"holdout_{name}": float(figures[name]) for name in ("loss", measure, "macro_f1")}
        )
        score = recorder.on_holdout(measure, float(figures[measure]))
        log.info("step %d  %s, loss %.4f  %s", step, score, loss[1], shape)
        return loss


class _Fits:
    """The regressions of one set of rows, and their compressed forms.

    Each regression starts from `start`, or else from that of `first_choice`, which halves its
    iterations. Starting from the latest one would make a resumed search differ from a whole one.
    All run on one thread, since with several the sums would differ from run to run.
    """

    def __init__(
        self,
        rows: Examples,
        corpus: Corpus,
        vectors: tuple[list[str], WordVectors],
        settings: NgramSettings,
        budget: ByteBudget,
        start: NgramWeights | None,
    ) -> None:
        self.rows, self._seed, self._budget, self._start = rows, settings.seed, budget, start
        rows = within_memory(rows, settings.seed)
        self._counts = Counts(rows.tokens.cut(corpus.max_length), vocabulary=corpus.vocabulary)
        with threadpool_limits(1):
            self._solver = NgramRegression(rows, self._counts, *vectors)
        self.axes = self._solver.axes
        self.first_choice = from_the_middle(self.axes)[0]
        if is_slow(corpus.train):  # many texts have many pairs in common
            self.first_choice["pairs"] = max(self.axes["pairs"])
        share = _QUICK_SHARE if is_slow(rows) else 1
        self._quick_refinements = math.ceil(share * settings.refinements)
        self._regression = lru_cache(maxsize=3)(self._solve)  # the best and its two neighbours
        self._latest: tuple[Choice, SharedVectors | None] = {}, None

    def regression(self, choice: Choice) -> NgramWeights:
        return self._regression(**{name: choice[name] for name in self.axes})

    def quick(self, choice: Choice) -> SharedVectors | None:
        if choice != self._latest[0]:
            self._latest = choice, self.compressed(choice, self._quick_refinements)
        return self._latest[1]

    def compressed(self, choice: Choice, refinements: int) -> SharedVectors | None:
        """None if the budget has no room for that choice's shape."""
        whole = self.regression(choice)
        if (shape := self._budget.shape(choice, len(whole.hashes))) is None:
            return None
        with threadpool_limits(1):
            return compress(whole, self._counts, shape, refinements, self._seed)

    def _solve(self, **choice: Any) -> NgramWeights:
        if not self._start and choice == self.first_choice:
            return self._first
        with threadpool_limits(1):
            return self._solver.fit(**choice, start_from=self._start or self._first)

    @cached_property
    def _first(self) -> NgramWeights:
        with threadpool_limits(1):
            return self._solver.fit(**self.first_choice)
