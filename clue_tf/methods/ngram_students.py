"""The fits of a sum of n-grams to one set of rows."""

from functools import cached_property, lru_cache
from typing import Any

from threadpoolctl import threadpool_limits

from clue_tf.config import Config
from clue_tf.linear.compression import SharedVectors, compress
from clue_tf.linear.counts import Counts
from clue_tf.linear.regression import NgramRegression, NgramWeights
from clue_tf.linear.sampling import is_slow, within_memory
from clue_tf.linear.search import Choice, from_the_middle
from clue_tf.linear.shapes import ByteBudget
from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.text.vectors import WordVectors

_QUICK_SHARE = 4  # of the refinements


class Students:
    """Fits the teacher that a choice describes, and compresses it to that choice's shape.

    Each teacher starts from `earlier`, or else from that of `first_choice`, which halves its
    iterations. Starting from the latest one would make a resumed search differ from a whole one.
    """

    def __init__(
        self,
        rows: Examples,
        corpus: Corpus,
        vectors: tuple[list[str], WordVectors],
        config: Config,
        budget: ByteBudget,
        earlier: NgramWeights | None = None,
    ) -> None:
        self._config, self._budget, rows = config, budget, within_memory(rows, config.seed)
        self._counts = Counts(rows.tokens.cut(corpus.max_length), vocabulary=corpus.vocabulary)
        # With several threads the sums, and so the model, would differ from run to run.
        with threadpool_limits(1):
            self.teachers = NgramRegression(rows, self._counts, *vectors)
        self.first_choice, self._earlier = from_the_middle(self.teachers.axes)[0], earlier
        if is_slow(corpus.train):  # many texts have many pairs in common
            self.first_choice["pairs"] = max(self.teachers.axes["pairs"])
        self._teacher = lru_cache(maxsize=3)(self._fit_teacher)  # the best and its two neighbours
        self._quick_refinements = -(-config.refinements // (_QUICK_SHARE if is_slow(rows) else 1))
        self._latest: tuple[Choice, SharedVectors | None] = {}, None

    def teacher(self, choice: Choice) -> NgramWeights:
        return self._teacher(**{name: choice[name] for name in self.teachers.axes})

    def quick(self, choice: Choice) -> SharedVectors | None:
        if choice != self._latest[0]:
            self._latest = choice, self.fit(choice, self._quick_refinements)
        return self._latest[1]

    def fit(self, choice: Choice, refinements: int) -> SharedVectors | None:
        teacher = self.teacher(choice)
        if (shape := self._budget.shape(choice, len(teacher.hashes))) is None:
            return None
        with threadpool_limits(1):
            return compress(teacher, self._counts, shape, refinements, self._config.seed)

    def _fit_teacher(self, **settings: Any) -> NgramWeights:
        if not self._earlier and settings == self.first_choice:
            return self._first_teacher
        start_from = self._earlier or self._first_teacher
        with threadpool_limits(1):
            return self.teachers.fit(**settings, start_from=start_from)

    @cached_property
    def _first_teacher(self) -> NgramWeights:
        with threadpool_limits(1):
            return self.teachers.fit(**self.first_choice)
