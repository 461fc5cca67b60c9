"""The work that goes on beside the page: encoding the texts, finding groups, and refitting."""

import logging
from collections.abc import Callable
from threading import Event, Thread
from typing import NamedTuple

import numpy as np

from clue_tf.clustering.space import TextSpace
from clue_tf.datasets.digests import digests
from clue_tf.datasets.project import Class, Project
from clue_tf.discovery.finding import check_enough, find_groups
from clue_tf.encoders.frozen import TextVectors
from clue_tf.errors import ClueError
from clue_tf.labelling.live_model import LiveModel, training_answers
from clue_tf.labelling.questions import Ranking
from clue_tf.preparation.profiling import vectors_for_texts
from clue_tf.recipes import NGRAM_LENGTH
from clue_tf.text.sequences import Floats, Integers

log = logging.getLogger(__name__)

# The questions come from a random sample of this many texts, so that a fit stays quick. Labelled
# texts outside it join it, up to the second number.
MOST_ASKED_FROM = 10_240
_MOST_ROWS = 15_000
_TEXTS_FOR_THE_LANGUAGE = 2000
_CHARACTERS_AT_ONCE = 20_000  # between two looks at whether an answer is waiting


class Progress(NamedTuple):
    doing: str
    share: float | None = None


class Assistant:
    """Other threads only read its attributes, each of which is replaced whole."""

    def __init__(self, project: Project, on_groups: Callable[[list[Class]], None]) -> None:
        self._project, self._on_groups = project, on_groups
        # The order follows the texts' hashes, so it is random and the same at every opening.
        self.drawn: Integers = np.argsort(digests(project.texts, salt=1), kind="stable")
        self.progress: Progress | None = Progress("Loading the encoder")
        self.problem = ""
        self.encoder: TextVectors | None = None
        self.vectors: Floats = np.empty((0, 0), np.float32)  # zero for a text not yet encoded
        self.ranking: Ranking | None = None
        self._is_encoded = np.zeros(len(project.texts), bool)
        self._changed, self._is_stopping = Event(), False
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def model(self) -> LiveModel | None:
        ranking = self.ranking
        return ranking.model if ranking else None

    def notify(self) -> None:
        """The project has changed."""
        self._changed.set()

    def stop(self) -> None:
        self._is_stopping = True
        self._changed.set()
        self._thread.join()

    def vector_of(self, text: int) -> Floats:
        assert self.encoder
        if self._is_encoded[text]:
            return self.vectors[text]
        return self.encoder.of_texts([self._project.texts[text]])[0]

    def _run(self) -> None:
        try:
            self._start()
            self._changed.set()
            while not self._is_stopping:
                if self._changed.is_set():
                    self._changed.clear()
                    self._refit()
                elif not self._encode_some(self.drawn, "Reading the rest, to search by meaning"):
                    self.progress = None
                    self._changed.wait()
        except Exception as error:  # labelling can go on without suggestions
            self.ranking, self.progress = None, None
            self.problem = f"There are no suggestions. {error}"
            log.warning("%s", self.problem, exc_info=not isinstance(error, ClueError))

    def _start(self) -> None:
        texts, self._rows = self._project.texts, self.drawn[:MOST_ASKED_FROM]
        if len(texts) < 2:
            raise ClueError("They take at least two texts.")
        sample = [texts[text] for text in self.drawn[:_TEXTS_FOR_THE_LANGUAGE]]
        _, encoder = vectors_for_texts(sample, self._project.facts["encoder"])
        self.vectors = np.zeros((len(texts), encoder.of_texts([""]).shape[1]), np.float32)
        self.encoder = encoder
        while self._encode_some(self._rows, "Reading the texts"):
            if self._is_stopping:
                return
        self.progress = Progress("Finding each text's neighbours")
        self._space = self._space_of(self._rows)
        if not self._project.state.newest_class:
            self.progress = Progress("Finding the groups")
            try:
                check_enough(len(self._space), None)
                groups = find_groups(self._space, encoder, None, seed=0).groups
                self._on_groups([Class(each.name, each.description) for each in groups])
            except ClueError as error:
                self.problem = f"{error} Add the classes yourself."

    def _encode_some(self, wanted: Integers, doing: str) -> bool:
        """Encode the next few of these texts. False if none was left."""
        assert self.encoder
        left, texts = wanted[~self._is_encoded[wanted]], self._project.texts
        if not len(left):
            return False
        self.progress = Progress(doing, 1 - len(left) / len(wanted))
        sizes = np.cumsum([len(texts[text]) for text in left[:1024]])
        some = left[: 1 + np.searchsorted(sizes[:-1], _CHARACTERS_AT_ONCE)]
        self.vectors[some] = self.encoder.of_texts([texts[text] for text in some])
        self._is_encoded[some] = True
        return True

    def _space_of(self, texts: Integers) -> TextSpace:
        assert self.encoder
        written = [self._project.texts[text] for text in texts]
        return TextSpace(
            self.vectors[texts], self.encoder.tokenizer.of_texts(written, NGRAM_LENGTH)
        )

    def _refit(self) -> None:
        assert self.encoder
        state = self._project.state
        if len(state.classes) < 2:
            self.ranking = None
            return
        others = np.setdiff1d([*training_answers(state)], self._rows).astype(int)
        if len(others := others[: _MOST_ROWS - len(self._rows)]):
            while self._encode_some(others, "Reading the labelled texts"):
                pass
            self._space = self._space.joined(self._space_of(others))
            self._rows = np.r_[self._rows, others]
        if not self.ranking:
            self.progress = Progress("Making the first suggestions")
        model = LiveModel.fitted(state, self._space, self._rows, self.encoder, self.model)
        self.ranking, self.problem = Ranking.of(model, self.ranking), ""
